package bench

import (
	"strings"
	"testing"
	"time"
)

func TestEveryIsolationTargetIsMeasured(t *testing.T) {
	p, err := openIsolation(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	var r round
	for _, turn := range p.turns {
		if err := turn(t.Context(), time.Millisecond, &r); err != nil {
			t.Fatal(err)
		}
	}
	var all tally
	all.add(&r, p.targets)
	for _, goal := range p.targets {
		if len(all.ratios[goal]) != 1 {
			t.Errorf("%s has no ratio", goal.name)
		}
	}
	for _, name := range []string{"cancel/shm/stalled", "estop/ws/saturating", "control/inline/own"} {
		if r.histogram(name).Min() <= 0 {
			t.Errorf("%s is missing among %s", name, strings.Join(r.names, ", "))
		}
	}
}

func TestATargetMayAddATimeToItsBaseline(t *testing.T) {
	var r round
	record(r.histogram("stop"), 600)
	record(r.histogram("trip"), 200)
	goals := []target{{name: "stop", baseline: "trip", plusNS: 1000, percentile: 99}, {name: "stop", plusNS: 300, percentile: 99}}
	var all tally
	var report Report
	all.add(&r, goals)
	all.report(&report, &plan{targets: goals, plot: strings.ToLower})
	var table strings.Builder
	_ = report.WriteTable(&table)
	for _, want := range []string{"stop (1µs + trip) p99 0.50×", "stop 300ns p99 2.00×"} {
		if !strings.Contains(strings.Join(strings.Fields(table.String()), " "), want) {
			t.Errorf("no %q in %s", want, &table)
		}
	}
}
