package ws

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/wire"
)

// readerPatience is how long a full reliable channel may hold up the others, once, before it loses frames.
const readerPatience = 500 * time.Millisecond

type agent struct {
	*relay.Agent
	conn          *websocket.Conn
	socket        *net.TCPConn
	maxFrameBytes int
	// writeTurn is held while a frame is written.
	writeTurn chan struct{}
	reading   sync.WaitGroup
}

// Dial is the agent's end, a bindings.Dialer.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	sockets := make(chan *net.TCPConn, 1)
	transport := &http.Transport{TLSClientConfig: options.TLS, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{Control: limitUnsent}).DialContext(ctx, network, address)
		if err == nil {
			sockets <- socket.(*net.TCPConn)
		}
		return socket, err
	}}
	defer transport.CloseIdleConnections()
	conn, response, err := websocket.Dial(ctx, endpoint.URL, &websocket.DialOptions{
		// A redirect would take the token somewhere that the world did not name.
		HTTPClient:   &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		HTTPHeader:   http.Header{"Authorization": {"Bearer " + options.SessionToken}},
		Subprotocols: []string{wsframe.Subprotocol},
	})
	if err != nil {
		if response != nil && response.StatusCode == http.StatusUnauthorized {
			err = bindings.ErrUnauthorized
		}
		return nil, fmt.Errorf("connect to %s: %w", endpoint.URL, err)
	}
	a := &agent{
		Agent: relay.NewAgent(options), conn: conn, socket: <-sockets, writeTurn: make(chan struct{}, 1),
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
			message, err = a.Deliver(message, &frame, readerPatience)
			runtime.Gosched() // the receiver goes before the pong that the next read writes
		}
	}
	a.End(fmt.Errorf("%w: %w", bindings.ErrClosed, err))
	hangUp(a.conn, a.socket, err)
}

func (a *agent) Close() error {
	a.End(bindings.ErrClosed)
	hangUp(a.conn, a.socket, nil)
	a.reading.Wait()
	return nil
}
