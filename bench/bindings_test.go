package bench

import (
	"testing"
	"time"
)

func TestBindingsMeasuresEverySizeBesideItsBaseline(t *testing.T) {
	p, err := openBindings(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	var r round
	for _, measure := range p.turns {
		if err := measure(t.Context(), time.Millisecond, &r); err != nil {
			t.Fatal(err)
		}
	}
	if want := (len(measuredBindings) - 1) * len(frameSizes); len(p.targets) != want {
		t.Errorf("%d targets, want %d", len(p.targets), want)
	}
	for _, goal := range p.targets {
		if r.histogram(goal.name).TotalCount() == 0 || r.histogram(goal.baseline).TotalCount() == 0 {
			t.Errorf("%s or %s has no samples", goal.name, goal.baseline)
		}
	}
	for _, rate := range p.throughputs {
		if !(rate.BytesPerSecond > 0) {
			t.Errorf("%+v", rate)
		}
	}
}
