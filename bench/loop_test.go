package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

// The loop suite executes this binary again as a gateway and as a servo.
func init() { edge.Init(edge.Drivers()) }

func TestEveryLoopTurnRecordsItsTicks(t *testing.T) {
	p, err := openLoop(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var r round
	for _, turn := range p.turns {
		if err := turn(t.Context(), 20*time.Millisecond, &r); err != nil {
			t.Fatal(err)
		}
	}
	if len(r.names) != len(p.turns) || r.histograms["loop/servo/load"] == nil || r.histograms["loop/early-wake/idle"] == nil {
		t.Fatalf("%d turns recorded %v", len(p.turns), r.names)
	}
	for name, latencies := range r.histograms {
		if latencies.TotalCount() != 20 {
			t.Errorf("%s has %d samples, want 20", name, latencies.TotalCount())
		}
	}
}

func TestKeepingAwakeSpinsOnEachCPUBelowEveryOtherTask(t *testing.T) {
	stop, err := keepAwake()
	if err != nil {
		t.Fatal(err)
	}
	spinners := func() (count int) {
		names, _ := filepath.Glob("/proc/*/task/*/comm")
		for _, file := range names {
			var pid, id int
			_, _ = fmt.Sscanf(file, "/proc/%d/task/%d", &pid, &id)
			status, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "status"))
			if ours := strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", os.Getpid())); ours {
				if got, err := unix.SchedGetAttr(id, 0); err == nil && got.Policy == unix.SCHED_IDLE {
					count++
				}
			}
		}
		return count
	}
	during := spinners()
	if stop(); during != runtime.NumCPU() || spinners() != 0 {
		t.Errorf("%d spinners on %d CPUs, and %d afterwards", during, runtime.NumCPU(), spinners())
	}
}
