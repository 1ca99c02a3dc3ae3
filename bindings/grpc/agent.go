package grpc

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/wire"
)

// readerPatience is how long a full reliable channel may hold up the others, once, before it loses frames.
const readerPatience = 500 * time.Millisecond

type agent struct {
	*relay.Agent
	link          *link
	maxFrameBytes int
	workers       sync.WaitGroup
}

// Dial is the agent's end of the stream binding, a bindings.Dialer.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	maxFrameBytes := cmp.Or(endpoint.MaxFrameBytes, wire.DefaultMaxFrameBytes)
	call, err := startCall(ctx, endpoint.URL, framesMethod, options.SessionToken, options.TLS, maxFrameBytes)
	if err != nil {
		return nil, err
	}
	a := &agent{Agent: relay.NewAgent(options), link: newLink(call), maxFrameBytes: maxFrameBytes}
	a.workers.Go(func() {
		var frame wire.Frame
		err := a.link.read(func(message, storage []byte) ([]byte, error) {
			return a.DeliverFrom(storage, message, &frame, readerPatience)
		})
		a.End(fmt.Errorf("%w: %w", bindings.ErrClosed, err))
	})
	a.workers.Go(func() {
		<-a.Done()
		call.close()
	})
	return a, nil
}

func (a *agent) Sender(ctx context.Context, channel bindings.Channel) (bindings.Sender, error) {
	outlet, err := a.link.open(ctx, channel)
	if err != nil {
		return nil, err
	}
	return a.NewSender(channel, a.maxFrameBytes, outlet), nil
}

func (a *agent) Close() error {
	a.End(bindings.ErrClosed)
	a.workers.Wait()
	return nil
}
