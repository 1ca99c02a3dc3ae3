package bench

import (
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

// The loop suite executes this binary again as a gateway and as a servo.
func init() { edge.Init(edge.Drivers()) }

func TestEveryLoopTurnRecordsItsTicks(t *testing.T) {
	p, err := openLoop(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var r round
	for _, turn := range p.turns {
		if err := turn(t.Context(), 20*time.Millisecond, &r); err != nil {
			t.Fatal(err)
		}
	}
	if len(r.names) != len(p.turns) || r.histograms["loop/servo/load"] == nil || r.histograms["loop/early-wake/idle"] == nil {
		t.Fatalf("%d turns recorded %v", len(p.turns), r.names)
	}
	for name, latencies := range r.histograms {
		if latencies.TotalCount() != 20 {
			t.Errorf("%s has %d samples, want 20", name, latencies.TotalCount())
		}
	}
}
