// Package ws is AWP's ws stream binding: one frame in each binary WebSocket message.
// All channels share one connection, so they have no independent flow control.
package ws

import (
	"context"
	"errors"
	"fmt"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/wire"
)

// Name is the binding's name in stream_endpoints.
const Name = "ws"

// readMessage reads the next binary message, reusing buffer.
func readMessage(conn *websocket.Conn, buffer []byte) ([]byte, error) {
	kind, message, err := conn.Reader(context.Background()) // closing the connection is what interrupts it
	if err != nil {
		return buffer, err
	}
	if kind != websocket.MessageBinary {
		return buffer, fmt.Errorf("%w: a text message on a stream connection", wire.ErrFrameMalformed)
	}
	buffer, err = relay.ReadAll(message, buffer)
	if errors.Is(err, websocket.ErrMessageTooBig) {
		err = bindings.ErrFrameTooLarge
	}
	return buffer, err
}
