package ws

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/bindings/internal/wslink"
	"github.com/awp-edge/awp-edge/wire"
)

type agent struct {
	*relay.Agent
	conn          *websocket.Conn
	socket        *agentSocket
	maxFrameBytes int
	// writeTurn is held while a frame is written.
	writeTurn chan struct{}
	reading   sync.WaitGroup
}

// Dial is the agent's end, a bindings.Dialer.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	socket := &agentSocket{}
	conn, _, err := wslink.Dial(ctx, wslink.Hooks{Dial: socket.dial, Pinged: socket.pinged}, endpoint.URL, options)
	if err != nil {
		return nil, err
	}
	a := &agent{
		Agent: relay.NewAgent(options), conn: conn, socket: socket, writeTurn: make(chan struct{}, 1),
		maxFrameBytes: cmp.Or(endpoint.MaxFrameBytes, wire.DefaultMaxFrameBytes),
	}
	conn.SetReadLimit(int64(a.maxFrameBytes))
	a.reading.Go(a.read)
	return a, nil
}

func (a *agent) read() {
	var message []byte
	var frame wire.Frame
	var err error
	for err == nil {
		if message, err = readMessage(a.conn, message); err == nil {
			message, err = a.DeliverShared(message, message, &frame)
		}
	}
	a.End(fmt.Errorf("%w: %w", bindings.ErrClosed, err))
	wslink.HangUp(a.conn, a.socket, err)
}

func (a *agent) Close() error {
	a.End(bindings.ErrClosed)
	if a.Err() == bindings.ErrClosed { // otherwise the reader is hanging up, and says why
		wslink.HangUp(a.conn, a.socket, nil)
	}
	a.reading.Wait()
	return nil
}
