package webtransport

import (
	"context"
	"encoding/binary"
	"io"

	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/wire"
)

// copyBytes is the payload size up to which one write beats two.
const copyBytes = 16 << 10

// outletsOf prepares the sending halves of a session's channels, at either end.
func outletsOf(session *wt.Session) relay.OpenOutlet {
	return func(ctx context.Context, channel bindings.Channel) (relay.Outlet, error) {
		if channel.Class != wire.Reliable {
			return newNewestOutlet(session), nil
		}
		stream, err := session.OpenUniStreamSync(ctx)
		if err != nil {
			return nil, err
		}
		return &reliableOutlet{stream: stream}, nil
	}
}

// reliableOutlet leaves pacing to the stream's flow control.
type reliableOutlet struct {
	stream *wt.SendStream
	head   []byte
}

func (o *reliableOutlet) Ready(context.Context) error { return nil }
func (o *reliableOutlet) Close()                      { _ = o.stream.Close() }

func (o *reliableOutlet) Write(_ context.Context, frame *wire.Frame) (err error) {
	var tail []byte
	o.head, tail = encode(o.head, frame)
	_, _, err = writeBoth(o.stream, o.head, tail)
	return err
}

// encode returns a frame's form on a stream in two parts. The head reuses buffer, and the tail is empty or the payload.
func encode(buffer []byte, frame *wire.Frame) (head, tail []byte) {
	head = wire.AppendFrameHeader(binary.LittleEndian.AppendUint32(buffer[:0], uint32(frame.EncodedLen())), frame)
	if len(frame.Payload) > copyBytes {
		return head, frame.Payload
	}
	return append(head, frame.Payload...), nil
}

// writeBoth returns what is left unwritten.
func writeBoth(stream io.Writer, head, tail []byte) (_, _ []byte, err error) {
	n, err := stream.Write(head)
	if head = head[n:]; err != nil || len(tail) == 0 {
		return head, tail, err
	}
	n, err = stream.Write(tail)
	return head, tail[n:], err
}
