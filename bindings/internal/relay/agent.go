package relay

import (
	"context"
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

// Deliver decodes a message into frame and stores it for its receiver, waiting up to patience if that is a
// full reliable channel. It may keep message, and returns the buffer to read the next one into.
func (a *Agent) Deliver(message []byte, frame *wire.Frame, patience time.Duration) ([]byte, error) {
	return a.DeliverFrom(message, message, frame, patience)
}

// DeliverFrom is Deliver for a message that lies within a larger buffer, which is what it may keep.
func (a *Agent) DeliverFrom(buffer, message []byte, frame *wire.Frame, patience time.Duration) ([]byte, error) {
	if err := wire.DecodeFrame(message, frame); err != nil {
		return buffer, err
	}
	if a.onArrival != nil {
		a.onArrival(frame)
	}
	a.inbox.AwaitRoom(frame.ChannelID, patience)
	return a.inbox.Swap(frame, buffer), nil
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
