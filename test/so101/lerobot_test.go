//go:build lerobot

package so101

import (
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
