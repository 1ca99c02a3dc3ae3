package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// demoReport is what `demo --json` prints.
type demoReport struct {
	Binding          string
	ServoPID         int    `json:"servo_pid"`
	PolicyPID        int    `json:"policy_pid"`
	Images           uint64 `json:"images_read"`
	Setpoints        uint64 `json:"setpoints_sent"`
	SetpointsApplied uint64 `json:"setpoints_applied"`
	Results          []struct {
		Name    string
		Samples uint64
		P50NS   int64 `json:"p50_ns"`
		P99NS   int64 `json:"p99_ns"`
		MaxNS   int64 `json:"max_ns"`
	}
	Stop struct {
		BrakingNS int64 `json:"braking_ns"`
		AtRestNS  int64 `json:"at_rest_ns"`
	}
}

// startDemo gives the demo one empty directory for all that it could write, and no program to call.
func startDemo(t *testing.T, args ...string) (process *rig.Process, stdout *rig.Log, leftNothing func()) {
	home, stdout := testenv.StateDir(t), &rig.Log{}
	cmd := exec.Command(rig.Binary(t), append([]string{"demo"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout = home, []string{"HOME=" + home, "TMPDIR=" + home}, stdout
	return rig.Spawn(t, cmd), stdout, func() {
		t.Helper()
		if left := rig.Must(os.ReadDir(home))(t); len(left) > 0 {
			t.Errorf("the demo left %v", left)
		}
	}
}

func TestDemoMeasuresTheMainJob(t *testing.T) {
	t.Parallel()
	process, stdout, leftNothing := startDemo(t, "--duration", "2s", "--json")
	rig.Check(t, process.Wait())
	leftNothing()
	var report demoReport
	rig.Check(t, json.Unmarshal([]byte(stdout.String()), &report))
	if report.Binding != "shm" || report.Images == 0 || report.SetpointsApplied == 0 || report.SetpointsApplied > report.Setpoints {
		t.Errorf("the report is %+v", report)
	}
	if pids := map[int]bool{0: true, process.PID: true, report.ServoPID: true, report.PolicyPID: true}; len(pids) != 4 {
		t.Errorf("gateway, servo and policy are not three processes: %+v", report)
	}
	if rig.Running(report.ServoPID) || rig.Running(report.PolicyPID) {
		t.Error("a process outlived the demo")
	}
	measured := map[string]bool{}
	for _, r := range report.Results {
		measured[r.Name] = r.Samples > 0 && r.P50NS <= r.P99NS && r.P99NS <= r.MaxNS && r.MaxNS > 0
	}
	for _, name := range []string{"loop/lateness", "state-to-policy", "setpoint-to-driver", "control/before-stall", "control/during-stall"} {
		if !measured[name] {
			t.Errorf("%s is not measured: %+v", name, report.Results)
		}
	}
	if stop := report.Stop; stop.BrakingNS <= 0 || stop.AtRestNS < stop.BrakingNS {
		t.Errorf("the stop is %+v", stop)
	}
}

func TestDemoShowsProgressAndATable(t *testing.T) {
	t.Parallel()
	process, stdout, _ := startDemo(t, "--duration", "1500ms")
	rig.Check(t, process.Wait())
	if !process.Output.Has("setpoints") || !process.Output.Has("stops reading the camera") || !stdout.Has("servo loop lateness") || !stdout.Has("Time to stop") {
		t.Errorf("the demo printed:\n%s", stdout)
	}
}

func TestInterruptedDemoLeavesNothing(t *testing.T) {
	t.Parallel()
	process, _, leftNothing := startDemo(t, "--duration", "1h")
	rig.Eventually(t, "progress", func() bool { return process.Output.Has("setpoints") })
	process.Signal(syscall.SIGINT)
	if err := process.Wait(); err == nil || !process.Output.Has("interrupted") {
		t.Errorf("the demo ended with %v", err)
	}
	leftNothing()
}
