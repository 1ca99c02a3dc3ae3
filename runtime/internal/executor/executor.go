// Package executor turns the protocol's actions into servo orders, and the servos'
// reports into action outcomes. Unless a method says otherwise, it runs on the control thread.
package executor

import (
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// Machine is the part of the protocol's state machine that hears from the robot.
type Machine interface {
	Checked(nowNS int64, key world.ActionKey, verdict world.Verdict)
	Started(nowNS int64, key world.ActionKey)
	Progressed(nowNS int64, key world.ActionKey, progress world.Progress)
	Ended(nowNS int64, key world.ActionKey, outcome world.Outcome)
	AtRest(nowNS int64, key world.ActionKey)
	EStopEngaged(nowNS int64, source, reason string, embodiments ...string)
	EStopReleased(nowNS int64, embodiments ...string)
	ReleaseRefused(nowNS int64, why string)
	Fault(nowNS int64, detail string, embodiments ...string)
	EnvelopeViolated(nowNS int64, embodiment, detail string)
}

// Options are what an Executor needs of the gateway.
type Options struct {
	Now func() int64
	Dir statedir.Dir
	// Post runs work on the control thread.
	Post func(work func()) bool
	// Lockstep lets no result depend on timing: planning is done on the spot, and there is no lease.
	Lockstep bool
	// ServoTime turns the world clock into the servos'.
	ServoTime func(worldNS int64) int64
	// WorldNow reads the world clock.
	WorldNow func() int64
	// FirstEpoch is at least every epoch that the servos have seen.
	FirstEpoch uint64
	// EStopChanged hears of each change of the robot's e-stop.
	EStopChanged func(engaged bool, reason string)
	// StreamStarved, if set, hears of each stream that the command watchdog ends.
	StreamStarved func(embodiment, why string)
}

// Executor implements world.Robot.
type Executor struct {
	Options
	machine Machine
	arms    []*arm
	lanes   map[string]*lane // by embodiment
	estop   estopState
	// leaseNS is the deadline last granted, and lapsedNS the last one that passed before its renewal.
	leaseNS, lapsedNS int64
	// togetherWhy is set while stopPartners runs.
	togetherWhy string
}

// arm is one servo.
type arm struct {
	*catalog.Arm
	servo servo.Handle
	plans chan func() // for a goroutine of its own, so that one arm's agent cannot starve another's
	lanes []*lane     // by group
}

// lane is one embodiment's motion.
type lane struct {
	*catalog.Group
	arm    *arm
	stream streamGate
	// epoch is of the last order. Reports of earlier epochs concern nobody.
	epoch uint64
	// action is the one that runs, and actionEpoch its order's, or 0 while it is being planned.
	action      *world.Action
	actionEpoch uint64
	// aborted is the action that the machine last ended, and abortedEpoch its order's, whose last report has its final counts.
	aborted      world.ActionKey
	abortedEpoch uint64
	// endingWhy is set while the machine hears of a breach, since it then aborts the action.
	endingWhy string
	// remark is told with the action's completion.
	remark string
	// resting is set from the report that epoch is at rest until the next order.
	resting bool
	// braking are the actions that await rest, and whenAtRest is a plan that does.
	braking    []world.ActionKey
	whenAtRest func()
	// homed hears how a move for Home ended.
	homed func(error)
	// stopOwed is set while a stop could not be queued. The lease is withheld meanwhile.
	stopOwed bool
}

// maxPlansWaiting bounds the planner's queue. Past it a submission is refused as busy.
const maxPlansWaiting = 32

// New makes an executor with a servo for each arm of the catalog. Attach comes next.
func New(robot *catalog.Catalog, servos []servo.Handle, options Options) *Executor {
	e := &Executor{Options: options, lanes: map[string]*lane{}}
	for i, described := range robot.Arms {
		a := &arm{Arm: described, servo: servos[i], plans: make(chan func(), maxPlansWaiting)}
		e.arms = append(e.arms, a)
		go func() {
			for plan := range a.plans {
				plan()
			}
		}()
	}
	for _, g := range robot.Groups {
		a := e.arms[g.Arm.Index]
		e.lanes[g.ID] = &lane{Group: g, arm: a, epoch: options.FirstEpoch, resting: true}
		a.lanes = append(a.lanes, e.lanes[g.ID])
	}
	return e
}

// Attach names the machine that hears the outcomes.
func (e *Executor) Attach(machine Machine) { e.machine = machine }

// Close ends the planners, after the control thread has stopped.
func (e *Executor) Close() {
	for _, a := range e.arms {
		close(a.plans)
	}
}

// Renew extends each servo's lease, unless a stop is owed to it.
func (e *Executor) Renew(deadlineNS int64) {
	e.lapsedNS, e.leaseNS = e.lastLapseNS(), deadlineNS
	for _, a := range e.arms {
		armDeadlineNS := deadlineNS
		for _, l := range a.lanes {
			if l.stopOwed {
				if e.brake(l); l.stopOwed {
					armDeadlineNS = 0
				}
			}
		}
		a.servo.Renew(armDeadlineNS)
	}
}

// lastLapseNS is when the lease last ran out, or 0.
func (e *Executor) lastLapseNS() int64 {
	if !e.Lockstep && e.Now() >= e.leaseNS {
		return e.leaseNS
	}
	return e.lapsedNS
}

// offThread runs work on the arm's planner, and what it returns on the control thread.
func (e *Executor) offThread(a *arm, work func() (then func())) (queued bool) {
	if e.Lockstep {
		work()()
		return true
	}
	select {
	case a.plans <- func() { e.Post(work()) }:
		return true
	default:
		return false
	}
}

// atRest says whether a path can start at once. Lockstep asks the servo, whose state is
// exact there and is all that a snapshot holds.
func (e *Executor) atRest(l *lane) bool {
	if e.Lockstep {
		return l.state().Status&packed.Moving == 0
	}
	return l.resting
}

// state puts a group without a reading at its rest pose.
func (l *lane) state() *packed.State {
	state := new(packed.State)
	if _, ok := l.arm.servo.State(l.Index, state); !ok {
		copy(state.Position[:], l.Rest)
		copy(state.Applied[:], l.Rest)
		if l.MovesTool {
			state.ToolPosition, _ = l.Checker.Tool.ToolPose(l.Rest)
		}
	}
	return state
}

// plan is that of the running action, or nil.
func (l *lane) plan() *actions.Plan {
	if l.action == nil {
		return nil
	}
	return l.action.Verdict.Plan.(*actions.Plan)
}
