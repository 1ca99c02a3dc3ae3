package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/loopprobe"
	"github.com/awp-edge/awp-edge/internal/role"
)

const (
	loopPeriod    = time.Millisecond
	loopPriority  = 80
	loopEarlyWake = 150 * time.Microsecond
)

func init() {
	register(suite{
		name: "loop", duration: 30 * time.Second, open: openLoop,
		roles: map[string]func([]string) error{cpuLoadRole: playCPULoad, awakeRole: playAwake},
	})
}

// periodicLoop runs for so many ticks, and returns how late each began.
type periodicLoop func(ctx context.Context, ticks int) (latenessNS []int64, err error)

// loopBench times the real servo, and cyclictest as the best that this kernel does for a sleeping loop.
type loopBench struct{ plan }

func openLoop(ctx context.Context) (*plan, error) {
	b := &loopBench{plan{targets: []target{
		{name: "loop/servo/load", baseline: "cyclictest/load", percentile: 99, atMost: 1.2},
		{name: "loop/early-wake/load", baseline: "cyclictest/load", percentile: 99, atMost: 0.5},
		{name: "loop/servo/idle", baseline: "cyclictest/idle", percentile: 99},
	}}}
	b.add("loop/servo", b.servo(0))
	b.add("loop/early-wake", b.servo(loopEarlyWake))
	if _, err := cyclictest(ctx, 2); err != nil {
		b.note(fmt.Sprintf("There is no comparison with cyclictest, which needs the rt-tests package and real-time privileges: %v", err))
	} else {
		b.add("cyclictest", cyclictest)
	}
	return &b.plan, nil
}

func (b *loopBench) note(text string) {
	if !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

// add gives a loop one turn on the idle machine and one under load, and a note of its missed ticks.
func (b *loopBench) add(name string, loop periodicLoop) {
	var missed, due int64
	note := len(b.notes)
	b.notes = append(b.notes, "")
	for _, condition := range []string{"idle", "load"} {
		b.turns = append(b.turns, func(ctx context.Context, duration time.Duration, into *round) error {
			if condition == "load" {
				stop, err := startCPULoad()
				if err != nil {
					return err
				}
				defer stop()
			}
			latenessNS, err := loop(ctx, max(int(duration/loopPeriod), 1))
			for _, ns := range latenessNS {
				record(into.histogram(name+"/"+condition), ns)
				missed += ns / int64(loopPeriod)
				due += 1 + ns/int64(loopPeriod)
			}
			b.notes[note] = fmt.Sprintf("%s missed %d of %d ticks.", name, missed, due)
			return err
		})
	}
}

func (b *loopBench) servo(earlyWake time.Duration) periodicLoop {
	return func(_ context.Context, ticks int) ([]int64, error) {
		request, err := json.Marshal(loopprobe.Request{Ticks: ticks, Priority: loopPriority, EarlyWakeNS: int64(earlyWake)})
		if err != nil {
			return nil, err
		}
		cmd := role.Command(loopprobe.Role)
		cmd.Stdin = bytes.NewReader(request)
		output, err := cmd.Output()
		var result loopprobe.Result
		if err == nil {
			err = json.Unmarshal(output, &result)
		}
		if err != nil {
			return nil, fmt.Errorf("time the servo: %w", err)
		}
		for _, refusal := range result.Refused {
			b.note(refusal)
		}
		return result.LatenessNS, nil
	}
}

// cyclictest leaves the CPUs' sleep states as they are, as the servo does.
func cyclictest(ctx context.Context, ticks int) (latenessNS []int64, err error) {
	cmd := exec.CommandContext(ctx, "cyclictest", "--quiet", "--verbose", "--nsecs", "--mlockall", "--default-system",
		"--priority", strconv.Itoa(loopPriority), "--interval", strconv.Itoa(int(loopPeriod.Microseconds())), "--loops", strconv.Itoa(ticks))
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	for line := range strings.Lines(string(output)) {
		var thread, cycle, ns int64
		if _, err := fmt.Sscanf(line, "%d:%d:%d", &thread, &cycle, &ns); err == nil {
			latenessNS = append(latenessNS, ns)
		}
	}
	if err != nil || len(latenessNS) == 0 {
		return nil, fmt.Errorf("cyclictest gave no samples (%v) %s", err, strings.Join(strings.Fields(complaints.String()), " "))
	}
	return latenessNS, nil
}
