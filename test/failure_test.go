package test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// These are long enough that a loaded machine does not trip them before the test does.
const (
	commandWatchdog = 700 * time.Millisecond
	lease           = 700 * time.Millisecond
	shortTimeouts   = "[safety]\ncommand_watchdog_ms = 700\nlease_ms = 700\nservo_hang_ms = 30000\n"
	servoPeriod     = time.Millisecond
)

var deaths = map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP}

// brakesWithin counts in the servo's own ticks, so that a late servo fails nothing: by
// its first tick from now it has all that the dead process wrote.
func brakesWithin(t *testing.T, panel *sim.Panel, cursor uint64, limit time.Duration) (atRest sim.Write) {
	t.Helper()
	now := rt.Now()
	deadline := int64(0)
	return rig.AwaitWrite(t, panel, cursor, "the arm to stand", func(w sim.Write) bool {
		if deadline == 0 && w.TimeNS >= now {
			deadline = w.TimeNS + int64(limit+servoPeriod)
		}
		if deadline != 0 && w.TimeNS >= deadline && rig.Speed(w) > 0.999*rig.CruiseRadps {
			t.Fatalf("the arm still cruises %v after the limit", time.Duration(w.TimeNS-deadline))
		}
		return rig.Speed(w) == 0
	})
}

func TestDeadPolicyLosesTheArmToItsSuccessor(t *testing.T) {
	for name, signal := range deaths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + shortTimeouts})
			panel, policy := instance.Panel("arm_01"), instance.StartPolicy()
			rig.AwaitCruise(t, panel)
			cursor := panel.Written()
			policy.Signal(signal)
			died := time.Now()
			brakesWithin(t, panel, cursor, commandWatchdog)

			instance.StartPolicy()
			rig.AwaitCruise(t, panel)
			t.Logf("the successor moved the arm %v after the death", time.Since(died))
		})
	}
}

func TestThawedPolicyRestartsNothing(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + shortTimeouts})
	panel, policy := instance.Panel("arm_01"), instance.StartPolicy()
	rig.AwaitCruise(t, panel)
	policy.Signal(syscall.SIGSTOP)
	rest := rig.AwaitRest(t, panel)
	cursor := panel.Written()
	policy.Signal(syscall.SIGCONT)
	if err := policy.Wait(); err == nil || !policy.Output.Has("watchdog") {
		t.Errorf("the policy was not told why it stopped: %v", err)
	}
	rig.StaysAt(t, panel, cursor, rest.Position)
}

func TestAStreamingActionOutlastsItsSharedMemoryConnection(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	panel, agent := instance.Panel("arm_01"), instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01"})
	target := slices.Clone(rig.AwaitRest(t, panel).Position[:7])
	rig.Check(t, agent.Call(wire.MethodSubmit, object{"action_id": "a", "type": "servo_packed", "params": object{}}, nil))

	frame := wire.Frame{ChannelID: agent.ChannelID("servo_arm_packed"), Flags: wire.Keyframe}
	for range 3 {
		conn := rig.Must(shm.Dial(ctx, agent.Endpoint("shm"), bindings.DialOptions{SessionToken: agent.Ready.SessionToken}))(t)
		sender := rig.Must(conn.Sender(ctx, bindings.Channel{ID: frame.ChannelID}))(t)
		target[0] += 0.01
		rig.Eventually(t, "the arm to follow", func() bool {
			var pong wire.PingResult
			rig.Check(t, agent.Call(wire.MethodPing, wire.Ping{}, &pong))
			frame.Seq, frame.MonoTimeNS, frame.Payload = frame.Seq+1, pong.TransmitNS, packed.AppendFloats(nil, target)
			rig.Check(t, sender.Send(ctx, &frame))
			return near(panel.Position()[:7], target, 1e-6)
		})
		rig.Check(t, conn.Close())
	}
}

func TestKilledGatewayStopsTheArmAndStartsAgain(t *testing.T) {
	t.Parallel()
	options := rig.Options{Config: rig.SlowRobot(t) + shortTimeouts}
	instance := rig.Start(t, options)
	panel, policy := instance.Panel("arm_01"), instance.StartPolicy()
	servo := rig.AwaitCruise(t, panel).PID
	cursor := panel.Written()
	instance.Signal(syscall.SIGKILL)
	brakesWithin(t, panel, cursor, lease)
	rig.Eventually(t, "the servo to exit", func() bool { return !rig.Running(servo) })
	if err := policy.Wait(); err == nil || !policy.Output.Has("could not be resumed") {
		t.Errorf("the policy was not told that its world is gone: %v", err)
	}

	options.Dir = instance.Dir
	rig.Start(t, options).StartPolicy()
	rig.AwaitCruise(t, panel)
}

func TestFrozenGatewayStopsTheArmAndThawingRestartsNothing(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + shortTimeouts})
	panel, policy := instance.Panel("arm_01"), instance.StartPolicy()
	rig.AwaitCruise(t, panel)
	cursor := panel.Written()
	instance.Signal(syscall.SIGSTOP) // while the policy streams on, straight to the servo
	rest := brakesWithin(t, panel, cursor, lease)
	cursor = panel.Written()
	instance.Signal(syscall.SIGCONT)
	if err := policy.Wait(); err == nil || !policy.Output.Has("servo_packed ended failed") {
		t.Errorf("the policy was not told that its action failed: %v", err)
	}
	rig.StaysAt(t, panel, cursor, rest.Position)

	instance.StartPolicy()
	rig.AwaitCruise(t, panel)
}
