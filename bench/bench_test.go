package bench

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

func TestTargetIsTheMedianOfInterleavedRounds(t *testing.T) {
	var order []string
	scripted := func(name string, latencies ...int64) turn {
		return func(_ context.Context, _ time.Duration, into *round) error {
			record(into.histogram(name), latencies[len(order)/2%len(latencies)])
			order = append(order, name)
			return nil
		}
	}
	s := suite{open: func(context.Context) (*plan, error) {
		return &plan{
			turns:   []turn{scripted("floor", 100, 300), scripted("ours", 200, 600, 200, 600, 200, 600, 200, 600, 1000, 30)},
			targets: []target{{name: "ours", baseline: "floor", percentile: 50, atMost: 1.5}},
		}, nil
	}}
	var report Report
	var table strings.Builder
	if err := s.run(t.Context(), Options{Progress: &table}, &report); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(order[:4], []string{"floor", "ours", "ours", "floor"}) {
		t.Errorf("turns ran as %v", order)
	}
	if want := []float64{2, 2, 2, 2, 2, 2, 2, 2, 10, 0.1}; report.Ratios[0].Median != 2 || !slices.Equal(report.Ratios[0].Rounds, want) {
		t.Errorf("%+v", report.Ratios)
	}
	if _ = report.WriteTable(&table); !strings.Contains(table.String(), "MISSES 1.5×") {
		t.Error(table.String())
	}
	encoded, _ := json.Marshal(report)
	if want := `"results":[{"name":"floor","samples":10,"p50_ns":100,"p99_ns":300,"p999_ns":300,"max_ns":300,`; !strings.Contains(string(encoded), want) {
		t.Errorf("%s", encoded)
	}
}

func TestUnknownSuiteNamesTheChoices(t *testing.T) {
	if _, err := Run(t.Context(), Options{Suites: []string{"smh"}}); err == nil || !strings.Contains(err.Error(), "shm") {
		t.Fatal(err)
	}
}

func TestSHMMeasuresEveryPromisedName(t *testing.T) {
	if _, err := twoCores(); err != nil {
		testenv.Skip(t, "%v", err)
	}
	p, err := openSHM(t.Context())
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
	for _, name := range []string{"floor/spin", "floor/wake", "shm/spin/64B", "shm/spin/6MB", "shm/wake/64B"} {
		if r.histogram(name).TotalCount() == 0 {
			t.Errorf("%s has no samples", name)
		}
	}
}
