// Package wslink opens and closes the WebSocket that stands for a stream connection,
// whether it carries the frames or only the signaling.
package wslink

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/internal/wsframe"
)

const (
	// closeTimeout is how long a peer has to take the close frame and answer it.
	closeTimeout   = time.Second
	maxReasonBytes = 123
)

// Hooks let a binding work beneath the library. Either may be nil.
type Hooks struct {
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Pinged runs before the pong is written, and returns true to have it written.
	Pinged func(ctx context.Context, payload []byte) bool
}

// Dial presents the session token, and returns the WebSocket and the socket beneath it.
func Dial(ctx context.Context, hooks Hooks, url string, options bindings.DialOptions) (*websocket.Conn, net.Conn, error) {
	if hooks.Dial == nil {
		hooks.Dial = new(net.Dialer).DialContext
	}
	sockets := make(chan net.Conn, 1)
	transport := &http.Transport{TLSClientConfig: options.TLS, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := hooks.Dial(ctx, network, address)
		if err == nil {
			sockets <- socket
		}
		return socket, err
	}}
	defer transport.CloseIdleConnections()
	conn, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{
		// A redirect would take the token somewhere that the world did not name.
		HTTPClient:   &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		HTTPHeader:   http.Header{"Authorization": {"Bearer " + options.SessionToken}},
		Subprotocols: []string{wsframe.Subprotocol}, OnPingReceived: hooks.Pinged,
	})
	if err != nil {
		if response != nil && response.StatusCode == http.StatusUnauthorized {
			err = bindings.ErrUnauthorized
		}
		return nil, nil, fmt.Errorf("connect to %s: %w", url, err)
	}
	return conn, <-sockets, nil
}

// HangUp tells the peer why the connection ends, if it is still listening, and closes it.
func HangUp(conn *websocket.Conn, socket net.Conn, cause error) {
	code, reason := websocket.StatusNormalClosure, ""
	if name := relay.ProtocolError(cause); name != "" {
		code, reason = websocket.StatusProtocolError, name
	} else if cause != nil {
		code, reason = websocket.StatusPolicyViolation, cause.Error()
	}
	_ = socket.SetDeadline(time.Now().Add(closeTimeout))
	_ = conn.Close(code, strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
}

// Orderly reports whether a read ended because the peer said goodbye.
func Orderly(err error) bool {
	code := websocket.CloseStatus(err)
	return code == websocket.StatusNormalClosure || code == websocket.StatusGoingAway || code == websocket.StatusNoStatusRcvd
}
