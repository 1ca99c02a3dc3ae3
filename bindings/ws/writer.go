package ws

import (
	"context"
	"net"
	"sync"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/internal/pace"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/wire"
)

// copyBytes is the payload size up to which one plain write beats gathering.
const copyBytes = 8 << 10

// sharedWriter is the world's side of a connection. Frames bypass the library, whose Ping
// needs a write of its own and gives up on a reader that stalls for five seconds.
type sharedWriter struct {
	net.Conn
	window pace.Window

	mu      sync.Mutex // held for a whole message
	closing bool       // the close frame has gone
}

// Write takes the library's pongs and close frames, each of which comes in one call.
func (w *sharedWriter) Write(frame []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closing = w.closing || wsframe.Opcode(frame[0]&0x0f) == wsframe.Close
	return w.Conn.Write(frame)
}

func (w *sharedWriter) open(_ context.Context, channel bindings.Channel) (relay.Outlet, error) {
	return &outlet{Lane: w.window.Lane(channel.Class), writer: w}, nil
}

type outlet struct {
	*pace.Lane
	writer     *sharedWriter
	head, tail []byte
}

func (o *outlet) Write(_ context.Context, frame *wire.Frame) error {
	o.head = wire.AppendFrameHeader(wsframe.AppendHeader(o.head[:0], wsframe.Binary, frame.EncodedLen()), frame)
	o.writer.mu.Lock()
	defer o.writer.mu.Unlock()
	if o.writer.closing {
		return bindings.ErrClosed
	}
	o.tail = wsframe.AppendMark(o.tail[:0], o.Sending(frame.EncodedLen()))
	if len(frame.Payload) > copyBytes {
		return writeInPieces(o.writer.Conn, o.head, frame.Payload, o.tail)
	}
	o.head = append(append(o.head, frame.Payload...), o.tail...)
	_, err := o.writer.Conn.Write(o.head)
	return err
}

func (o *outlet) Close() {}

// writeInPieces sends the payload from where it lies, in writes of bounded size. The short
// one goes first, so that the reader wakes while the others are written.
func writeInPieces(conn net.Conn, head, payload, tail []byte) error {
	for room := wsframe.MaxWriteBytes - len(head) - len(tail); len(payload) > 0; {
		size := (len(payload)-1)%room + 1
		piece := make(net.Buffers, 0, 3)
		if len(head) > 0 {
			piece = append(piece, head)
		}
		piece, head, payload = append(piece, payload[:size]), nil, payload[size:]
		if len(payload) == 0 && len(tail) > 0 {
			piece = append(piece, tail)
		}
		if _, err := piece.WriteTo(conn); err != nil {
			return err
		}
	}
	return nil
}
