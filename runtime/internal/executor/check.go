package executor

import (
	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// Check implements world.Robot.
func (e *Executor) Check(action *world.Action) (verdict world.Verdict, deferred bool) {
	l := e.lanes[action.Embodiment]
	verdict = e.judge(l, action)
	plan, _ := verdict.Plan.(*actions.Plan)
	if plan == nil || plan.Verify == nil {
		return verdict, false
	}
	from, key := l.state().Applied[:len(l.Rest)], action.Key
	if e.Lockstep {
		return plan.Verify(from), false
	}
	queued := e.offThread(l.arm, func() func() {
		later := plan.Verify(from)
		return func() { e.machine.Checked(e.Now(), key, later) }
	})
	if !queued {
		return world.Verdict{Refusal: wire.Errorf(wire.CodeBusy, "%d submissions are waiting for the planner", maxPlansWaiting)}, false
	}
	return world.Verdict{}, true
}

// judge is the quick part of a check. The machine admits only the types that a lane is offered.
func (e *Executor) judge(l *lane, action *world.Action) world.Verdict {
	checker, state := l.Checker, l.state()
	checker.Excuse(state)
	var device []float64
	for i := 0; l.Scene != nil && i < len(l.arm.lanes); i++ {
		device = append(device, l.arm.lanes[i].state().Applied[:len(l.arm.lanes[i].Rest)]...)
	}
	return l.Actions[action.Schema.Type].Check(&actions.Request{
		Action: new(*action), Body: &l.Body, State: state, Checker: &checker, Device: device, Running: l.plan(),
		WorldNow: e.WorldNow, ServoTime: e.ServoTime,
	})
}
