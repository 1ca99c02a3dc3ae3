// Package bench measures awp-edge's latencies. A machine's speed drifts within seconds, so
// the candidates take turns in short rounds, and a target is the median of per-round ratios.
package bench

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/rt"
)

// suite is one name under `awp-edge bench`. Its file registers it from init.
type suite struct {
	name string
	// duration is how long it measures by default.
	duration time.Duration
	// roles are the child processes that it starts with role.Command.
	roles map[string]func(args []string) error
	open  func(ctx context.Context) (*plan, error)
}

// plan is a suite that is ready to measure.
type plan struct {
	// turns run once each in every round, in an order that rotates.
	turns   []turn
	targets []target
	rounds  int // at least minRounds
	// throughputs are kept up to date by the turns.
	throughputs []*Throughput
	// ratios compare figures that are no latencies, and are kept up to date by the turns too.
	ratios []Ratio
	// notes tell the reader what weakens or explains the figures. Turns may add to them.
	notes []string
	// plot says which results are drawn together. If it is nil, all are.
	plot  func(name string) string
	close func() // may be nil
}

// turn measures for about the given time, and records under one name or several.
type turn func(ctx context.Context, duration time.Duration, into *round) error

// target compares one percentile of two results. A zero atMost reports the ratio without a verdict.
type target struct {
	name, baseline string
	percentile     float64
	atMost         float64
	// plusNS is added to the baseline. With no baseline it stands alone.
	plusNS int64
	// cpu compares the readers' CPU time in place of a percentile. With no baseline, that is a whole core.
	cpu bool
	// Of one name's rivals, only the hardest to beat is reported.
	rival bool
}

const minRounds = 10

var suites = map[string]suite{}

func register(s suite) { suites[s.name] = s }

// Suites lists what Run can measure.
func Suites() []string { return slices.Sorted(maps.Keys(suites)) }

// Play runs a benchmark's child process and exits, if this process was started as one.
// A program that calls Run calls Play before anything else.
func Play() {
	for _, s := range suites {
		for name, main := range s.roles {
			role.Play(name, main)
		}
	}
}

// Options choose what Run measures.
type Options struct {
	Suites   []string      // all, if empty
	Duration time.Duration // of each suite; zero for its default
	Progress io.Writer     // gets a line for each suite and a dot for each round; may be nil
	// Awake keeps every CPU out of its idle sleep, whose cost can drown all others on a virtual machine.
	Awake bool
	// Peers is a directory that scripts/bench-peers has filled. With it, the suites are the comparisons.
	Peers string
	// Rows, if not nil, narrows those to the comparisons of frames whose results' names match.
	Rows *regexp.Regexp
}

// Run measures.
func Run(ctx context.Context, options Options) (*Report, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	if options.Duration < 0 {
		return nil, fmt.Errorf("the duration %v is negative", options.Duration)
	}
	report, available := &Report{Machine: describeMachine()}, suites
	if options.Peers != "" {
		notes, err := os.ReadFile(filepath.Join(options.Peers, "notes"))
		if err != nil {
			return nil, fmt.Errorf("scripts/bench-peers has not installed the peers: %w", err)
		}
		report.Notes, available = []string{strings.TrimSpace(string(notes))}, peerSuites(options.Peers, options.Rows)
		for _, refusal := range rt.Go(rt.Thread{Priority: writerPriority}, func() {}).Refused {
			report.Notes = append(report.Notes, fmt.Sprintf("Paced figures include their writer's lateness, since %v", refusal))
		}
	}
	names := slices.Sorted(maps.Keys(available))
	if len(names) == 0 {
		return nil, fmt.Errorf("no row matches %s: they have names like shm/spin/64B/1kHz", options.Rows)
	}
	if len(options.Suites) == 0 {
		options.Suites = names
	}
	for _, name := range options.Suites {
		if _, ok := available[name]; !ok {
			return nil, fmt.Errorf("no benchmark is named %q: choose from %v", name, names)
		}
	}
	if options.Awake {
		stop, err := keepAwake()
		if err != nil {
			return nil, err
		}
		defer stop()
		report.Notes = append(report.Notes, "The CPUs were kept awake.")
	}
	for i, name := range options.Suites {
		fmt.Fprintf(options.Progress, "[%d/%d] ", i+1, len(options.Suites))
		if err := available[name].run(ctx, options, report); err != nil {
			return nil, fmt.Errorf("bench %s: %w", name, err)
		}
	}
	return report, nil
}

func (s suite) run(ctx context.Context, options Options, report *Report) error {
	p, err := s.open(ctx)
	if err != nil {
		return err
	}
	if p.close != nil {
		defer p.close()
	}
	duration := options.Duration
	if duration == 0 {
		duration = s.duration
	}
	fmt.Fprintf(options.Progress, "%s, about %v ", s.name, duration.Round(time.Second/10))
	defer fmt.Fprintln(options.Progress)
	rounds := max(p.rounds, minRounds)
	var all tally
	began, stolenBefore := time.Now(), stolen()
	for number := range rounds {
		var r round
		for i := range p.turns {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := p.turns[(number+i)%len(p.turns)](ctx, duration/time.Duration(rounds*len(p.turns)), &r); err != nil {
				return err
			}
		}
		all.add(&r, p.targets)
		fmt.Fprint(options.Progress, ".")
	}
	if p.plot == nil {
		p.plot = func(string) string { return s.name }
	}
	all.report(report, p)
	for _, rate := range p.throughputs {
		report.Throughputs = append(report.Throughputs, *rate)
	}
	report.Ratios = append(report.Ratios, p.ratios...)
	report.Notes = append(report.Notes, p.notes...)
	if share := float64(stolen()-stolenBefore) / float64(time.Since(began)) / float64(runtime.NumCPU()); share > 0.02 {
		report.Notes = append(report.Notes, fmt.Sprintf("The hypervisor took %.0f %% of the CPUs' time during %s, so its tails say little.", 100*share, s.name))
	}
	return nil
}
