package test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

type object = map[string]any

func poseAt(x, y, z float64) object {
	return object{"pose": wire.Pose{Frame: "base", PositionM: [3]float64{x, y, z}, Q: [4]float64{0, 0, 0, 1}}}
}

// latest reads a state that was measured after the call.
func latest(t *testing.T, session *client.Session, armID string) *client.JointState {
	t.Helper()
	arm := rig.Must(session.Arm(rig.Context(t), armID))(t)
	var state client.JointState
	for now := session.Now(); state.MonoTimeNS <= now; {
		rig.Check(t, arm.Read(rig.Context(t), &state))
	}
	return &state
}

// do names no basis, which a stall of the machine would make stale.
func do(t *testing.T, session *client.Session, actionType string, params object) error {
	action, err := session.Submit(rig.Context(t), client.Request{Type: actionType, Params: params, BasisNS: client.NoBasis})
	if err != nil {
		return err
	}
	return action.Wait(rig.Context(t))
}

func near(got, want []float64, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance })
}

func chunkFrom(start []float64, steps int, radPerStep float64) object {
	var points []object
	for step := 1; step <= steps; step++ {
		positions := slices.Clone(start)
		positions[0] += radPerStep * float64(step)
		points = append(points, object{"t_s": float64(step) / 30, "positions_rad": positions})
	}
	return object{"space": "joint", "points": points}
}

func TestEachActionArrives(t *testing.T) {
	t.Parallel()
	session := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant}).Connect(client.Options{Embodiments: []string{"arm_01", "gripper_01"}})
	ctx := rig.Context(t)

	rig.Check(t, do(t, session, "move_to_pose", poseAt(0.3, 0.2, 0.5)))
	if state := latest(t, session, ""); !near(state.ToolPosition[:], []float64{0.3, 0.2, 0.5}, 0.005) {
		t.Errorf("the tool is at %v", state.ToolPosition)
	}

	target := slices.Clone(latest(t, session, "").Applied)
	target[0] -= 0.3
	rig.Check(t, do(t, session, "move_joints", object{"q_rad": target}))
	if state := latest(t, session, ""); !near(state.Applied, target, 1e-6) {
		t.Errorf("the joints are at %v, not %v", state.Applied, target)
	}

	rig.Check(t, do(t, session, "follow_trajectory", chunkFrom(target, 15, 0.01)))
	target[0] += 0.15
	if state := latest(t, session, ""); !near(state.Applied, target, 1e-6) {
		t.Errorf("the chunk ended at %v, not %v", state.Applied, target)
	}

	gripper := rig.Must(session.Channel(ctx, "gripper_state"))(t)
	rig.Check(t, do(t, session, "gripper_set", object{"opening": 0.25}))
	for opening := -1.0; math.Abs(opening-0.25) > 0.01; {
		var frame client.Frame
		rig.Check(t, gripper.Read(ctx, &frame))
		rig.Check(t, json.Unmarshal(frame.Payload, &struct{ Opening *float64 }{&opening}))
	}
}

func TestStopAndReplacementEndTheRunningMove(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	session, panel, ctx := instance.Connect(client.Options{}), instance.Panel("arm_01"), rig.Context(t)
	for _, next := range []client.Request{
		{Type: "move_to_pose", Params: poseAt(0.3, 0.2, 0.5)},
		{Type: "move_to_pose", Params: poseAt(0.3, 0.1, 0.4), Preempt: wire.PreemptBlend},
		{Type: "stop"},
	} {
		slow := poseAt(0.1, -0.4, 0.45)
		slow["max_velocity_mps"] = 0.02
		first := rig.Must(session.Submit(ctx, client.Request{Type: "move_to_pose", Params: slow}))(t)
		rig.Eventually(t, "progress", func() bool { return first.Status().Progress != nil && *first.Status().Progress > 0 })
		second := rig.Must(session.Submit(ctx, next))(t)
		rig.Check(t, second.Wait(ctx))
		if state := first.Status().State; state != wire.Preempted {
			t.Errorf("after %s the first move is %s", next.Type, state)
		}
	}
	rest := rig.AwaitRest(t, panel)
	rig.StaysAt(t, panel, panel.Written(), rest.Position)
}

func TestRefusalsSayWhyAndMoveNothing(t *testing.T) {
	t.Parallel()
	config := rig.Robot(t, "[arm.limits]", "[arm.limits]\nmax_action_rate_hz = 10000")
	instance := rig.Start(t, rig.Options{Config: config + rig.Tolerant})
	session, panel := instance.Connect(client.Options{}), instance.Panel("arm_01")
	rest, cursor := rig.AwaitRest(t, panel), panel.Written()
	here := latest(t, session, "").Applied
	tooFast := poseAt(0.3, 0.2, 0.5)
	tooFast["max_velocity_mps"] = 9
	backwards := chunkFrom(here, 3, 0.001)
	backwards["points"].([]object)[2]["t_s"] = 0.01
	crowded := chunkFrom(here, 2, 0)
	crowded["points"].([]object)[1]["t_s"] = 1.0/30 + 1e-9
	timed := object{"timed_from": "basis", "points": []object{{"t_s": 1e-6, "positions_rad": here}}}

	for _, c := range []struct {
		action string
		params object
		code   wire.Code
		says   string
	}{
		{"move_to_pose", poseAt(0.9, 0, 0.4), wire.CodeEnvelopeExceeded, "tool position in x"},
		{"move_to_pose", poseAt(0.74, 0.74, 1.2), wire.CodeParamsInvalid, "reach"},
		{"move_to_pose", tooFast, wire.CodeEnvelopeExceeded, "tool speed"},
		{"move_to_pose", object{"pose": wire.Pose{Frame: "world", Q: [4]float64{0, 0, 0, 1}}}, wire.CodeParamsInvalid, `in frame "base"`},
		{"move_to_pose", object{"pose": wire.Pose{Frame: "base"}}, wire.CodeParamsInvalid, "unit quaternion"},
		{"move_joints", object{"q_rad": here[:6]}, wire.CodeParamsInvalid, "has 7 joints"},
		{"move_joints", object{"q_rad": append([]float64{1e300}, here[1:]...)}, wire.CodeEnvelopeExceeded, "joint position"},
		{"follow_trajectory", backwards, wire.CodeParamsInvalid, "times must rise"},
		{"follow_trajectory", timed, wire.CodeParamsInvalid, "no basis"},
		{"follow_trajectory", crowded, wire.CodeParamsInvalid, "times must rise"},
		{"follow_trajectory", chunkFrom(here, 3, 0.5), wire.CodeEnvelopeExceeded, "above its limit"},
	} {
		err := do(t, session, c.action, c.params)
		if wire.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s %v: got %v, want %v with %q", c.action, c.params, err, c.code, c.says)
		}
	}
	if err := session.Do(rig.Context(t), "follow_trajectory", timed); wire.CodeOf(err) != wire.CodeStaleIntent {
		t.Errorf("an expired chunk gave %v", err)
	}
	crawl := poseAt(0.3, 0.2, 0.5)
	crawl["max_velocity_mps"] = 1e-300
	if err := do(t, session, "move_to_pose", crawl); err == nil || !strings.Contains(err.Error(), "would take") {
		t.Errorf("an endless move gave %v", err)
	}
	rig.StaysAt(t, panel, cursor, rest.Position)
}

func TestClampModeStopsAtTheBoxAndSaysSo(t *testing.T) {
	t.Parallel()
	config := rig.Robot(t, `"reject"`, `"clamp"`, "[0.75, 0.75, 1.25]", "[0.5, 0.75, 1.25]")
	session := rig.Start(t, rig.Options{Config: config + rig.Tolerant}).Connect(client.Options{})
	action := rig.Must(session.Submit(rig.Context(t), client.Request{Type: "move_to_pose", Params: poseAt(0.9, 0, 0.4)}))(t)
	rig.Check(t, action.Wait(rig.Context(t)))
	if x := latest(t, session, "").ToolPosition[0]; !action.Status().Clamped || x > 0.5 || x < 0.49 {
		t.Errorf("the tool is at x = %g with status %+v", x, action.Status())
	}
}

func TestAPushedArmFailsItsActionWithAnEnvelopeViolation(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
	session, panel, ctx := instance.Connect(client.Options{}), instance.Panel("arm_01"), rig.Context(t)
	target := slices.Clone(latest(t, session, "").Applied)
	target[0] += 2
	action := rig.Must(session.Submit(ctx, client.Request{Type: "move_joints", Params: object{"q_rad": target, "speed_scale": 1}, BasisNS: client.NoBasis}))(t)
	rig.AwaitCruise(t, panel)
	panel.Push(2, 1)

	var ended *client.ActionError
	if err := action.Wait(ctx); !errors.As(err, &ended) || ended.Status.State != wire.Failed || ended.Status.Reason != wire.ReasonEnvelope {
		t.Fatalf("the action ended with %v", err)
	}
	for event := (wire.Event{}); event.Event != wire.EventEnvelopeViolation; {
		select {
		case event = <-session.Events():
		case <-ctx.Done():
			t.Fatal("no envelope_violation event")
		}
	}
}

const secondArmAndCamera = `
[[arm]]
id = "left"
driver = "sim"
urdf = "builtin"
tip = "tool"

[[camera]]
id = "wrist"
driver = "sim"
width = 64
height = 48
`

func TestTwoArmsAndTwoCameras(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + secondArmAndCamera + rig.Tolerant})
	session, ctx := instance.Connect(client.Options{Embodiments: []string{"arm_01", "left"}}), rig.Context(t)
	left := rig.Must(session.Arm(ctx, "left"))(t)
	servo := rig.Must(left.Servo(ctx))(t)
	right := slices.Clone(latest(t, session, "arm_01").Applied)
	target := slices.Clone(latest(t, session, "left").Applied)
	target[0] += 0.1

	for state := (client.JointState{}); !near(state.Applied, target, 1e-6); {
		rig.Check(t, servo.Send(target))
		rig.Check(t, left.Read(ctx, &state))
	}
	if now := latest(t, session, "arm_01").Applied; !near(now, right, 0) {
		t.Errorf("the other arm moved from %v to %v", right, now)
	}

	var frame client.Frame
	rig.Check(t, rig.Must(session.Camera(ctx, "wrist"))(t).Read(ctx, &frame))
	if len(frame.Payload) != 64*48*3 {
		t.Errorf("the second camera's picture has %d bytes", len(frame.Payload))
	}
	rig.Check(t, rig.Must(session.Channel(ctx, "awp.tf"))(t).Read(ctx, &frame))
	for _, root := range []string{`"parent":"base"`, `"parent":"base.left"`} {
		if !strings.Contains(string(frame.Payload), root) {
			t.Errorf("awp.tf lacks %s: %s", root, frame.Payload)
		}
	}

	instance.Run("estop")
	for _, id := range []string{"arm_01", "left"} {
		rig.Eventually(t, id+" e-stopped", func() bool { return latest(t, session, id).EStopped })
	}
	instance.Run("estop", "--release")
	for _, id := range []string{"arm_01", "left"} {
		if latest(t, session, id).EStopped {
			t.Errorf("%s is still e-stopped", id)
		}
	}
}
