package fanout

import (
	"runtime"
	"testing"

	"github.com/awp-edge/awp-edge/wire"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// drain gives all that a recorder has waiting, without payloads.
func drain(recorder *Recorder) (all []Recorded) {
	recorder.Stop()
	for next, err := recorder.Next(nil); err == nil; next, err = recorder.Next(nil) {
		next.Payload = nil
		all = append(all, next)
	}
	return all
}

func TestAStalledRecorderCostsOneBudgetAndKeepsItsJoints(t *testing.T) {
	const states, picture, documentedBytes = 20_000, 640 * 480 * 3, 128 << 20
	r, payload := newRig(t, false), make([]byte, picture)
	left := r.AddSource(SourceConfig{Name: "left", Class: wire.LatestWins, MaxPayloadBytes: picture})
	right := r.AddSource(SourceConfig{Name: "right", Class: wire.LatestWins, MaxPayloadBytes: picture})
	joints := r.AddSource(SourceConfig{Name: "joints", Class: wire.LatestWins, MaxPayloadBytes: 400})
	recorder := must(r.Record([]string{"left", "right", "joints"}))
	defer recorder.Close()
	before := liveBytes()
	for range 100 {
		check(left.Publish(0, payload))
		check(right.Publish(0, payload))
	}
	for range states {
		check(joints.Publish(0, payload[:400]))
	}
	for range 300_000 {
		r.Note("control/agent", "a", 0, payload[:2])
	}
	if held := liveBytes() - before; held > documentedBytes {
		t.Errorf("it holds %d MiB", held>>20)
	}
	kept, lost := map[string]uint64{}, map[string]uint64{}
	for _, next := range drain(recorder) {
		if lost[next.Track] += next.Lost; next.Lost == 0 {
			kept[next.Track]++
		}
	}
	if kept["joints"] != states || kept["left"] < 40 || kept["left"]+lost["left"] != 100 {
		t.Errorf("kept %v and lost %v", kept, lost)
	}
}

// An episode that ends in the middle of a loss would otherwise pass for whole.
func TestALossIsMarkedWhereItBegins(t *testing.T) {
	r, payload := newRig(t, false), make([]byte, 8<<20)
	camera := r.AddSource(SourceConfig{Name: "c", Class: wire.LatestWins, MaxPayloadBytes: len(payload)})
	recorder := must(r.Record([]string{"c"}))
	defer recorder.Close()
	for timeNS := range int64(20) {
		check(camera.Publish(timeNS, payload))
	}
	for i, next := range drain(recorder) {
		if next.TimeNS != int64(i) {
			t.Fatalf("nothing stands for picture %d, but %+v", i, next)
		}
		if next.Lost > 0 {
			return
		}
	}
	t.Error("nothing was lost")
}
