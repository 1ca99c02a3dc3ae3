package bindingtest

import (
	"context"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// stallTime is short unless AWP_EDGE_LONG_TESTS is set.
func stallTime(long time.Duration) time.Duration {
	if os.Getenv("AWP_EDGE_LONG_TESTS") != "" {
		return long
	}
	return 300 * time.Millisecond
}

func liveHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func stalledReader(t *testing.T, r *rig) {
	r.start()
	feed, receiver := r.subscribe(camera)
	const count, size = 60, 1 << 20
	frame, before := sample(camera, 1, size), liveHeapBytes()
	for frame.Seq = 1; frame.Seq <= count; frame.Seq++ {
		feed.Publish(frame)
		r.awaitTaken(feed)
	}
	if grown := liveHeapBytes() - before; grown > count*size/2 {
		t.Errorf("%d MiB of unread frames grew the heap by %d MiB", count*size>>20, grown>>20)
	}
	for r.receive(receiver).Seq < count {
	}
}

// subscribingAgain gives each subscription a new id, as the world does, and leaves a frame of each unread.
func subscribingAgain(t *testing.T, r *rig) {
	r.start()
	const rounds, size = 50, 100 << 10
	id, heap, goroutines := uint16(100), liveHeapBytes(), runtime.NumGoroutine()
	for seq := range uint64(rounds) {
		for _, channel := range []bindings.Channel{camera, events} {
			id++
			channel.ID, channel.MaxPayloadBytes = id, size
			feed, receiver := r.subscribe(channel)
			frame := sample(channel, 2*seq+1, size)
			feed.Publish(frame)
			r.same(r.receive(receiver), frame)
			feed.Publish(sample(channel, 2*seq+2, size))
			r.awaitTaken(feed)
			feed.End()
		}
	}
	if bytes, more := liveHeapBytes()-heap, runtime.NumGoroutine()-goroutines; bytes > rounds*size || more > rounds/2 {
		t.Errorf("%d subscriptions left %d MiB and %d goroutines", 2*rounds, bytes>>20, more)
	}
}

// frozenAgent stops the agent from reading its socket at all, as SIGSTOP would (AWP-TRN-009).
func frozenAgent(t *testing.T, r *rig) {
	r.serve(wire.DefaultMaxFrameBytes)
	for _, size := range []int{200, 900_000} {
		arrivals, thawed := make(chan uint64, 10_000), make(chan struct{})
		thaw := sync.OnceFunc(func() { close(thawed) })
		defer thaw()
		r.onArrival = func(frame *wire.Frame) {
			arrivals <- frame.Seq
			<-thawed
		}
		r.connect()
		feed, frame := r.world.Subscribe(camera), sample(camera, 1, size)
		feed.Publish(frame)
		Await(t, "the first frame", arrivals)
		for end := time.Now().Add(stallTime(6 * time.Second)); time.Now().Before(end) || frame.Seq < 10; time.Sleep(5 * time.Millisecond) {
			frame.Seq++
			feed.Publish(frame)
		}
		if taken, _, _ := feed.Progress(); taken != 1 {
			t.Errorf("%d frames of %d bytes were undelivered at once", taken, size)
		}
		thaw()
		if got := Await(t, "a frame after the stall", arrivals); got != frame.Seq {
			t.Errorf("after the stall came frame %d, not the newest, %d", got, frame.Seq)
		}
	}
}

// Stall leaves a 1080p channel and a reliable one unread for a time, during which states and setpoints
// are exchanged at up to 500 Hz and none may be lost. It mostly waits, and may run beside other tests.
func Stall(t *testing.T, binding Binding, duration time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), duration+4*patience)
	defer cancel()
	stall(t, &rig{Binding: binding, t: t, ctx: ctx}, duration)
}

func independentFlow(t *testing.T, r *rig) { stall(t, r, stallTime(30*time.Second)) }

func stall(t *testing.T, r *rig, duration time.Duration) {
	r.start()
	pictures, pictureReceiver := r.subscribe(camera)
	log, logReceiver := r.subscribe(events)
	feed, receiver := r.subscribe(joints)
	sender := r.sender(setpoints)

	// More than any buffer on the way holds, so that the reliable channel really is stalled.
	const entries = 1000
	picture, entry := sample(camera, 1, camera.MaxPayloadBytes), sample(events, 1, events.MaxPayloadBytes)
	for entry.Seq = 1; entry.Seq <= entries; entry.Seq++ {
		log.Publish(entry)
	}
	start, tick, seq := time.Now(), time.NewTicker(2*time.Millisecond), uint64(0)
	defer tick.Stop()
	var pictured time.Time
	for picture.Seq = 0; time.Since(start) < duration || seq < 150; <-tick.C {
		if time.Since(pictured) > duration/8 {
			picture.Seq, pictured = picture.Seq+1, time.Now()
			pictures.Publish(picture)
		}
		seq++
		r.exchange(feed, receiver, sender, seq, seq)
	}
	t.Logf("%d states and setpoints were exchanged during a stall of %v", seq, time.Since(start).Round(time.Millisecond))
	if _, waiting, _ := log.Progress(); waiting == 0 {
		t.Error("the stalled reliable channel never pushed back")
	}
	for r.receive(pictureReceiver).Seq < picture.Seq {
	}
	for entry.Seq = 1; entry.Seq <= entries; entry.Seq++ {
		r.same(r.receive(logReceiver), entry)
	}
}
