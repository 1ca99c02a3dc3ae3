package bench

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"
)

// Report is what `awp-edge bench --json` prints.
type Report struct {
	Machine     Machine      `json:"machine"`
	Results     []Result     `json:"results"`
	Throughputs []Throughput `json:"throughputs,omitempty"`
	Ratios      []Ratio      `json:"ratios,omitempty"`
	Notes       []string     `json:"notes,omitempty"`
}

// Machine is where a report was measured.
type Machine struct {
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	Arch   string `json:"arch"`
	Kernel string `json:"kernel"`
	Go     string `json:"go"`
}

// Result is one latency over all rounds.
type Result struct {
	Name    string `json:"name"`
	Samples int64  `json:"samples"`
	P50NS   int64  `json:"p50_ns"`
	P99NS   int64  `json:"p99_ns"`
	P999NS  int64  `json:"p999_ns"`
	MaxNS   int64  `json:"max_ns"`
}

// Throughput is a rate over all rounds. Its bytes are those of payloads.
type Throughput struct {
	Name            string  `json:"name"`
	FramesPerSecond float64 `json:"frames_per_s"`
	BytesPerSecond  float64 `json:"bytes_per_s"`
}

// Ratio is one result's percentile over another's, round by round.
type Ratio struct {
	Name       string    `json:"name"`
	Baseline   string    `json:"baseline"`
	PlusNS     int64     `json:"plus_ns,omitempty"` // added to the baseline, which may be none
	Percentile float64   `json:"percentile"`
	Median     float64   `json:"median"`
	AtMost     float64   `json:"at_most,omitempty"` // the target for Median, if it has one
	Rounds     []float64 `json:"rounds"`
}

func describeMachine() Machine {
	m := Machine{CPU: "unnamed CPU", Cores: runtime.NumCPU(), Arch: runtime.GOARCH, Go: runtime.Version()}
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`(?m)^(?:model name|Model)\s*: (.+)$`).FindSubmatch(info); match != nil {
		m.CPU = string(match[1])
	}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		m.Kernel = unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Version[:])
	}
	return m
}

// stolen is how long a hypervisor has kept this machine's CPUs waiting, in sum.
func stolen() time.Duration {
	stat, _ := os.ReadFile("/proc/stat")
	var other, hundredths int64
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &other, &other, &other, &other, &other, &other, &other, &hundredths)
	return time.Duration(hundredths) * 10 * time.Millisecond
}

// WriteTable prints the report for a person.
func (r *Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	m := r.Machine
	fmt.Fprintf(table, "%s, %d cores, %s, Linux %s, %s\n\n", m.CPU, m.Cores, m.Arch, m.Kernel, m.Go)
	fmt.Fprintf(table, "latency, µs\t%10s\t%10s\t%10s\t%10s\t%10s\n", "samples", "p50", "p99", "p99.9", "max")
	for _, result := range r.Results {
		fmt.Fprintf(table, "%s\t%10d", result.Name, result.Samples)
		for _, ns := range []int64{result.P50NS, result.P99NS, result.P999NS, result.MaxNS} {
			fmt.Fprintf(table, "\t%10.3f", float64(ns)/1e3)
		}
		fmt.Fprintln(table)
	}
	if len(r.Throughputs) > 0 {
		fmt.Fprintf(table, "\nthroughput\t%10s\t%10s\n", "frames/s", "MB/s")
	}
	for _, rate := range r.Throughputs {
		fmt.Fprintf(table, "%s\t%10.0f\t%10.1f\n", rate.Name, rate.FramesPerSecond, rate.BytesPerSecond/1e6)
	}
	for _, ratio := range r.Ratios {
		fmt.Fprintf(table, "\n%s is %.2f× %s at p%g%s\n", ratio.Name, ratio.Median, ratio.against(), ratio.Percentile, ratio.verdict())
		for rounds := range slices.Chunk(ratio.Rounds, 21) {
			fmt.Fprintf(table, "  rounds: %s\n", strings.Trim(fmt.Sprintf("%.2f", rounds), "[]"))
		}
	}
	for _, note := range r.Notes {
		fmt.Fprintf(table, "\n%s\n", note)
	}
	return table.Flush()
}

func (r Ratio) against() string {
	switch {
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
		return ""
	case r.Median <= r.AtMost:
		return fmt.Sprintf(": meets the target of %g×", r.AtMost)
	}
	return fmt.Sprintf(": MISSES the target of %g×", r.AtMost)
}
