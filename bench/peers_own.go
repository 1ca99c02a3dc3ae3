package bench

import (
	"context"
	"encoding/binary"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	shmbinding "github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// ownEnds open the systems that this program plays itself. What they open lasts as long as the process.
var ownEnds = map[string]func(context.Context, endSetup) (path, error){
	"shm": openSHMEnd, "shm-python": openWriterForPython,
}

var endChannel = bindings.Channel{ID: 1, Name: "frames", Class: wire.LatestWins}

// sharedWorld gives every agent the same topic.
type sharedWorld struct{ writer *topic.Writer }

func (w sharedWorld) Attach(string, string) (bindings.Attachment, error) {
	attachment := observerWorld{&directWorld{feeds: make(chan bindings.Feed, 1)}}
	attachment.feeds <- directFeed{endChannel, w.writer}
	return attachment, nil
}

type observerWorld struct{ *directWorld }

func (observerWorld) Sinks() []bindings.Sink { return nil }

func openSHMEnd(ctx context.Context, setup endSetup) (path, error) {
	p := path{name: "shm", blocking: setup.waiting == "wake"}
	if setup.index == 0 || setup.twoWay {
		writer, err := topic.New(p.name, topic.Geometry{MaxPayloadBytes: setup.bytes, MaxReaders: setup.readers})
		if err != nil {
			return p, err
		}
		if _, err := shmbinding.Listen(filepath.Join(setup.dir, strconv.Itoa(setup.index)), sharedWorld{writer}); err != nil {
			return p, err
		}
		p.send = publisher(writer)
	}
	if setup.index == 0 && !setup.twoWay {
		return p, nil
	}
	other := url.URL{Scheme: "unix", Path: filepath.Join(setup.dir, strconv.Itoa(max(1-setup.index, 0)))}
	dial := func() (bindings.Conn, error) {
		return shmbinding.Dial(ctx, wire.StreamEndpoint{URL: other.String()}, bindings.DialOptions{})
	}
	conn, err := dial()
	for ; err != nil; conn, err = dial() { // until the other end listens, or patience runs out
		time.Sleep(5 * time.Millisecond)
	}
	receiver, err := conn.Receiver(ctx, endChannel)
	spin := spinForever
	if p.blocking {
		spin = 0
	}
	p.receive = taker(ctx, receiver, spin, new(bindings.Received))
	return p, err
}

func taker(ctx context.Context, receiver bindings.Receiver, spin time.Duration, received *bindings.Received) func() (uint64, error) {
	return func() (uint64, error) {
		if err := receiver.Receive(ctx, spin, received); err != nil {
			return 0, err
		}
		return binary.LittleEndian.Uint64(received.Payload), nil
	}
}

// openWriterForPython hands one reader the files that the package's handshake would have got it.
func openWriterForPython(_ context.Context, setup endSetup) (path, error) {
	writer, err := topic.New("shm-python", topic.Geometry{MaxPayloadBytes: setup.bytes})
	if err != nil {
		return path{}, err
	}
	link, err := topic.NewLink("python")
	if err != nil {
		return path{}, err
	}
	if _, err := writer.AddReader(link.WriterEnd); err != nil {
		return path{}, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(setup.dir, "socket")})
	if err != nil {
		return path{}, err
	}
	defer listener.Close()
	reader, err := listener.AcceptUnix()
	if err != nil {
		return path{}, err
	}
	defer reader.Close()
	return path{send: publisher(writer)}, shm.Send(reader, []byte{0}, writer.ReadOnly(), link.ReaderEnd.Segment, link.ReaderEnd.Doorbell)
}
