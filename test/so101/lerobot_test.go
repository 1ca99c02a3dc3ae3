//go:build lerobot

package so101

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/awp-edge/awp-edge/internal/sts/ststest"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// These need the environment that scripts/test-lerobot makes.

func (b *bench) python(instance *rig.Instance, check string) {
	cmd := instance.Command(os.Getenv("LEROBOT_PYTHON"), "testdata/lerobot_check.py", check, b.Port, rig.Binary(b.t))
	cmd.Env = append(cmd.Env, append(b.env(), "HF_HUB_OFFLINE=1")...)
	output, err := cmd.CombinedOutput()
	b.t.Logf("%s", output)
	rig.Check(b.t, err)
}

func TestLeRobotConvertsEveryTickAlike(t *testing.T) {
	newBench(t).python(&rig.Instance{}, "conversions")
}

// LeRobot's own driver poses the arm first and reads it last, with the plugin's turn between.
func TestLeRobotDrivesTheArmThroughThePlugin(t *testing.T) {
	b := newBench(t)
	b.python(&rig.Instance{}, "pose_directly")
	b.start("command_watchdog_ms = 5000", "command_watchdog_ms = 500", "session_watchdog_ms = 10000", "session_watchdog_ms = 2000",
		"heartbeat_ms = 5000", "heartbeat_ms = 1000")
	b.release()
	b.python(b.Instance, "drive")
	rig.Check(t, b.Stop())
	b.python(b.Instance, "read_directly")
}

func TestLeRobotTeleoperatesFromItsCommandLine(t *testing.T) {
	leader, calibration := ststest.StartSO101(t)
	leader.With(0, func(s *ststest.Servo) { s.Place(2400) })
	b := newBench(t).start()
	b.release()
	script := rig.Spawn(t, b.Command(filepath.Join(filepath.Dir(os.Getenv("LEROBOT_PYTHON")), "lerobot-teleoperate"),
		"--robot.type=awp_edge", "--teleop.type=so101_leader", "--teleop.port="+leader.Port,
		"--teleop.id=follower", "--teleop.calibration_dir="+filepath.Dir(calibration)))
	rig.Eventually(t, "the follower to follow", func() bool { return b.Servo(0).Position() == 2400 || script.Exited() })
	if script.Exited() {
		t.Error("the script ended")
	}
}

// twoArms are simulated SO-101s, each with a gripper of its own.
func twoArms(t *testing.T) *rig.Instance {
	var config string
	for _, side := range []string{"left", "right"} {
		config += fmt.Sprintf(`[[arm]]
id = %q
driver = "sim"
urdf = %q
tip = "tool"
limits = {max_velocity_radps = 3, max_acceleration_radps2 = 30, max_jerk_radps3 = 1000, max_tool_speed_mps = 3}
options.rate_hz = 100
gripper.joints = ["gripper"]
`, side, filepath.Join(exampleDir, "so101.urdf"))
	}
	return rig.Start(t, rig.Options{Config: config + `[[camera]]
id = "front"
driver = "sim"
width = 64
height = 64
[[sensor]]
id = "wrist"
driver = "sim"
dtype = "float32"
shape = [2]
rate_hz = 50
` + rig.Tolerant})
}

func checkPlugin(t *testing.T, instance *rig.Instance, args ...string) {
	cmd := instance.Command(os.Getenv("LEROBOT_PYTHON"), append([]string{"testdata/plugin_check.py", t.TempDir()}, args...)...)
	cmd.Env = append(cmd.Env, "HF_HUB_OFFLINE=1", "HF_HOME="+t.TempDir())
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	rig.Check(t, err)
}

func TestLeRobotRecordsAndReplaysTwoArmsWithGrippers(t *testing.T) {
	args := []string{"record_and_replay"}
	for _, ticks := range []int{2400, 1700} {
		leader, calibration := ststest.StartSO101(t)
		leader.With(0, func(s *ststest.Servo) { s.Place(ticks) })
		leader.With(5, func(s *ststest.Servo) { s.Place(2200 + ticks/8) })
		args = append(args, leader.Port, calibration)
	}
	checkPlugin(t, twoArms(t), args...)
}

func TestLeRobotSendsChunksAndKeepsTargetsNear(t *testing.T) { checkPlugin(t, twoArms(t), "chunks") }

func TestLeRobotSeesAPrismaticJointInMetres(t *testing.T) {
	checkPlugin(t, rig.Start(t, rig.Options{Config: "[[arm]]\ndriver = \"sim\"\nurdf = \"builtin\"\n" + rig.Tolerant}), "metres")
}
