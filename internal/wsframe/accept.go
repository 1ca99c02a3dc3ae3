package wsframe

import (
	"bufio"
	"context"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

// Subprotocol is the one that every AWP WebSocket selects.
const Subprotocol = "awp"

// Intercept receives the upgraded connection and the bytes already read from it. It
// returns the connection that the library is to use.
type Intercept func(conn net.Conn, early []byte) net.Conn

// Accept performs the handshake, and has answered the request if it fails. It does not
// check the origin: that is one rule for all routes, applied before them.
func Accept(w http.ResponseWriter, r *http.Request, onPong func(payload []byte), intercept Intercept) (*websocket.Conn, error) {
	options := &websocket.AcceptOptions{Subprotocols: []string{Subprotocol}, InsecureSkipVerify: true}
	if onPong != nil {
		options.OnPongReceived = func(_ context.Context, payload []byte) { onPong(payload) }
	}
	return websocket.Accept(hijacker{w, intercept}, r, options)
}

type hijacker struct {
	http.ResponseWriter
	intercept Intercept
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffers.Peek(buffers.Reader.Buffered()) // cannot fail for buffered bytes
	conn = h.intercept(conn, early)
	buffers.Writer.Reset(conn)
	return conn, buffers, nil
}
