package inbox

import (
	"errors"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

var (
	newest = bindings.Channel{ID: 1, Class: wire.LatestWins}
	every  = bindings.Channel{ID: 1, Class: wire.Reliable}
)

func fill(box *Inbox, first, last uint64) {
	for seq := first; seq <= last; seq++ {
		box.Put(&wire.Frame{ChannelID: 1, Seq: seq, Payload: []byte{byte(seq)}})
	}
}

// expect reads exactly the frames first to last, and then the error.
func expect(t *testing.T, receiver bindings.Receiver, first, last uint64, end error) {
	t.Helper()
	var got bindings.Received
	for seq := first; seq <= last; seq++ {
		if ok, err := receiver.Poll(&got); !ok || got.Seq != seq || got.Payload[0] != byte(seq) {
			t.Fatalf("want frame %d, got %v, %+v, %v", seq, ok, got.Frame, err)
		}
	}
	if ok, err := receiver.Poll(&got); ok || !errors.Is(err, end) {
		t.Fatalf("at the end got %v, %v; want %v", ok, err, end)
	}
}

func TestOverflowIsReportedOnceWhereTheGapIs(t *testing.T) {
	box := New()
	receiver := box.Receiver(every)
	fill(box, 1, MaxFrames+10)
	box.AwaitRoom(1, time.Hour) // a reader that is losing frames holds nobody up
	expect(t, receiver, 1, MaxFrames, ErrOverflow)
	fill(box, 9000, 9001)
	expect(t, receiver, 9000, 9001, nil)
}

func TestUnopenedChannels(t *testing.T) {
	for _, test := range []struct {
		channel            bindings.Channel
		count, first, last uint64
		end                error
	}{
		{newest, 5, 5, 5, nil},
		{every, 5, 1, 5, nil},
		{newest, MaxFrames + 5, MaxFrames + 5, MaxFrames + 5, nil},
		{every, MaxFrames + 5, 1, 0, ErrOverflow},
	} {
		box := New()
		fill(box, 1, test.count)
		expect(t, box.Receiver(test.channel), test.first, test.last, test.end)
	}
}

func TestReadingMakesRoom(t *testing.T) {
	box := New()
	receiver := box.Receiver(every)
	fill(box, 1, MaxFrames)
	go receiver.Poll(new(bindings.Received)) //nolint:errcheck // expect sees the result
	box.AwaitRoom(1, time.Minute)
	fill(box, MaxFrames+1, MaxFrames+1)
	box.Close(nil)
	expect(t, receiver, 2, MaxFrames+1, bindings.ErrClosed)
}

// AWP-DAT-009.
func TestResyncSurvivesReplacement(t *testing.T) {
	box := New()
	receiver := box.Receiver(newest)
	box.Put(&wire.Frame{ChannelID: 1, Seq: 1, Flags: wire.Keyframe | wire.Resync})
	box.Put(&wire.Frame{ChannelID: 1, Seq: 2, Flags: wire.Keyframe})
	var got bindings.Received
	if _, _ = receiver.Poll(&got); got.Seq != 2 || got.Flags != wire.Keyframe|wire.Resync {
		t.Errorf("got %+v", got.Frame)
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	for _, size := range []int{64, swapBytes} {
		box := New()
		receiver := box.Receiver(newest)
		var buffer []byte
		var got bindings.Received
		payload := make([]byte, size)
		cycle := func() {
			buffer = append(buffer[:0], payload...)
			buffer = box.Swap(&wire.Frame{ChannelID: 1, Payload: buffer}, buffer)
			_, _ = receiver.Poll(&got)
		}
		for range 4 {
			cycle()
		}
		if n := testing.AllocsPerRun(100, cycle); n != 0 {
			t.Errorf("%d bytes: %v allocations", size, n)
		}
	}
}

func TestANewSubscriptionRetiresTheOld(t *testing.T) {
	box := New()
	old := box.Receiver(bindings.Channel{ID: 1, Name: "events", Class: wire.Reliable})
	fill(box, 1, MaxFrames)
	box.Receiver(bindings.Channel{ID: 2, Name: "events", Class: wire.Reliable})
	box.Expect(1, wire.Reliable)
	fill(box, 9000, 9000+MaxFrames)
	box.AwaitRoom(1, time.Hour) // frames that nobody will read hold up none that follow
	expect(t, old, 1, MaxFrames, bindings.ErrClosed)

	reused := box.Receiver(bindings.Channel{ID: 1, Name: "camera", Class: wire.LatestWins})
	box.Receiver(bindings.Channel{ID: 3, Name: "events", Class: wire.Reliable})
	fill(box, 1, 2)
	expect(t, reused, 2, 2, nil)
}
