package shm

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/wire"
)

var (
	state     = bindings.Channel{ID: 1, Name: "state", Class: wire.LatestWins}
	setpoints = bindings.Channel{ID: 4, Name: "setpoints", Class: wire.LatestWins, MaxPayloadBytes: 64}
)

const originNS, sourceSeqAtOpen = 1000, 100

// directWorld gives every connection one shared topic and one direct sink.
type directWorld struct {
	writer   *topic.Writer
	commands chan *topic.CommandReader
	removed  chan struct{}
}

func newDirectWorld(t *testing.T, payloadBytes int) *directWorld {
	w := &directWorld{
		writer:   must(topic.New("state", topic.Geometry{MaxPayloadBytes: payloadBytes, MaxReaders: 2})),
		commands: make(chan *topic.CommandReader, 8), removed: make(chan struct{}, 8),
	}
	t.Cleanup(func() { _ = w.writer.Close() })
	return w
}

func (w *directWorld) Attach(binding, token string) (bindings.Attachment, error) {
	plain, err := bindingtest.NewHost(setpoints).Attach(binding, token)
	if err == nil {
		plain.(*bindingtest.Attachment).Subscribe(state)
	}
	return directAttachment{plain, w}, err
}

type directAttachment struct {
	bindings.Attachment
	world *directWorld
}

func (a directAttachment) ClockOriginNS() int64 { return originNS }

func (a directAttachment) Sinks() []bindings.Sink {
	return []bindings.Sink{directSink{a.Attachment.Sinks()[0], a.world}}
}

func (a directAttachment) NextFeed(ctx context.Context) (bindings.Feed, error) {
	feed, err := a.Attachment.NextFeed(ctx)
	return directFeed{feed, a.world}, err
}

type directFeed struct {
	bindings.Feed
	world *directWorld
}

func (f directFeed) Direct() (topic.Shared, uint64) { return f.world.writer, 1<<64 - sourceSeqAtOpen }

func (f directFeed) FirstSeq() uint64 { return sourceSeqAtOpen + 1 }

type directSink struct {
	bindings.Sink
	world *directWorld
}

func (s directSink) AddWriter(port topic.Port) (func(), bool, error) {
	reader := must(topic.OpenCommandReader(port))
	s.world.commands <- reader
	return func() { _ = reader.Close(); s.world.removed <- struct{}{} }, true, nil
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestDirectChannelsTranslateAndAllocateNothing(t *testing.T) {
	for _, size := range []int{64, 100_000} {
		world, ctx := newDirectWorld(t, size), bounded(t)
		conn := must(dial(t, serve(t, world)))
		receiver, sender, commands := must(conn.Receiver(ctx, state)), must(conn.Sender(ctx, setpoints)), <-world.commands
		frame := wire.Frame{Seq: sourceSeqAtOpen, MonoTimeNS: originNS + 5, Payload: []byte("payload")}
		var got bindings.Received
		var command wire.Frame
		frame.Flags = wire.Keyframe
		_ = world.writer.Publish(&frame)
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		if err := receiver.Receive(brief, 0, &got); err != context.DeadlineExceeded {
			t.Fatalf("a frame before the first seq gave %v", err)
		}
		if n := testing.AllocsPerRun(200, func() {
			frame.Seq++
			_ = world.writer.Publish(&frame)
			if err := receiver.Receive(ctx, 0, &got); err != nil || got.ChannelID != state.ID || got.Seq != frame.Seq-sourceSeqAtOpen || got.MonoTimeNS != 5 ||
				(got.Flags&wire.Resync != 0) != (got.Seq == 1) {
				t.Fatalf("%+v, %v", got.Frame, err)
			}
			if err := sender.Send(ctx, &got.Frame); err != nil || !must(commands.Poll(&command)) || command.Seq != got.Seq || command.MonoTimeNS != originNS+5 {
				t.Fatalf("%+v, %v", command, err)
			}
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
		frame.MonoTimeNS = originNS - 1
		if _ = world.writer.Publish(&frame); must(receiver.Poll(&got)) {
			t.Error("a frame from before the session was delivered")
		}
		_ = conn.Close()
		if string(got.Payload) != "payload" || !errors.Is(sender.Send(ctx, &got.Frame), bindings.ErrClosed) {
			t.Error("Close took a held frame, or left the sender open")
		}
		got.Release()
		bindingtest.Await(t, "the writer's removal", world.removed)
		bindingtest.Eventually(t, "the reader's removal", func() bool { return len(world.writer.Readers()) == 0 })
	}
}

func TestReaderPastTheLimitLosesOnlyThatChannel(t *testing.T) {
	world, ctx := newDirectWorld(t, 64), bounded(t)
	endpoint := serve(t, world)
	must(dial(t, endpoint))
	must(dial(t, endpoint))
	bindingtest.Eventually(t, "two readers", func() bool { return len(world.writer.Readers()) == 2 })
	if name := world.writer.Readers()[0].Name; !strings.Contains(name, "pid") {
		t.Errorf("a reader is named %q", name)
	}
	conn := must(dial(t, endpoint))
	err := must(conn.Receiver(ctx, state)).Receive(ctx, 0, new(bindings.Received))
	if err == nil || !strings.Contains(err.Error(), "maximum number of readers") || must(conn.Sender(ctx, setpoints)).Send(ctx, &wire.Frame{}) != nil {
		t.Fatal(err, conn.Err())
	}
}

func TestSubscribingAgainLeavesNothingOfTheLastTime(t *testing.T) {
	host := bindingtest.NewHost()
	c := must(dial(t, serve(t, host))).(*conn)
	world, channel := <-host.Attachments, state
	channel.MaxPayloadBytes = 64
	for range 20 {
		channel.ID++
		world.Subscribe(channel)
	}
	bindingtest.Eventually(t, "the last subscription alone", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.ids[state.Name] == channel.ID && len(c.receivers) == 1
	})
}

func TestReliableCommandsSurviveAHangUp(t *testing.T) {
	orders := bindings.Channel{ID: 5, Name: "orders", Class: wire.Reliable, MaxPayloadBytes: 8}
	host, ctx := bindingtest.NewHost(orders), bounded(t)
	conn := must(dial(t, serve(t, host)))
	sender, world := must(conn.Sender(ctx, orders)), <-host.Attachments
	for seq := range uint64(3000) {
		if err := sender.Send(ctx, &wire.Frame{Seq: seq}); err != nil {
			t.Fatal(err)
		}
	}
	_ = conn.Close()
	bindingtest.Await(t, "the end", world.Done())
	if n := len(world.Sink(orders).Frames()); n != 3000 {
		t.Errorf("%d commands arrived", n)
	}
}

func TestCommandFromBeforeTheSessionClockIsRefused(t *testing.T) {
	ctx := bounded(t)
	conn := must(dial(t, serve(t, bindingtest.NewHost(setpoints))))
	_ = must(conn.Sender(ctx, setpoints)).Send(ctx, &wire.Frame{MonoTimeNS: -1})
	if bindingtest.Await(t, "the end", conn.Done()); !strings.Contains(conn.Err().Error(), wire.ErrFrameIntegerRange.Error()) {
		t.Error(conn.Err())
	}
}
