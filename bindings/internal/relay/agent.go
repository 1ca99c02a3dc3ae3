package relay

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/inbox"
	"github.com/awp-edge/awp-edge/wire"
)

// Agent is the part of a bindings.Conn that does not depend on the transport: its receivers and its end.
type Agent struct {
	inbox     *inbox.Inbox
	onArrival func(*wire.Frame)
	ended     context.Context
	end       context.CancelCauseFunc
}

// NewAgent starts with no frames.
func NewAgent(options bindings.DialOptions) *Agent {
	a := &Agent{inbox: inbox.New(), onArrival: options.OnArrival}
	a.ended, a.end = context.WithCancelCause(context.Background())
	return a
}

// sharedPatience is how long a full reliable channel may hold up the others, once, before it loses frames.
const sharedPatience = 500 * time.Millisecond

// DeliverShared decodes a message into frame and stores it for its receiver, on a carrier that all channels share.
// It may keep buffer, in which the message lies, and returns the one to read the next message into.
func (a *Agent) DeliverShared(buffer, message []byte, frame *wire.Frame) ([]byte, error) {
	if err := wire.DecodeFrame(message, frame); err != nil {
		return buffer, err
	}
	return a.store(buffer, frame, sharedPatience), nil
}

// DeliverOwn is DeliverShared for a channel with a carrier of its own, which shows its class.
// A reliable one pushes back from its first frame, and for as long as it is full.
func (a *Agent) DeliverOwn(message []byte, frame *wire.Frame, class wire.LossClass) ([]byte, error) {
	if err := wire.DecodeFrame(message, frame); err != nil {
		return message, err
	}
	a.inbox.Expect(frame.ChannelID, class)
	return a.store(message, frame, math.MaxInt64), nil
}

func (a *Agent) store(buffer []byte, frame *wire.Frame, patience time.Duration) []byte {
	if a.onArrival != nil {
		a.onArrival(frame)
	}
	a.inbox.AwaitRoom(frame.ChannelID, patience)
	return a.inbox.Swap(frame, buffer)
}

// End marks the connection as lost. The first cause stands.
func (a *Agent) End(cause error) {
	a.end(cause)
	a.inbox.Close(a.Err())
}

// Receiver opens an observation channel.
func (a *Agent) Receiver(_ context.Context, channel bindings.Channel) (bindings.Receiver, error) {
	return a.inbox.Receiver(channel), nil
}

// Done is closed by End.
func (a *Agent) Done() <-chan struct{} { return a.ended.Done() }

// Err is End's cause.
func (a *Agent) Err() error { return context.Cause(a.ended) }

// conn is the agent's end of a binding on which it opens its own outlets.
type conn struct {
	*Agent
	maxFrameBytes int
	open          OpenOutlet
	workers       sync.WaitGroup
}

// Start completes the agent. Read runs until the transport fails, and hangUp, which
// runs once the agent has ended, makes it fail. Close waits for both.
func (a *Agent) Start(maxFrameBytes int, open OpenOutlet, read, hangUp func()) bindings.Conn {
	c := &conn{Agent: a, maxFrameBytes: maxFrameBytes, open: open}
	c.workers.Go(read)
	c.workers.Go(func() {
		<-a.Done()
		hangUp()
	})
	return c
}

func (c *conn) Sender(ctx context.Context, channel bindings.Channel) (bindings.Sender, error) {
	outlet, err := c.open(ctx, channel)
	if err != nil {
		return nil, err
	}
	return c.NewSender(channel, c.maxFrameBytes, outlet), nil
}

func (c *conn) Close() error {
	c.End(bindings.ErrClosed)
	c.workers.Wait()
	return nil
}
