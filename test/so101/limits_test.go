package so101

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/sts/ststest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestAURDFWithAnotherZeroIsRefusedBeforeTorque(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	config := b.config(append([]string{`tip = "tool"`, "", "rest =", "# rest ="}, releasedLimits...)...)
	config = strings.Replace(config, filepath.Join(exampleDir, "so101.urdf"), rig.Must(filepath.Abs("testdata/other_zero.urdf"))(t), 1)
	file := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(file, []byte(config), 0o600))
	for _, args := range [][]string{{"check", file}, {"run", file, "--listen", "127.0.0.1:0", "--state-dir", testenv.StateDir(t)}} {
		cmd := exec.CommandContext(rig.Context(t), rig.Binary(t), args...)
		cmd.Env = b.env()
		output, err := cmd.CombinedOutput()
		if want := "shoulder_lift: the URDF's range of 0.00 to 3.40 rad cannot be the calibrated travel of ±1.83 rad"; err == nil || !strings.Contains(string(output), want) {
			t.Fatalf("%s gave %v: %s", args[0], err, output)
		}
	}
	if b.Servo(1).Holding() {
		t.Error("torque came on")
	}
}

func TestCalibrationsOfTheSameArmPass(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	calibration, file := filepath.Join(b.calibrationRoot, "robots/so_follower/follower.json"), filepath.Join(t.TempDir(), "robot.toml")
	clean := string(rig.Must(os.ReadFile(calibration))(t))
	rig.Check(t, os.WriteFile(file, []byte(b.config("[arm.joint.gripper]", "[arm.joint.elbow_flex]\nmin_rad = 1.0\n[arm.joint.gripper]")), 0o600))
	for degrees, passes := range map[int]bool{108: true, 101: true, 90: true, 70: true, 30: false} {
		rig.Check(t, os.WriteFile(calibration, []byte(strings.Replace(clean, "3201", fmt.Sprint(812+2*degrees*4095/360), 1)), 0o600))
		cmd := exec.Command(rig.Binary(t), "check", file)
		cmd.Env = b.env()
		if output, err := cmd.CombinedOutput(); (err == nil) != passes || !passes && !strings.Contains(string(output), "move the joint to both ends") {
			t.Errorf("a shoulder_lift of ±%d° gave %v: %s", degrees, err, output)
		}
	}
}

func TestAMoveBeyondTheCalibratedTravelFails(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	calibration := filepath.Join(b.calibrationRoot, "robots/so_follower/follower.json")
	rig.Check(t, os.WriteFile(calibration, []byte(strings.Replace(string(rig.Must(os.ReadFile(calibration))(t)), "3201", "2800", 1)), 0o600))
	b.With(1, func(s *ststest.Servo) { s.Calibrate(157, 812, 2800) })
	b.start().release()
	if err := connect(t, b.Instance).move(1, 0, 1.73, 0, 0, 0, 0.8).Wait(rig.Context(t)); err == nil || !strings.Contains(err.Error(), "shoulder_lift") {
		t.Errorf("a move that ends 0.2 rad short gave %v", err)
	}
}

func TestAFactoryArmKeepsTheExamplesLimits(t *testing.T) {
	t.Parallel()
	sweep(t, newBench(t))
}

func TestAFasterArmKeepsTheLimitsThatTheExampleSuggests(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Each(func(s *ststest.Servo) { s.Memory[85] = 254 })
	sweep(t, b, "radps = 2.0", "radps = 3.0", "radps2 = 7.5", "radps2 = 25.0", "radps2 = 6.0", "radps2 = 25.0")
}

// sweep fails if an arm with weight and lag cannot move at its limits.
func sweep(t *testing.T, b *bench, replacements ...string) {
	b.Burden()
	b.start(replacements...).release()
	arm := connect(t, b.Instance)
	poses := [][]float64{{1.5, -1.7, 1.5, 1.5, 2.7, 1.7}, {-1.5, -1.7, 1.5, -1.5, -2.7, 0}, {0, 0.5, -1, 0, 0, 1}}
	for _, pose := range poses {
		rig.Check(t, arm.move(1, pose...).Wait(rig.Context(t)))
	}
	// A stream's steps and reversals take each joint to its limits.
	stream := arm.stream()
	for _, pose := range [][]float64{poses[0], poses[1], poses[0], poses[2]} {
		for range 30 {
			rig.Check(t, stream.Send(pose))
			arm.pass(1)
		}
	}
	rig.Check(t, stream.Send(poses[2]))
	if arm.state.EStopped || !arm.state.Active || b.Output.Has("the limits ask more") {
		t.Errorf("the arm is left in %+v", arm.state)
	}
}

func TestScanAndStartUpSayWhatLimitsTheServos(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.With(1, func(s *ststest.Servo) { s.Memory[85] = 254 })
	b.With(2, func(s *ststest.Servo) { s.Memory[41] = 20; s.Hold() })
	scan := rig.Must(exec.Command(rig.Binary(t), "scan", b.Port, "--timeout=5s").Output())(t)
	b.start(append([]string{"[arm.joint.gripper]", "[arm.joint.wrist_flex]\nmax_acceleration_radps2 = 5.0\n[arm.joint.gripper]"}, releasedLimits...)...)
	said := string(scan) + b.Output.String()
	for _, want := range []string{
		"100 %  7.7 rad/s², by register 85", "39.0 rad/s², by register 85", "3.1 rad/s², by register 41", " 50 %  7.7 rad/s²",
		"shoulder_pan 7.67 rad/s² (register 85), shoulder_lift 39 rad/s² (register 85), elbow_flex 3.07 rad/s² (register 41)",
		"shoulder_pan cannot reach max_acceleration_radps2 = 25; elbow_flex cannot", "wrist_flex trails by 0.89 rad",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("nothing says %q in:\n%s", want, said)
		}
	}
}
