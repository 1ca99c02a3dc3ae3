package bench

import (
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const longestLatencyNS = int64(time.Minute)

// round holds latencies by result name.
type round struct {
	names      []string // in order of first use
	histograms map[string]*hdrhistogram.Histogram
}

// histogram returns the named result's latencies in nanoseconds, to record in or merge into.
func (r *round) histogram(name string) *hdrhistogram.Histogram {
	if r.histograms[name] == nil {
		if r.histograms == nil {
			r.histograms = map[string]*hdrhistogram.Histogram{}
		}
		r.names = append(r.names, name)
		r.histograms[name] = hdrhistogram.New(1, longestLatencyNS, 3)
	}
	return r.histograms[name]
}

// record adds a latency without allocating. One out of range is clamped, never dropped.
func record(h *hdrhistogram.Histogram, latencyNS int64) {
	_ = h.RecordValue(min(max(latencyNS, 0), longestLatencyNS))
}

// tally sums a suite's rounds.
type tally struct {
	total  round
	ratios map[target][]float64
}

func (t *tally) add(r *round, targets []target) {
	for _, name := range r.names {
		t.total.histogram(name).Merge(r.histograms[name])
	}
	if t.ratios == nil {
		t.ratios = map[target][]float64{}
	}
	for _, goal := range targets {
		measuredNS, measured := r.percentileNS(goal.name, goal.percentile)
		baselineNS, compared := r.percentileNS(goal.baseline, goal.percentile)
		if measured && (compared || goal.baseline == "") {
			t.ratios[goal] = append(t.ratios[goal], float64(measuredNS)/float64(max(baselineNS+goal.plusNS, 1)))
		}
	}
}

func (r *round) percentileNS(name string, percentile float64) (ns int64, ok bool) {
	if h := r.histograms[name]; h != nil && h.TotalCount() > 0 {
		return h.ValueAtPercentile(percentile), true
	}
	return 0, false
}

func (t *tally) report(into *Report, targets []target) {
	for _, name := range t.total.names {
		h := t.total.histograms[name]
		into.Results = append(into.Results, Result{
			Name: name, Samples: h.TotalCount(),
			P50NS: h.ValueAtPercentile(50), P99NS: h.ValueAtPercentile(99), P999NS: h.ValueAtPercentile(99.9), MaxNS: h.Max(),
		})
	}
	for _, goal := range targets {
		if rounds := t.ratios[goal]; len(rounds) > 0 {
			into.Ratios = append(into.Ratios, Ratio{
				Name: goal.name, Baseline: goal.baseline, PlusNS: goal.plusNS, Percentile: goal.percentile,
				Median: median(rounds), AtMost: goal.atMost, Rounds: rounds,
			})
		}
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
