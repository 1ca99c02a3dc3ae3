package so101

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/sts/ststest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestTheExampleRunsSimulated(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: example(t, "[safety]\ncommand_watchdog_ms = 500", rig.Tolerant), Args: []string{"--simulate"}})
	arm := connect(t, instance)
	rig.Check(t, arm.move(1, 0.3, -0.4, 0.5, 0.6, -0.7, 0.8).Wait(rig.Context(t)))
	// Where the makers' own description of the arm puts the tool.
	want := [3]float64{0.29354, -0.07351, 0.11578}
	arm.await("the tool to arrive", func(s *client.JointState) bool {
		return math.Hypot(math.Hypot(s.ToolPosition[0]-want[0], s.ToolPosition[1]-want[1]), s.ToolPosition[2]-want[2]) < 1e-4
	})
}

func TestFromLimpToMovingOnANoisyBus(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for mishap := range ststest.Mishaps {
		b.Afflict(mishap, 0.01/float64(ststest.Mishaps))
	}
	arm := connect(t, b.start().Instance)
	b.With(1, func(s *ststest.Servo) { s.Place(1500) })
	arm.await("the pose set by hand", func(s *client.JointState) bool { return s.EStopped && s.Position[1] < -0.7 })
	if b.Servo(1).Holding() {
		t.Fatal("torque came on before the release")
	}
	b.release()
	arm.await("the release", func(s *client.JointState) bool { return !s.EStopped })
	arm.pass(10)
	if s := b.Servo(1); s.Goal() != 1500 || s.WidestStep != 0 {
		t.Fatalf("the release told the joint %d, after a step of %g ticks", s.Goal(), s.WidestStep)
	}

	rig.Check(t, arm.move(0.5, 50*math.Pi/180, 0, 0, 0, 0, 1.7453).Wait(rig.Context(t)))
	rig.Eventually(t, "50° and an open gripper", func() bool { return b.Servo(0).Position() == 2025+569 && b.Servo(5).Position() == 3476 })
	rig.Check(t, b.Stop())
	b.Each(func(s *ststest.Servo) {
		if !s.Holding() || s.TorqueCuts > 0 || s.EEPROMWrites > 0 {
			t.Errorf("a servo was left with torque %v after %d releases and %d EEPROM writes", s.Holding(), s.TorqueCuts, s.EEPROMWrites)
		}
	})
	if b.Run("scan", b.Port, "--relax", "--timeout", "1s"); b.Servo(0).Holding() || b.Servo(5).Holding() {
		t.Error("scan --relax left torque on")
	}
}

func TestTheGatewayCoversTheServosDeath(t *testing.T) {
	t.Parallel()
	b := newBench(t).start()
	b.release()
	arm := connect(t, b.Instance)
	b.With(0, func(s *ststest.Servo) { s.Shaft.Jam() })
	action := arm.move(0.03, 1.5, 0, 0, 0, 0, 0.8)
	rig.Eventually(t, "strain", func() bool { return b.lead(0) > 80 })
	b.killServo()
	if action.Wait(rig.Context(t)) == nil {
		t.Error("the move completed")
	}
	if s := b.Servo(0); b.lead(0) != 57 || !s.Holding() || s.TorqueCuts > 0 {
		t.Errorf("the goal leads by %d ticks, with torque %v after %d releases", b.lead(0), s.Holding(), s.TorqueCuts)
	}
	b.With(0, func(s *ststest.Servo) { s.Shaft.Free() })
	b.release()
	rig.Check(t, arm.move(0.5, -0.3, 0, 0, 0, 0, 0.8).Wait(rig.Context(t)))
	rig.Eventually(t, "the arm to move again", func() bool { return b.Servo(0).Position() < 1900 })
}

func TestAHotServoEngagesTheEStopByName(t *testing.T) {
	t.Parallel()
	b := newBench(t).start()
	b.release()
	b.With(2, func(s *ststest.Servo) { s.Heat(62) })
	b.awaitFault("servo 3 (elbow_flex) is at 62 °C")
	if output, err := b.Command(rig.Binary(t), "estop", "--release").CombinedOutput(); err == nil || !strings.Contains(string(output), "elbow_flex") {
		t.Errorf("the release gave %v: %s", err, output)
	}
	b.With(2, func(s *ststest.Servo) { s.Heat(50) })
	b.release()
}

func expectOneLine(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err == nil || strings.Count(string(output), "\n") != 1 || !strings.Contains(string(output), want) {
		t.Errorf("%v gave %v and %q, want one line with %q", cmd.Args, err, output, want)
	}
}

func TestAMissingArmGivesOneMessage(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Unplug()
	file := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(file, []byte(b.config()), 0o600))
	cmd := exec.Command(rig.Binary(t), "run", file, "--listen", "127.0.0.1:0", "--state-dir", testenv.StateDir(t))
	cmd.Env = b.env()
	expectOneLine(t, cmd, "plug it in")
	expectOneLine(t, exec.Command(rig.Binary(t), "scan", b.Port), "plug it in")
}

func TestAMissingCameraGivesOneMessage(t *testing.T) {
	t.Parallel()
	b := newBench(t).start(`"sim"`, `"v4l2"`, `# device = "/dev/video0"`, `device = "absent"`)
	rig.Eventually(t, "several attempts", func() bool { return b.Output.Has("plug it in") && b.status().Cameras[0].Failures > 4 })
	if count := strings.Count(b.Output.String(), "plug it in"); count != 1 {
		t.Errorf("the log says it %d times", count)
	}
}

func TestAForbiddenPortGivesOneMessage(t *testing.T) {
	t.Parallel()
	dir := testenv.StateDir(t)
	port, binary := filepath.Join(dir, "tty"), filepath.Join(dir, "awp-edge")
	rig.Check(t, os.WriteFile(port, nil, 0))
	cmd, fix := exec.Command(rig.Binary(t), "scan", port), "setfacl"
	if os.Getuid() == 0 { // who may open anything
		rig.Check(t, exec.Command("cp", rig.Binary(t), binary).Run())
		rig.Check(t, os.Chown(port, 0, 20))
		rig.Check(t, os.Chmod(port, 0o660))
		rig.Check(t, os.Chmod(dir, 0o755))
		cmd, fix = exec.Command(binary, "scan", port), "usermod -aG"
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	expectOneLine(t, cmd, "no permission to open "+port+": run `sudo "+fix)
}

func TestScanRefusesFlagsThatWouldBlameTheBus(t *testing.T) {
	t.Parallel()
	port := newBench(t).Port
	for flag, want := range map[string]string{
		"--timeout=0": "must be positive", "--ids=1,1": "names 1 twice", "--ids=253": "go up to 252", "--baud=9600": "must be one of",
	} {
		expectOneLine(t, exec.Command(rig.Binary(t), "scan", port, flag), want)
	}
}
