package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/url"

	"github.com/awp-edge/awp-edge/bindings"
	shmbinding "github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	smallFrameBytes = 64
	imageFrameBytes = 1920 * 1080 * 3
)

var observationPaths = []struct {
	waiting, size string
	payloadBytes  int
}{
	{"spin", "64B", smallFrameBytes},
	{"spin", "4kB", 4096},
	{"spin", "6MB", imageFrameBytes},
	{"wake", "64B", smallFrameBytes},
	{"wake", "6MB", imageFrameBytes},
}

// addFramePaths serves this side's frames, and reads the other side's.
func (s *side) addFramePaths(ctx context.Context) (err error) {
	for i, o := range observationPaths {
		p := path{name: "shm/" + o.waiting + "/" + o.size, blocking: o.waiting == "wake"}
		place := func(side int) string { return fmt.Sprint(s.socket(side), "-", i) }
		if p.send, err = serveFrames(place(s.index), topic.Geometry{MaxPayloadBytes: o.payloadBytes}, s.onClose); err != nil {
			return err
		}
		if p.receive, err = readFrames(ctx, place(1-s.index), o.waiting, s.onClose); err != nil {
			return err
		}
		s.paths = append(s.paths, p)
	}
	world := &directWorld{
		setpoint: bindings.Channel{ID: 100, Name: "setpoint", Class: wire.LatestWins, MaxPayloadBytes: smallFrameBytes},
		commands: make(chan *topic.CommandReader, 1),
	}
	conn, err := s.connect(ctx, world)
	if err != nil {
		return err
	}
	sender, err := conn.Sender(ctx, world.setpoint)
	if err != nil {
		return err
	}
	commands := <-world.commands
	s.onClose(func() { _ = commands.Close() })
	s.paths = append(s.paths, setpointPath(ctx, sender, commands))
	return nil
}

// connect returns once each side has dialled the other.
func (s *side) connect(ctx context.Context, world bindings.Host) (bindings.Conn, error) {
	server, err := shmbinding.Listen(s.socket(s.index), world)
	if err != nil {
		return nil, err
	}
	s.onClose(func() { _ = server.Close() })
	if err := s.meet(); err != nil {
		return nil, err
	}
	other := url.URL{Scheme: "unix", Path: s.socket(1 - s.index)}
	conn, err := shmbinding.Dial(ctx, wire.StreamEndpoint{URL: other.String()}, bindings.DialOptions{})
	if err != nil {
		return nil, err
	}
	s.onClose(func() { _ = conn.Close() })
	return conn, s.meet()
}

// publisher writes as a source does: a small frame by copying, a large one in place.
func publisher(writer *topic.Writer) func(uint64) error {
	size := writer.Geometry().MaxPayloadBytes
	frame := &wire.Frame{Flags: wire.Keyframe}
	if writer.Geometry().Kind == topic.Pool {
		return func(number uint64) error {
			frame.Seq++
			frame.MonoTimeNS++
			binary.LittleEndian.PutUint64(writer.Loan(), number)
			err := writer.Commit(frame, size)
			writer.Loan() // a camera holds its next buffer while it waits for the picture
			return err
		}
	}
	frame.Payload = make([]byte, size)
	return func(number uint64) error {
		frame.Seq++
		frame.MonoTimeNS++
		binary.LittleEndian.PutUint64(frame.Payload, number)
		return writer.Publish(frame)
	}
}

func setpointPath(ctx context.Context, sender bindings.Sender, commands *topic.CommandReader) path {
	sent, taken := &wire.Frame{Flags: wire.Keyframe, Payload: make([]byte, smallFrameBytes)}, new(wire.Frame)
	return path{
		name: "shm/spin/setpoint",
		send: func(number uint64) error {
			sent.Seq++
			binary.LittleEndian.PutUint64(sent.Payload, number)
			return sender.Send(ctx, sent)
		},
		receive: func() (uint64, error) {
			for ctx.Err() == nil {
				for range pollsPerCheck {
					if ok, err := commands.Poll(taken); err != nil {
						return 0, err
					} else if ok {
						return binary.LittleEndian.Uint64(taken.Payload), nil
					}
				}
			}
			return 0, context.Cause(ctx)
		},
	}
}

// directWorld stands in for the gateway, which takes no part in a direct channel once it is
// open. It is the host, its one attachment, and that attachment's one sink.
type directWorld struct {
	feeds    chan bindings.Feed
	setpoint bindings.Channel
	commands chan *topic.CommandReader
}

func (w *directWorld) Attach(string, string) (bindings.Attachment, error) { return w, nil }
func (w *directWorld) ClockOriginNS() int64                               { return 0 }
func (w *directWorld) Sinks() []bindings.Sink                             { return []bindings.Sink{w} }
func (w *directWorld) Done() <-chan struct{}                              { return nil }
func (w *directWorld) Close(error)                                        {}
func (w *directWorld) Channel() bindings.Channel                          { return w.setpoint }
func (w *directWorld) Put(*wire.Frame) error                              { return bindings.ErrClosed }

func (w *directWorld) NextFeed(ctx context.Context) (bindings.Feed, error) {
	select {
	case feed := <-w.feeds:
		return feed, nil
	case <-ctx.Done():
		return nil, bindings.ErrClosed
	}
}

func (w *directWorld) AddWriter(port topic.Port) (func(), bool, error) {
	reader, err := topic.OpenCommandReader(port)
	if err != nil {
		return nil, false, err
	}
	w.commands <- reader
	return func() {}, true, nil
}

type directFeed struct {
	channel bindings.Channel
	writer  *topic.Writer
}

func (f directFeed) Channel() bindings.Channel      { return f.channel }
func (f directFeed) Direct() (topic.Shared, uint64) { return f.writer, 0 }
func (f directFeed) FirstSeq() uint64               { return 0 }
func (f directFeed) Close()                         {}

func (f directFeed) Next(ctx context.Context, _ *wire.Frame) error {
	<-ctx.Done()
	return bindings.ErrClosed
}
