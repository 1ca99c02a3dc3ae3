package operate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const (
	hogBursts = 20
	hogBurst  = 8 * time.Millisecond
)

// traceReport is what `trace --json` prints.
type traceReport struct {
	EndedEarly string `json:"ended_early"`
	Threads    []struct {
		Name       string
		Wakeups    uint64
		MaxDelayNS int64                    `json:"max_delay_ns"`
		Delays     []struct{ Count uint64 } `json:"wakeup_delay"`
	}
	LateTicks []struct {
		LatenessNS int64 `json:"lateness_ns"`
		Cause      struct {
			Holder  schedtrace.Task
			CPU     int
			ShareNS int64 `json:"share_ns"`
		}
	} `json:"late_ticks"`
}

// hog takes one CPU from the servo in short bursts, and returns its thread's id when it is done.
func hog(t *testing.T, cpu int) int {
	granted, done := make(chan bool, 1), make(chan struct{})
	grant := rt.Go(rt.Thread{Name: "cpu-hog", Priority: 90, CPUs: []int{cpu}}, func() {
		defer close(done)
		if !<-granted {
			return
		}
		for range hogBursts {
			time.Sleep(4 * hogBurst)
			for endNS := rt.Now() + int64(hogBurst); rt.Now() < endNS; {
			}
		}
	})
	granted <- len(grant.Refused) == 0
	if <-done; len(grant.Refused) > 0 {
		testenv.Skip(t, "%s", grant.Refused[0])
	}
	return grant.ThreadID
}

func lastCPU(t *testing.T) (last int) {
	var allowed unix.CPUSet
	rig.Check(t, unix.SchedGetaffinity(0, &allowed))
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			last = cpu
		}
	}
	return last
}

func TestTraceNamesAHog(t *testing.T) {
	probe, err := schedtrace.Start([]int{os.Getpid()}, schedtrace.Handler{})
	if err != nil {
		testenv.Skip(t, "%v", err)
	}
	rig.Check(t, probe.Close())
	cpu := lastCPU(t)
	i := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + fmt.Sprintf("[realtime]\nservo_cpus = [%d]\n", cpu)})

	var output rig.Log
	cmd := i.Command(rig.Binary(t), "trace", "--json", "--duration", "2m")
	cmd.Stdout = &output
	trace := rig.Spawn(t, cmd)
	rig.Eventually(t, "the trace to begin", func() bool { return trace.Output.Has("Tracing") })
	want := schedtrace.Task{Name: "cpu-hog", PID: os.Getpid(), ThreadID: hog(t, cpu)}
	trace.Signal(syscall.SIGINT)
	rig.Check(t, trace.Wait())

	var report traceReport
	rig.Check(t, json.Unmarshal([]byte(output.String()), &report))
	blamed := 0
	for _, tick := range report.LateTicks {
		if tick.Cause.Holder == want && tick.Cause.CPU == cpu && tick.Cause.ShareNS <= tick.LatenessNS {
			blamed++
		}
	}
	t.Logf("%d bursts, %d ticks laid on the hog\n%s", hogBursts, blamed, &output)
	// A burst may share its tick with a longer stall of the machine.
	if blamed < hogBursts/4 || report.EndedEarly != "" {
		t.Error("the hog was not named")
	}
	for _, thread := range report.Threads {
		var counted uint64
		for _, bucket := range thread.Delays {
			counted += bucket.Count
		}
		if counted == 0 || counted != thread.Wakeups {
			t.Errorf("the histogram of %s has %d of %d wake-ups", thread.Name, counted, thread.Wakeups)
		}
	}
	if servo := report.Threads[0]; len(report.Threads) != 2 || servo.MaxDelayNS < int64(hogBurst/2) {
		t.Errorf("%d threads, and the servo waited at most %d ns", len(report.Threads), servo.MaxDelayNS)
	}
}

func TestWithoutPrivilegesEachCommandSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	user := rig.NewUser(t)
	binary := user.Copy(t, rig.Binary(t))
	limited := func(args ...string) *rig.Process {
		return rig.Spawn(t, user.Command(testenv.Tool(t, "prlimit"), append([]string{"--rtprio=0", binary}, args...)...))
	}
	limited("run", "--listen", "127.0.0.1:0")
	rig.Eventually(t, "the instance", func() bool {
		_, err := os.Stat(filepath.Join(user.Home, ".local/state/awp-edge/agent/instance.json"))
		return err == nil
	})

	if trace := limited("trace"); trace.Wait() == nil || !trace.Output.Has("needs CAP_BPF and CAP_PERFMON") || !trace.Output.Has("--state-dir") {
		t.Errorf("trace said %s", &trace.Output)
	}
	examination := limited("doctor", "--json")
	if examination.Wait() == nil {
		t.Error("doctor found no problem")
	}
	type finding struct{ Check, Level, Finding, Fix string }
	var report struct{ Findings []finding }
	rig.Check(t, json.NewDecoder(strings.NewReader(examination.Output.String())).Decode(&report))
	for check, fix := range map[string]string{"real-time priority": "LimitRTPRIO", "running instance": "LimitRTPRIO", "eBPF": "sudo"} {
		if !slices.ContainsFunc(report.Findings, func(f finding) bool { return f.Check == check && strings.Contains(f.Fix, fix) }) {
			t.Errorf("no fix for %s", check)
		}
	}
	for _, finding := range report.Findings {
		if (finding.Fix == "") != (finding.Level == "ok") {
			t.Errorf("%+v", finding)
		}
	}
}
