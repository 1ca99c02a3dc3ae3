// Package executor turns the protocol's actions into servo orders, and the servos'
// reports into action outcomes. Unless a method says otherwise, it runs on the control thread.
package executor

import (
	"fmt"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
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
	// Post runs work on the control thread. If it is nil, as in lockstep, where no
	// result may depend on timing, planning is done on the spot.
	Post func(work func()) bool
	// ServoTime turns the world clock into the servos'.
	ServoTime func(worldNS int64) int64
	// WorldNow reads the world clock.
	WorldNow func() int64
	// FirstEpoch is at least every epoch that the servos have seen.
	FirstEpoch uint64
	// EStopChanged hears of each change of the robot's e-stop.
	EStopChanged func(engaged bool, reason string)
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
}

// arm is one servo.
type arm struct {
	*catalog.Arm
	index   int
	servo   servo.Handle
	planner *planner.Planner
	plans   chan func() // for a goroutine of its own, so that one arm's agent cannot starve another's
	checker motion.Checker
	lanes   [motion.Groups]*lane // nil for a gripper that it lacks
	stream  streamGate
}

// lane is one embodiment's motion.
type lane struct {
	arm        *arm
	group      motion.Group
	embodiment string
	// epoch is of the last order. Reports of earlier epochs concern nobody.
	epoch uint64
	// action is the one that runs, and actionEpoch its order's, or 0 while it is being planned.
	action      *world.Action
	actionEpoch uint64
	// aborted is the action that the machine last ended, and abortedEpoch its order's, whose last report has its final counts.
	aborted      world.ActionKey
	abortedEpoch uint64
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
func New(robot *catalog.Catalog, servos []servo.Handle, options Options) (*Executor, error) {
	e := &Executor{Options: options, lanes: map[string]*lane{}}
	for i, described := range robot.Arms {
		paths, err := planner.New(described.Device, described.Limits)
		if err != nil {
			return nil, fmt.Errorf("arm %s: %w", described.Device.ID, err)
		}
		a := &arm{
			Arm: described, index: i, servo: servos[i], planner: paths, plans: make(chan func(), maxPlansWaiting),
			checker: motion.Checker{Limits: described.Limits, Tool: described.Chain},
		}
		for group, embodiment := range []string{described.Device.ID, described.GripperID} {
			if embodiment != "" {
				a.lanes[group] = &lane{arm: a, group: motion.Group(group), embodiment: embodiment, epoch: options.FirstEpoch, resting: true}
				e.lanes[embodiment] = a.lanes[group]
			}
		}
		e.arms = append(e.arms, a)
	}
	for _, a := range e.arms {
		go func() {
			for plan := range a.plans {
				plan()
			}
		}()
	}
	return e, nil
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
			if l != nil && l.stopOwed {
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
	if e.Post != nil && e.Now() >= e.leaseNS {
		return e.leaseNS
	}
	return e.lapsedNS
}

// offThread runs work on the arm's planner, and what it returns on the control thread.
func (e *Executor) offThread(a *arm, work func() (then func())) (queued bool) {
	if e.Post == nil {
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
	if e.Post != nil {
		return l.resting
	}
	var state packed.State
	l.arm.servo.State(l.group, &state)
	return state.Status&packed.Moving == 0
}

// checker judges requests from where the lane's joints stand.
func (l *lane) checker() *motion.Checker {
	checker := l.arm.checker
	var state packed.State
	if _, ok := l.arm.servo.State(l.group, &state); ok {
		checker.Excuse(l.group, &state)
	}
	return &checker
}

// commanded is where the arm was last told to be.
func (a *arm) commanded() []float64 {
	var state packed.State
	if _, ok := a.servo.State(motion.ArmGroup, &state); !ok {
		return a.Device.Rest[:a.Limits.ArmJoints]
	}
	return state.Applied[:a.Limits.ArmJoints]
}
