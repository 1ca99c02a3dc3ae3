package topic

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/stress"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTopic(t *testing.T, g Geometry) *Writer {
	w := must(New("test", g))
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func subscribe(t *testing.T, shared Shared, name string) *Reader {
	r := must(Subscribe(shared, name))
	t.Cleanup(r.Close)
	return r
}

func publish(w *Writer, n uint64) error {
	return w.Commit(&wire.Frame{Seq: n}, len(stress.Fill(w.Loan(), n)))
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

var sample = wire.Frame{
	Flags: wire.Keyframe | wire.Resync, Has: wire.HasTick | wire.HasSimTime | wire.HasSendTime,
	Seq: 11, MonoTimeNS: 12, SendTimeNS: 13, Tick: 14, SimTimeNS: -15, Payload: []byte("hello"),
}

func TestLateReaderGetsTheNewestFrameOnce(t *testing.T) {
	for _, kind := range []Kind{Slot, Pool} {
		w := newTopic(t, Geometry{Kind: kind, MaxPayloadBytes: 100})
		if err := errors.Join(publish(w, 1), w.Publish(&sample)); err != nil {
			t.Fatal(err)
		}
		if err := w.Publish(&wire.Frame{Payload: make([]byte, 101)}); err != bindings.ErrFrameTooLarge {
			t.Errorf("an oversized frame: %v", err)
		}
		r := subscribe(t, w, "late")
		var got bindings.Received
		if !must(r.Poll(&got)) || must(r.Poll(&got)) || !reflect.DeepEqual(got.Frame, sample) {
			t.Errorf("kind %d: %+v", kind, got.Frame)
		}
		got.Release()
		for _, later := range []struct {
			seq  uint64
			time int64
		}{{1, 0}, {0, 1}} {
			r.SkipBefore(sample.Seq+later.seq, sample.MonoTimeNS+later.time)
			if _ = w.Publish(&sample); must(r.Poll(&got)) {
				t.Errorf("kind %d: took a frame from before %+v", kind, later)
			}
		}
	}
}

func TestHoarderHurtsOnlyItselfAndIsNamed(t *testing.T) {
	w := newTopic(t, Geometry{MaxPayloadBytes: 5000, MaxReaders: 2, Quota: 2})
	hoarder, other := subscribe(t, w, "hoarder"), subscribe(t, w, "other")
	if _, err := Subscribe(w, "third"); !errors.Is(err, ErrTooManyReaders) {
		t.Fatal(err)
	}
	var hoard [3]bindings.Received
	var got bindings.Received
	for n := range uint64(50) {
		_ = publish(w, n)
		if ok, err := hoarder.Poll(&hoard[min(n, 2)]); ok != (n < 2) || errors.Is(err, ErrQuota) == ok {
			t.Fatalf("frame %d: %v, %v", n, ok, err)
		}
		if !must(other.Poll(&got)) || stress.Check(t, got.Payload) != n {
			t.Fatalf("the other reader missed frame %d", n)
		}
	}
	want := []ReaderStatus{{Name: "hoarder", Pinned: 2, Hoarding: true}, {Name: "other", Pinned: 1}}
	if want[0].Starved = w.Readers()[0].Starved; want[0].Starved < 44 || want[0].Starved > 50 || !reflect.DeepEqual(w.Readers(), want) {
		t.Errorf("%+v", w.Readers())
	}
	hoard[0].Release()
	if !must(hoarder.Poll(&hoard[0])) || hoard[0].Seq != 49 {
		t.Error("a release did not bring the latest frame")
	}
	hoarder.Close()
	for n := range uint64(20) {
		_ = publish(w, n)
	}
	if stress.Check(t, hoard[1].Payload) != 1 {
		t.Error("a borrowed frame changed")
	}
	hoard[0].Release()
	hoard[1].Release()
	got.Release()
	if len(w.Readers()) != 1 {
		t.Error("a closed reader kept its place")
	}
}

func TestReceiveEndsWithItsContextOrItsReader(t *testing.T) {
	for _, spin := range []time.Duration{0, time.Microsecond, time.Hour} {
		r := subscribe(t, newTopic(t, Geometry{MaxPayloadBytes: 8}), "r")
		brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := r.Receive(brief, spin, new(bindings.Received)); err != context.DeadlineExceeded {
			t.Errorf("spin %v: %v", spin, err)
		}
		time.AfterFunc(time.Millisecond, r.Close)
		for range 2 {
			if err := r.Receive(bounded(t), spin, new(bindings.Received)); err != bindings.ErrClosed {
				t.Errorf("spin %v: %v", spin, err)
			}
		}
	}
}

func TestReadersComeAndGoUnderARunningWriterAndLeakNothing(t *testing.T) {
	w, ctx := newTopic(t, Geometry{MaxPayloadBytes: 5000}), bounded(t)
	must(Subscribe(w, "starts the poller")).Close()
	before := len(must(os.ReadDir("/proc/self/fd")))
	writing, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for n := uint64(0); writing.Err() == nil; n++ {
			_ = publish(w, n)
		}
	}()
	defer func() { stop(); <-done }()
	for range 50 {
		r := must(Subscribe(w, "brief"))
		var got bindings.Received
		if err := r.Receive(ctx, 0, &got); err != nil {
			t.Fatal(err)
		}
		r.Close()
		stress.Check(t, got.Payload)
		got.Release()
	}
	if after := len(must(os.ReadDir("/proc/self/fd"))); after > before {
		t.Errorf("%d descriptors, up from %d", after, before)
	}
}

func TestTopicOverANamedSegment(t *testing.T) {
	name, g := fmt.Sprintf("awp-edge-topic-test-%d", os.Getpid()), Geometry{MaxPayloadBytes: 5000}
	segment := must(shm.CreateNamed(name, must(g.Bytes())+100))
	defer func() { _, _ = shm.Unlink(name), segment.Close() }()
	if err := Format(segment.Bytes(), g); err != nil {
		t.Fatal(err)
	}
	w, camera := must(OpenWriter(segment.File())), must(shm.OpenNamed(name))
	defer w.Close()
	defer camera.Close()
	r := subscribe(t, w, "r")
	var got bindings.Received
	defer got.Release()
	for n := range uint64(5) {
		_ = w.Commit(&wire.Frame{}, len(stress.Fill(camera.Bytes()[w.LoanOffset():][:5000], n)))
		if !must(r.Poll(&got)) || stress.Check(t, got.Payload) != n {
			t.Fatalf("frame %d is missing", n)
		}
	}
}

func TestCommandsBeforeDiscardAreIgnored(t *testing.T) {
	port := must(NewCommandPort("test", 64))
	defer port.Segment.Close()
	w, r := must(OpenCommandWriter(port)), must(OpenCommandReader(port))
	defer w.Close()
	defer r.Close()
	var got wire.Frame
	if n := testing.AllocsPerRun(10, func() {
		_ = w.Publish(&sample)
		r.Discard()
		stale := must(r.Poll(&got))
		_ = w.Publish(&sample)
		if stale || !must(r.Poll(&got)) {
			t.Fatal("wrong frames taken")
		}
	}); n != 0 || !reflect.DeepEqual(got, sample) {
		t.Fatalf("%v allocations, %+v", n, got)
	}
}

func TestFramesAllocateNothing(t *testing.T) {
	for _, kind := range []Kind{Slot, Pool} {
		for _, mode := range []shm.WaitMode{shm.ParkGoroutine, shm.BlockThread} {
			w, link, ctx := newTopic(t, Geometry{Kind: kind, MaxPayloadBytes: 64}), must(NewLink("r")), bounded(t)
			must(w.AddReader(link.WriterEnd))
			r := must(OpenReader(w.ReadOnly(), link.ReaderEnd, mode))
			wanted, done := make(chan struct{}), make(chan struct{})
			go func() {
				defer close(done)
				for range wanted {
					time.Sleep(time.Millisecond)
					_ = w.Publish(&sample)
				}
			}()
			var got bindings.Received
			if n := testing.AllocsPerRun(20, func() {
				wanted <- struct{}{}
				if err := r.Receive(ctx, 0, &got); err != nil {
					t.Fatal(err)
				}
			}); n != 0 {
				t.Errorf("kind %d, mode %d: %v allocations", kind, mode, n)
			}
			close(wanted)
			<-done
			got.Release()
			r.Close()
			link.Close()
		}
	}
}

func TestPinsOutlastTheirChannelUntilThePlaceIsNeeded(t *testing.T) {
	w := newTopic(t, Geometry{Kind: Pool, MaxPayloadBytes: 100, MaxReaders: 2})
	link := must(NewLink("leaver"))
	defer link.Close()
	remove := must(w.AddReader(link.WriterEnd))
	leaver := must(OpenReader(w.ReadOnly(), link.ReaderEnd, shm.BlockThread))
	defer leaver.Close()
	var held bindings.Received
	defer held.Release()
	if err := errors.Join(publish(w, 1), leaver.Receive(bounded(t), 0, &held)); err != nil {
		t.Fatal(err)
	}
	link.End()
	remove()

	heldAfterMoreFrames := func() uint64 {
		for n := range uint64(20) {
			if err := publish(w, 2+n); err != nil {
				t.Fatal(err)
			}
		}
		return binary.LittleEndian.Uint64(held.Payload[4:])
	}
	subscribe(t, w, "first")
	if n := heldAfterMoreFrames(); n != 1 || len(w.Readers()) != 1 {
		t.Errorf("with a place to spare, the held frame became number %d, and the readers are %v", n, w.Readers())
	}
	subscribe(t, w, "second")
	if heldAfterMoreFrames() == 1 {
		t.Error("the departed reader kept its buffer though its place was taken")
	}
}
