package bench

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/awp-edge/awp-edge/internal/printable"
)

// section is one table of a report, as both the terminal and the page show it.
type section struct {
	Head []string
	Rows [][]string
}

func (s *section) add(cells ...string) { s.Rows = append(s.Rows, cells) }

func microseconds(ns int64) string { return fmt.Sprintf("%.3f", float64(ns)/1e3) }

// sections puts the targets first, and leaves out what is empty.
func (r *Report) sections() []section {
	targets := section{Head: []string{"target", "against", "at", "ratio", "least", "most", "verdict"}}
	for _, ratio := range r.Ratios {
		spread := append([]float64{ratio.Median}, ratio.Rounds...)
		targets.add(ratio.Name, ratio.against(), ratio.measure(), fmt.Sprintf("%.2f×", ratio.Median),
			fmt.Sprintf("%.2f", slices.Min(spread)), fmt.Sprintf("%.2f", slices.Max(spread)), ratio.verdict())
	}
	changes := section{Head: []string{"change, µs", "earlier p50", "p50", "ratio", "earlier p99", "p99", "ratio"}}
	times := func(now, then int64) string { return fmt.Sprintf("%.2f×", float64(now)/float64(max(then, 1))) }
	for _, c := range r.Changes {
		changes.add(c.Name, microseconds(c.EarlierP50NS), microseconds(c.P50NS), times(c.P50NS, c.EarlierP50NS),
			microseconds(c.EarlierP99NS), microseconds(c.P99NS), times(c.P99NS, c.EarlierP99NS))
	}
	latencies := section{Head: []string{"latency, µs", "samples", "p50", "p99", "p99.9", "max", "CPU %"}}
	for _, result := range slices.Concat(r.byPlot()...) {
		cpu := "-"
		if result.CPUPercent > 0 {
			cpu = fmt.Sprintf("%.1f", result.CPUPercent)
		}
		tail := func(ns, samplesNeeded int64) string { // with fewer, it would only repeat the maximum
			if result.Samples < samplesNeeded {
				return "-"
			}
			return microseconds(ns)
		}
		latencies.add(result.Name, fmt.Sprint(result.Samples),
			microseconds(result.P50NS), tail(result.P99NS, 100), tail(result.P999NS, 1000), microseconds(result.MaxNS), cpu)
	}
	rates := section{Head: []string{"throughput", "frames/s", "MB/s"}}
	for _, rate := range r.Throughputs {
		rates.add(rate.Name, fmt.Sprintf("%.0f", rate.FramesPerSecond), fmt.Sprintf("%.1f", rate.BytesPerSecond/1e6))
	}
	return slices.DeleteFunc([]section{targets, changes, latencies, rates}, func(s section) bool { return len(s.Rows) == 0 })
}

func (r *Report) byPlot() (groups [][]Result) {
	places := map[string]int{}
	for _, result := range r.Results {
		if _, ok := places[result.Plot]; !ok {
			places[result.Plot] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[result.Plot]] = append(groups[places[result.Plot]], result)
	}
	return groups
}

// rounds lists every ratio of every round.
func (r *Report) rounds() (lines []string) {
	for _, ratio := range r.Ratios {
		lines = append(lines, fmt.Sprintf("%s over %s, %s by round:", ratio.Name, ratio.against(), ratio.measure()))
		for rounds := range slices.Chunk(ratio.Rounds, 21) {
			lines = append(lines, "  "+strings.Trim(fmt.Sprintf("%.2f", rounds), "[]"))
		}
	}
	return lines
}

// WriteTable prints the report for a person.
func (r *Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(cells ...string) { // a report may come from someone else's file
		for i, cell := range cells {
			cells[i] = printable.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	line(r.Machine.String())
	for _, s := range r.sections() {
		line()
		line(s.Head...)
		for _, row := range s.Rows {
			for i, cell := range row[1:] {
				if strings.Trim(cell, "0123456789.×-") == "" {
					row[i+1] = fmt.Sprintf("%*s", s.width(i+1), cell)
				}
			}
			line(row...)
		}
	}
	for _, paragraph := range append([]string{strings.Join(r.rounds(), "\n")}, r.Notes...) {
		line()
		for text := range strings.SplitSeq(paragraph, "\n") {
			line(text)
		}
	}
	return table.Flush()
}

func (s *section) width(column int) (runes int) {
	for _, row := range s.Rows {
		runes = max(runes, len([]rune(row[column])))
	}
	return runes
}

func (r Ratio) measure() string {
	if r.CPU {
		return "CPU"
	}
	return fmt.Sprint("p", r.Percentile)
}

func (r Ratio) against() string {
	switch {
	case r.CPU && r.Baseline == "":
		return "a core"
	case r.PlusNS == 0:
		return r.Baseline
	case r.Baseline == "":
		return time.Duration(r.PlusNS).String()
	}
	return fmt.Sprintf("(%v + %s)", time.Duration(r.PlusNS), r.Baseline)
}

func (r Ratio) verdict() string {
	switch {
	case r.AtMost == 0:
		return "no target"
	case r.Median <= r.AtMost:
		return fmt.Sprintf("meets %g×", r.AtMost)
	}
	return fmt.Sprintf("MISSES %g×", r.AtMost)
}
