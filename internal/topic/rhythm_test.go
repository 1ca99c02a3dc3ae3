package topic

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

// The alarm rings 80 µs late, and a sleeping reader gets a frame 40 µs late. One frame in fifty
// is missing, and another is far too late.
func TestRhythmCatchesMostFramesWithinItsBound(t *testing.T) {
	const frames, alarmNS, wakeNS = 5000, 80_000, 40_000
	for _, periodNS := range []int64{980_000, 1_020_000, 33_366_667} {
		random := rand.New(rand.NewPCG(1, 2))
		var r rhythm
		var nowNS, spunNS, hits int64
		for i := range int64(frames) {
			sentNS := (i+1)*periodNS + random.Int64N(20_000)
			switch random.IntN(50) {
			case 0:
				continue
			case 1:
				sentNS += periodNS * 6 / 10
			}
			from, until := r.window(nowNS)
			if until-from > min(periodNS*35/100, 2*mostLeadNS) {
				t.Fatalf("period %d, frame %d: a window of %d ns", periodNS, i, until-from)
			}
			spunNS += max(0, min(sentNS, until)-from-alarmNS)
			caught := from+alarmNS <= sentNS && sentNS <= until
			if nowNS = sentNS + wakeNS; caught {
				nowNS, hits = sentNS, hits+1
			}
			r.note(nowNS, caught)
		}
		if hits < frames*8/10 || spunNS/frames > max(60_000, periodNS/100) {
			t.Errorf("period %d: caught %d of %d, and spun %d ns for each", periodNS, hits, frames, spunNS/frames)
		}
		if from, until := r.window(nowNS + 10*periodNS); until != 0 {
			t.Errorf("period %d: it spins for a silent channel from %d", periodNS, from)
		}
	}
}

func TestTimedReaderTakesFramesThatBreakTheRhythm(t *testing.T) {
	const periodNS = int64(time.Hour)
	for name, dueInNS := range map[string]int64{"early": periodNS / 2, "late": int64(2 * time.Millisecond)} {
		w, link := newTopic(t, Geometry{MaxPayloadBytes: 64}), must(NewLink("r"))
		defer link.Close()
		must(w.AddReader(link.WriterEnd))
		r := must(OpenReader(w.ReadOnly(), link.ReaderEnd, shm.BlockThread))
		defer r.Close()
		for i := range int64(rhythmArrivals) {
			r.rhythm.note(rt.Now()+dueInNS-(rhythmArrivals-i)*periodNS, true)
		}
		published := make(chan error)
		time.AfterFunc(20*time.Millisecond, func() { published <- w.Publish(&sample) })
		var got bindings.Received
		if err := r.ReceiveTimed(bounded(t), &got); <-published != nil || err != nil || got.Seq != sample.Seq {
			t.Errorf("%s: seq %d, %v", name, got.Seq, err)
		}
	}
}
