package grpc

import (
	"cmp"
	"context"
	"fmt"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/wire"
)

// Dial is the agent's end of the stream binding, a bindings.Dialer.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	maxFrameBytes := cmp.Or(endpoint.MaxFrameBytes, wire.DefaultMaxFrameBytes)
	call, err := startCall(ctx, endpoint.URL, framesMethod, options.SessionToken, options.TLS, maxFrameBytes)
	if err != nil {
		return nil, err
	}
	agent, l := relay.NewAgent(options), newLink(call)
	read := func() {
		var frame wire.Frame
		err := l.read(func(message, storage []byte) ([]byte, error) { return agent.DeliverShared(storage, message, &frame) })
		agent.End(fmt.Errorf("%w: %w", bindings.ErrClosed, err))
	}
	return agent.Start(maxFrameBytes, l.open, read, call.close), nil
}
