package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Report is what `awp-edge bench --json` prints.
type Report struct {
	Machine     Machine      `json:"machine"`
	Results     []Result     `json:"results"`
	Throughputs []Throughput `json:"throughputs,omitempty"`
	Ratios      []Ratio      `json:"ratios,omitempty"`
	Changes     []Change     `json:"changes,omitempty"`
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
	// CPUPercent is the share of one core that the receiving processes used, where that is measured.
	CPUPercent float64 `json:"cpu_percent,omitempty"`
	// Plot is the same for results that are drawn together.
	Plot  string  `json:"plot,omitempty"`
	Curve []Point `json:"curve,omitempty"`
}

// Point is one percentile of a latency.
type Point struct {
	Percentile float64 `json:"percentile"`
	NS         int64   `json:"ns"`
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
	CPU        bool      `json:"cpu,omitempty"` // it compares the readers' CPU time instead; with no baseline, to a core
	Median     float64   `json:"median"`
	AtMost     float64   `json:"at_most,omitempty"` // the target for Median, if it has one
	Rounds     []float64 `json:"rounds"`
}

// Change is a result beside that of the same name in an earlier report.
type Change struct {
	Name         string `json:"name"`
	EarlierP50NS int64  `json:"earlier_p50_ns"`
	P50NS        int64  `json:"p50_ns"`
	EarlierP99NS int64  `json:"earlier_p99_ns"`
	P99NS        int64  `json:"p99_ns"`
}

// ReadReport reads a file that `awp-edge bench --json` wrote.
func ReadReport(path string) (*Report, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Report
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &r); err != nil {
		return nil, fmt.Errorf("%s is not the UTF-8 JSON that `awp-edge bench --json` prints: %w", path, err)
	}
	if len(r.Results) == 0 {
		return nil, fmt.Errorf("%s holds no results of `awp-edge bench --json`", path)
	}
	return &r, nil
}

// Compare sets the report's Changes since an earlier one.
func (r *Report) Compare(earlier *Report) {
	before := map[string]Result{}
	for _, result := range earlier.Results {
		before[result.Name] = result
	}
	r.Changes = nil
	for _, now := range r.Results {
		if then, ok := before[now.Name]; ok {
			r.Changes = append(r.Changes, Change{now.Name, then.P50NS, now.P50NS, then.P99NS, now.P99NS})
		}
	}
	if len(r.Changes) == 0 {
		r.Notes = append(r.Notes, "The earlier report has none of these results.")
	} else if earlier.Machine != r.Machine {
		r.Notes = append(r.Notes, fmt.Sprintf("The earlier report is from another machine or build: %v.", earlier.Machine))
	}
}

func (m Machine) String() string {
	return fmt.Sprintf("%s, %d cores, %s, Linux %s, %s", m.CPU, m.Cores, m.Arch, m.Kernel, m.Go)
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
