package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/internal/demo"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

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
	var report demo.Report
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
	for _, name := range []string{demo.LoopLateness, demo.StateToPolicy, demo.SetpointToDriver, demo.ControlBefore, demo.ControlStalled} {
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
