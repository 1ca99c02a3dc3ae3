package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

const keepPayloads = "[audit]\npayloads = true\n"

func finishedLog(t *testing.T, instance *rig.Instance, session *client.Session) string {
	t.Helper()
	rig.Check(t, session.Close())
	path := filepath.Join(instance.Dir.Audit(), session.ID()+auditlog.Extension)
	rig.Eventually(t, "the log's end", func() bool { report, err := auditlog.Verify(path); return err == nil && report.Ended })
	return path
}

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func replayFails(t *testing.T, instance *rig.Instance, says string, args ...string) {
	t.Helper()
	output, err := instance.Command(rig.Binary(t), append([]string{"replay"}, args...)...).CombinedOutput()
	if err == nil || !strings.Contains(string(output), says) {
		t.Errorf("replay ended with %v and %q, want a failure with %q", err, output, says)
	}
}

func TestReplayReproducesALockstepSession(t *testing.T) {
	t.Parallel()
	const imu = "[[sensor]]\nid = 'imu'\ndriver = 'sim'\ndtype = 'float32'\nshape = [6]\nrate_hz = 200\n"
	config := rig.Robot(t) + imu + rig.Tolerant + keepPayloads + `redact_paths = ["/task/content"]`
	instance, ctx := rig.Start(t, rig.Options{Config: config, Args: []string{"--mode", "lockstep"}}), rig.Context(t)
	options := client.Options{
		Embodiments: []string{"arm_01", "gripper_01"}, Subscribe: []string{"proprio", "joints", "gripper_state", "camera", "imu"},
		Admin: []string{wire.AdminSnapshot, wire.AdminRestore, wire.AdminReset}, Task: "Tidy up.",
	}
	var session *client.Session
	run := func(ticks int, actionType string, params object) *client.Action {
		action := rig.Must(session.Submit(ctx, client.Request{Type: actionType, Params: params}))(t)
		rig.Must(session.Tick(ctx, ticks))(t)
		return action
	}

	// The replayed session inherits an arm that is still braking, and a snapshot.
	session = instance.Connect(options)
	run(12, "move_to_pose", poseAt(0.3, 0.2, 0.5))
	var inherited wire.Snapshot
	rig.Check(t, session.Call(ctx, wire.MethodSnapshot, nil, &inherited))
	run(20, "move_to_pose", poseAt(0, -0.3, 0.45))
	first := finishedLog(t, instance, session)

	session = instance.Connect(options)
	run(25, "move_to_pose", poseAt(0.3, -0.2, 0.4))
	rig.Must(session.Channel(ctx, "awp.tf"))(t)
	rig.Check(t, run(3, "gripper_set", object{"opening": 0.7}).Cancel(ctx))
	rig.Must(session.Tick(ctx, 5))(t)
	rig.Check(t, session.Call(ctx, wire.MethodRestore, inherited, nil))
	run(10, "move_to_pose", poseAt(0, 0, 0.4))
	rig.Check(t, session.Call(ctx, wire.MethodReset, nil, nil))
	run(10, "move_to_pose", poseAt(0.3, 0.2, 0.5))
	second := finishedLog(t, instance, session)

	for _, bundle := range []string{first, second} {
		if output := instance.Run("replay", bundle, writeConfig(t, config)); !strings.HasPrefix(output, "reproduced") || strings.Contains(output, " 0 ") {
			t.Errorf("replay printed %q", output)
		}
	}
	laggier := strings.Replace(config, "[arm.gripper]", "[arm.options]\nlag_ms = 33\n[arm.gripper]", 1)
	replayFails(t, instance, `channel "proprio" differs at tick`, second, writeConfig(t, laggier))
	replayFails(t, instance, "limits differ", second, writeConfig(t, rig.SlowRobot(t)))
}

func TestReplayNamesWhyALogCannotBeReplayed(t *testing.T) {
	t.Parallel()
	for says, config := range map[string]string{"plain audit log": "", "--mode lockstep": keepPayloads} {
		instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + config})
		replayFails(t, instance, says, finishedLog(t, instance, instance.Connect(client.Options{})))
	}
}
