package fanout

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

func TestLatestWinsHoldsOneFrameAndCountsTheRest(t *testing.T) {
	r := newRig(t, false)
	source := r.source(wire.LatestWins, 30)
	if source.Wanted() {
		t.Fatal("wanted without a reader")
	}
	a := r.open("a", channelC)
	<-source.Changed()
	feed := <-a.inline
	publish(source, "1", "2", "3")
	sent := r.expect(feed, "3", 3, false)
	var telemetry wire.Telemetry
	a.Measure(&telemetry)
	latency := sent.SendTimeNS - sent.MonoTimeNS
	if want := (wire.LatencyStats{Count: 1, P50: latency, P95: latency, Max: latency}); telemetry.Channels[1] != want || *telemetry.ObservationLatency != want {
		t.Errorf("%+v", telemetry)
	}
	if stats := r.channel("a"); stats.Dropped != 2 || stats.Binding != Inline {
		t.Errorf("%+v", stats)
	}
	a.Revoke("c")
	if feed.ctx.Err() == nil || source.Wanted() {
		t.Error("a revoked channel lives on")
	}
	check(a.Grant(channelC))
	publish(source, "4")
	r.expect(<-a.inline, "4", 4, true)
	if frames, _ := r.audited(a); len(frames) != 2 || frames[0].Seq != 3 || *frames[0].SendTimeNS != sent.SendTimeNS {
		t.Errorf("%+v", frames)
	}
}

func TestNewReaderGetsOnlyAFreshFrame(t *testing.T) {
	r := newRig(t, false)
	source := r.AddSource(SourceConfig{Name: "c", Class: wire.LatestWins, MaxPayloadBytes: 64, StaleAfter: time.Minute})
	r.open("keeper", channelC)
	early, late := r.open("early"), r.open("late")
	publish(source, "old")
	check(early.Grant(channelC))
	r.expect(<-early.inline, "old", 1, false)
	source.SetStale(true)
	check(late.Grant(channelC))
	r.awaitEvent(ChannelStale, "early")
	r.awaitEvent(ChannelStale, "late")
	source.SetStale(false)
	younger := r.open("younger", channelC)
	publish(source, "new")
	r.expect(<-late.inline, "new", 1, false)
	r.expect(<-younger.inline, "new", 1, false)
}

func TestReducedRateLeavesNoGaps(t *testing.T) {
	for _, rate := range []float64{1, 7, 20, 30} {
		r := newRig(t, false)
		source := r.source(wire.LatestWins, 30)
		r.open("a", Grant{ID: 1, Name: "c", RateHz: rate})
		start := rt.Now()
		for i := range int64(300) {
			check(source.Publish(start+i*1e9/30+i%3*2e6, nil))
		}
		if stats := r.channel("a"); float64(stats.Dropped+1) < 10*rate-1 || float64(stats.Dropped+1) > 10*rate+1 {
			t.Errorf("%d frames in 10 s at %v Hz", stats.Dropped+1, rate)
		}
	}
}

func TestChannelMovesIsLostAndResumes(t *testing.T) {
	r := newRig(t, false)
	source := r.AddSource(SourceConfig{Name: "c", Class: wire.Reliable, MaxPayloadBytes: 64, StaleAfter: 10 * time.Millisecond})
	a := r.open("a", channelC)
	inline := <-a.inline
	publish(source, "1", "2", "3")
	r.expect(inline, "1", 1, false)
	stream, feed := r.attach("a")
	if err := inline.Next(r.ctx, new(wire.Frame)); !errors.Is(err, bindings.ErrClosed) {
		t.Fatalf("inline goes on: %v", err)
	}
	r.expect(feed, "2", 2, true)
	r.expect(feed, "3", 3, false)

	stream.Close(errors.New("cable"))
	publish(source, "4", "5")
	r.awaitEvent(StreamLost, "a")
	eventually(t, "degradation", func() bool { return r.channel("a").Degraded })
	if stats := r.channel("a"); stats.Binding != "" || stats.Dropped != 2 {
		t.Fatalf("%+v", stats)
	}
	stream, feed = r.attach("a")
	r.expect(feed, "5", 6, true)
	r.awaitEvent(ChannelRecovered, "a")

	a.Suspend()
	<-stream.Done()
	if _, err := r.Attach("ws", "a"); !errors.Is(err, bindings.ErrUnauthorized) {
		t.Fatalf("attached while suspended: %v", err)
	}
	a.Endpoints("rotated", []Grant{channelC})
	a.Resume(a)
	publish(source, "6")
	r.expect(<-a.inline, "6", 7, true)
	if _, err := r.Attach("ws", "a"); err == nil {
		t.Fatal("the old token still works")
	}
	_, feed = r.attach("rotated")
	r.expect(feed, "6", 8, true)
}

func TestReliableOverflowDegradesThenResyncs(t *testing.T) {
	r := newRig(t, false)
	source := r.source(wire.Reliable, 0)
	a := r.open("a", channelC)
	for i := range maxQueuedFrames + 2 {
		publish(source, fmt.Sprint(i+1))
		check(source.Refresh(rt.Now(), []byte("spared")))
	}
	r.awaitEvent(ChannelDegraded, "a")
	feed := <-a.inline
	r.expect(feed, "257", 257, true)
	r.expect(feed, "258", 258, false)
	if stats := r.channel("a"); stats.Dropped != maxQueuedFrames || stats.Degraded {
		t.Errorf("%+v", stats)
	}
}

func TestReliableChangesKeepToTheGrantedRate(t *testing.T) {
	r := newRig(t, false)
	source := r.source(wire.Reliable, 1000)
	feed := <-r.open("a", Grant{ID: 1, Name: "c", RateHz: 50}).inline
	publish(source, "1", "2", "3", "4", "5")
	var frames []wire.Frame
	for i := range uint64(5) {
		frames = append(frames, r.expect(feed, fmt.Sprint(i+1), i+1, false))
	}
	if took := time.Duration(frames[4].SendTimeNS - frames[0].MonoTimeNS); took < 59*time.Millisecond {
		t.Errorf("five frames at 50 Hz took %v", took)
	}
}

func TestEndpointsCarryOnlyWhatFits(t *testing.T) {
	r := newRig(t, false)
	binding := func(name string, limit int, channels ...string) Binding {
		return Binding{func() wire.StreamEndpoint { return wire.StreamEndpoint{Binding: name, MaxFrameBytes: limit} }, channels}
	}
	r.config.Bindings = []Binding{binding("webrtc", 1024), binding("grpc", 1024, "big"), binding("ws", 0)}
	r.source(wire.LatestWins, 30)
	r.AddSource(SourceConfig{Name: "big", Class: wire.LatestWins, MaxPayloadBytes: 1000})
	grants := []Grant{channelC, {ID: 2, Name: "big"}}
	a := r.open("a", grants...)
	want := []wire.StreamEndpoint{{Binding: "webrtc", MaxFrameBytes: 1024, Channels: []uint16{1}}, {Binding: "ws"}, {Binding: Inline}}
	if got := a.Endpoints("a", grants); !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v", got)
	}
	preferred := must(r.Attach("webrtc", "a"))
	r.attach("a")
	if channels := r.Stats()[0].Channels; channels[0].Binding != "webrtc" || channels[1].Binding != "ws" {
		t.Errorf("%+v", channels)
	}
	preferred.Close(nil)
	if stats := r.channel("a"); stats.Binding != "ws" {
		t.Errorf("%+v", stats)
	}
}

func TestCommandsAreAuditedWhateverBecomesOfThem(t *testing.T) {
	r := newRig(t, false)
	var taken string
	r.AddCommand(CommandConfig{Name: "servo", MaxPayloadBytes: 4, Put: func(_ *Session, f *wire.Frame) error {
		taken += string(f.Payload)
		return nil
	}})
	a := r.open("a", Grant{ID: 9, Name: "servo"})
	check(a.Command("servo", &wire.Frame{Payload: []byte("a")}))
	stream := must(r.Attach("ws", "a"))
	sink := stream.Sinks()[0]
	check(a.Command("servo", &wire.Frame{Payload: []byte("x")}))
	check(sink.Put(&wire.Frame{Payload: []byte("b")}))
	tooLarge := sink.Put(&wire.Frame{Payload: []byte("large")})
	stream.Close(nil)
	if closed := sink.Put(&wire.Frame{Payload: []byte("c")}); taken != "ab" || !errors.Is(tooLarge, bindings.ErrFrameTooLarge) || !errors.Is(closed, bindings.ErrClosed) {
		t.Errorf("%q, %v, %v", taken, tooLarge, closed)
	}
	a.AuditCommand("servo", &wire.Frame{}, rt.Now(), "clamped")
	frames, _ := r.audited(a)
	var verdicts string
	for _, f := range frames {
		verdicts += f.Method + ":" + f.Verdict + " "
	}
	if verdicts != "cmd.frame: cmd.frame:moved cmd.frame: cmd.frame:too_large cmd.frame:closed cmd.frame:clamped " {
		t.Error(verdicts)
	}
}

func TestLockstepGivesOneFramePerTick(t *testing.T) {
	r := newRig(t, true)
	source := r.source(wire.LatestWins, 0)
	advance := func(n uint64) {
		r.BeginTick(Tick{Number: n, SimTimeNS: int64(n) * 10, ClockNS: 1000 + int64(n)*10})
		check(source.PublishTick(fmt.Append(nil, n)))
	}
	a := r.open("a", channelC)
	<-r.TickOwed()
	check(source.PublishTick([]byte("0")))
	check(source.PublishTick([]byte("twice")))
	advance(1)
	advance(2)
	feed := <-a.inline
	for n := range uint64(3) {
		f := r.expect(feed, fmt.Sprint(n), n+1, false)
		if f.Tick != n || f.Has != wire.HasTick|wire.HasSimTime || f.MonoTimeNS != int64(n)*10 {
			t.Errorf("%+v", f)
		}
	}
	flushed := make(chan error)
	go func() { flushed <- r.Flush(r.ctx) }()
	select {
	case err := <-flushed:
		t.Fatalf("flushed before the last frame was written: %v", err)
	case <-time.After(20 * time.Millisecond):
	}
	feed.sent(nil)
	check(<-flushed)

	r.expect(<-r.open("frozen", channelC).inline, "2", 1, false)
	a.Suspend()
	advance(3)
	expired, cancel := context.WithCancel(r.ctx)
	cancel()
	if r.Flush(expired) == nil || r.Flush(expired) != nil {
		t.Error("a frozen reader should hold up one flush, and only one")
	}
	a.Resume(a)
	r.expect(<-a.inline, "3", 4, true)
}

func TestSessionsAndAttachmentsLeaveNothingBehind(t *testing.T) {
	r := newRig(t, false)
	source := r.source(wire.Reliable, 0)
	heap := func(sessions int) uint64 {
		for i := range sessions {
			a := r.open(fmt.Sprint(sessions, "-", i), channelC)
			for range 100 {
				stream, feed := r.attach(a.ID())
				publish(source, "x")
				check(feed.Next(r.ctx, new(wire.Frame)))
				stream.Close(nil)
				feed.Close()
			}
			a.Close()
		}
		eventually(t, "the logs' ends", func() bool {
			r.routing.Lock()
			defer r.routing.Unlock()
			return len(r.routing.sessions)+len(r.routing.tokens)+len(r.routing.events) == 0 && r.config.Audit.Stats().QueuedBytes == 0
		})
		r.eventsMu.Lock()
		r.seen = nil
		r.eventsMu.Unlock()
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap(10)
	after := heap(100)
	eventually(t, "a flat heap", func() bool {
		after = min(after, heap(0))
		return after < before+256<<10
	})
}

func TestChannelStaysInlineUntilASignaledConnectionIsUp(t *testing.T) {
	r := newRig(t, false)
	r.config.Bindings[1].Endpoint = func() wire.StreamEndpoint { return wire.StreamEndpoint{Binding: "webrtc", Signaling: "ws://world/rtc"} }
	source := r.source(wire.LatestWins, 30)
	inline := <-r.open("a", channelC).inline
	must(r.Attach("webrtc", "a")).Close(nil)
	second := must(r.Attach("webrtc", "a"))
	publish(source, "1")
	r.expect(inline, "1", 1, false)
	feed := must(second.NextFeed(r.ctx))
	publish(source, "2")
	r.expect(feed, "2", 0, true)
	if inline.ctx.Err() == nil {
		t.Error("the channel is still inline")
	}
}
