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
	cpu        map[string]cpuUse
}

type cpuUse struct{ usedNS, elapsedNS int64 }

func (u cpuUse) cores() float64 { return float64(u.usedNS) / float64(max(u.elapsedNS, 1)) }

// addCPU charges the named result's receivers with CPU time.
func (r *round) addCPU(name string, use cpuUse) {
	if r.cpu == nil {
		r.cpu = map[string]cpuUse{}
	}
	r.cpu[name] = cpuUse{r.cpu[name].usedNS + use.usedNS, r.cpu[name].elapsedNS + use.elapsedNS}
}

func (r *round) recordAll(name string, latenciesNS []int64) {
	h := r.histogram(name)
	for _, ns := range latenciesNS {
		record(h, ns)
	}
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
		t.total.addCPU(name, r.cpu[name])
	}
	if t.ratios == nil {
		t.ratios = map[target][]float64{}
	}
	for _, goal := range targets {
		if ratio, ok := r.ratio(goal); ok {
			t.ratios[goal] = append(t.ratios[goal], ratio)
		}
	}
}

func (r *round) ratio(goal target) (ratio float64, ok bool) {
	measuredNS, measured := r.percentileNS(goal.name, goal.percentile)
	baselineNS, compared := r.percentileNS(goal.baseline, goal.percentile)
	ratio = float64(measuredNS) / float64(max(baselineNS+goal.plusNS, 1))
	if goal.cpu {
		if ratio = r.cpu[goal.name].cores(); compared {
			ratio /= r.cpu[goal.baseline].cores()
		}
	}
	return ratio, measured && (compared || goal.baseline == "")
}

func (r *round) percentileNS(name string, percentile float64) (ns int64, ok bool) {
	if h := r.histograms[name]; h != nil && h.TotalCount() > 0 {
		return h.ValueAtPercentile(percentile), true
	}
	return 0, false
}

func (t *tally) report(into *Report, p *plan) {
	for _, name := range t.total.names {
		h, cpu := t.total.histograms[name], t.total.cpu[name]
		into.Results = append(into.Results, Result{
			Name: name, Samples: h.TotalCount(),
			P50NS: h.ValueAtPercentile(50), P99NS: h.ValueAtPercentile(99), P999NS: h.ValueAtPercentile(99.9), MaxNS: h.Max(),
			CPUPercent: 100 * cpu.cores(),
			Plot:       p.plot(name), Curve: curve(h),
		})
	}
	hardest := map[string]int{} // places in into.Ratios
	for _, goal := range p.targets {
		rounds := t.ratios[goal]
		if len(rounds) == 0 {
			continue
		}
		ratio := Ratio{
			Name: goal.name, Baseline: goal.baseline, PlusNS: goal.plusNS, Percentile: goal.percentile, CPU: goal.cpu,
			Median: median(rounds), AtMost: goal.atMost, Rounds: rounds,
		}
		if place, ok := hardest[goal.name]; ok && goal.rival {
			if ratio.Median > into.Ratios[place].Median {
				into.Ratios[place] = ratio
			}
			continue
		}
		if goal.rival {
			hardest[goal.name] = len(into.Ratios)
		}
		into.Ratios = append(into.Ratios, ratio)
	}
}

// curve stops at the last percentile that has a sample beyond it.
func curve(h *hdrhistogram.Histogram) (points []Point) {
	for _, percentile := range []float64{1, 10, 25, 50, 65, 75, 85, 90, 95, 97.5, 99, 99.5, 99.75, 99.9, 99.95, 99.99} {
		if percentile <= 50 || float64(h.TotalCount())*(100-percentile) >= 99.999 {
			points = append(points, Point{percentile, h.ValueAtPercentile(percentile)})
		}
	}
	return points
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
