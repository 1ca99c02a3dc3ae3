package commands

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var everyBinding = append([]string{"shm"}, relayed...)

func TestReliableSetpointsTakeATickEach(t *testing.T) {
	each(t, everyBinding, func(t *testing.T, binding string) {
		instance := start(t)
		a := join(t, instance, binding, "servo_arm_reliable", wire.Reliable)
		arm := rig.Must(instance.Connect(client.Options{Observer: true}).Arm(rig.Context(t), ""))(t)
		var state client.JointState
		rig.Check(t, arm.Read(rig.Context(t), &state))
		seq := uint64(0)
		const burst = 200
		for _, control := range []string{"position", "velocity", "twist", "pose", "impedance"} {
			values := map[string][]float64{
				"position": a.rest, "velocity": make([]float64, 7), "twist": make([]float64, 6),
				"pose":      slices.Concat(state.ToolPosition[:], state.ToolOrientation[:]),
				"impedance": slices.Concat(a.rest, make([]float64, 7), slices.Repeat([]float64{50}, 7), slices.Repeat([]float64{2}, 7), make([]float64, 7)),
			}[control]
			a.begin("servo_reliable", control)
			now, cursor := a.now(), a.panel.Written()
			for range burst {
				seq++
				a.send(seq, now, values)
			}
			if got, ticks := a.through(seq), a.panel.Written()-cursor; got.FramesApplied != burst || ticks < burst-1 {
				t.Fatalf("%s: %+v in %d ticks", control, got, ticks)
			}
		}
	})
}

func TestAReliableStreamFailsRatherThanSkips(t *testing.T) {
	each(t, everyBinding, func(t *testing.T, binding string) {
		a := join(t, start(t, "[arm.limits]", "[arm.options]\nrate_hz = 200\n[arm.limits]"), binding, "servo_arm_reliable", wire.Reliable)
		seq, now := uint64(0), int64(0)
		send := func(values []float64) {
			seq++
			a.send(seq, now, values)
		}
		still, cursor := rig.AwaitRest(t, a.panel).Position, a.panel.Written()
		for _, fault := range []struct {
			reason wire.Reason
			detail string
			commit func()
		}{
			{wire.ReasonWorldError, "seq", func() { seq++ }},
			{wire.ReasonWorldError, "seq", func() { send(a.rest); seq++ }},
			{wire.ReasonWorldError, "seq", func() { send(a.rest); seq-- }},
			{wire.ReasonWorldError, "not finite", func() { send(a.turned(0, math.NaN())) }},
			{wire.ReasonEnvelope, "joint position", func() { send(a.turned(0, 50)) }},
			{wire.ReasonWorldError, "from its turn", func() { seq++; a.send(seq, now+60e9, a.rest) }},
			{wire.ReasonWorldError, "queue of setpoints is full", func() {
				for range 4000 {
					send(a.rest)
				}
			}},
		} {
			a.beginWith("servo_reliable", fmt.Sprintf(`{"first_seq":%d}`, seq+1))
			now = a.now()
			fault.commit()
			for range 20 { // queued behind the fault, and still there when the next action begins
				send(a.turned(0, 0.5))
			}
			status := a.await("the failure", func(s wire.ActionStatus) bool { return s.State == wire.Failed })
			if status.Reason != fault.reason || !strings.Contains(status.Detail, fault.detail) {
				t.Errorf("failed with %s: %s; want %s: %s", status.Reason, status.Detail, fault.reason, fault.detail)
			}
		}
		rig.StaysAt(t, a.panel, cursor, still)
	})
}

func TestNothingQueuedSurvivesAStop(t *testing.T) {
	each(t, []string{"shm", "inline"}, func(t *testing.T, binding string) {
		a := join(t, start(t, "[arm.limits]", "[arm.options]\nrate_hz = 200\n[arm.limits]"), binding, "servo_arm_reliable", wire.Reliable)
		still, cursor := rig.AwaitRest(t, a.panel).Position, a.panel.Written()
		a.begin("servo_reliable", "position")
		now := a.now()
		for seq := range uint64(900) {
			a.send(seq+1, now, a.turned(0, float64(seq/800)))
		}
		rig.Check(t, a.Call(wire.MethodCancel, wire.ActionRef{ActionID: a.action}, nil))
		a.await("the stop", func(s wire.ActionStatus) bool { return s.State == wire.Cancelled })
		a.beginWith("servo_reliable", `{"first_seq":901}`)
		a.send(900, now, a.turned(0, 1)) // as if it had been under way
		a.send(901, a.now(), a.rest)
		if got := a.through(901); got.FramesApplied != 1 {
			t.Errorf("the next action counts %+v", got)
		}
		rig.StaysAt(t, a.panel, cursor, still)
	})
}

func TestGoClientStreamsReliably(t *testing.T) {
	each(t, everyBinding, func(t *testing.T, binding string) {
		ctx := rig.Context(t)
		arm := rig.Must(start(t).Connect(client.Options{Binding: binding}).Arm(ctx, ""))(t)
		var state client.JointState
		for range 2 { // the second continues the channel's seq
			rig.Check(t, arm.Read(ctx, &state))
			servo, target := rig.Must(arm.ServoWith(ctx, client.ServoOptions{Reliable: true}))(t), slices.Clone(state.Position)
			for range 200 {
				target[0] += 0.0005
				rig.Check(t, servo.Send(target))
			}
			for state.SetpointSeq != servo.Seq() {
				rig.Check(t, arm.Read(ctx, &state))
			}
			rig.Check(t, servo.Cancel(ctx))
			if got := servo.Status().Stream; got == nil || got.FramesApplied != 200 {
				t.Fatalf("%+v of 200", got)
			}
		}
	})
}
