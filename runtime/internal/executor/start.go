package executor

import (
	"errors"
	"fmt"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// notableMissRad is well above the tolerance of inverse kinematics.
const notableMissRad = 0.01

var errLapsed = errors.New("the gateway stood still for longer than the servo's lease before the motion began")

// Start implements world.Robot.
func (e *Executor) Start(action *world.Action) {
	l := e.lanes[action.Embodiment]
	// The servo goes on with the old motion while a blend is planned, which must not be an ended stream.
	blend := action.Preempt == wire.PreemptBlend && !l.arm.stream.isOpen()
	l.forget()
	l.action, l.remark = action, ""
	switch plan := action.Verdict.Plan.(type) {
	case *poseGoal:
		e.startPose(l, action, plan, blend)
	case *motion.Order:
		if plan.Kind != motion.Stop {
			e.run(l, *plan)
			return
		}
		e.SafeStop(l.embodiment)
		e.machine.Started(e.Now(), action.Key)
		e.machine.Ended(e.Now(), action.Key, world.Outcome{})
	}
}

// Abort implements world.Robot.
func (e *Executor) Abort(action *world.Action) {
	l := e.lanes[action.Embodiment]
	l.aborted, l.abortedEpoch = action.Key, l.actionEpoch
	l.forget()
	l.braking = append(l.braking, action.Key)
	e.brake(l)
}

// SafeStop implements world.Robot.
func (e *Executor) SafeStop(embodiment string) {
	l := e.lanes[embodiment]
	l.forget()
	e.brake(l)
}

// Forget drops every action without a report, once a simulation has been put into another state.
func (e *Executor) Forget() {
	for _, l := range e.lanes {
		l.forget()
		l.braking, l.resting = nil, false
	}
}

// forget detaches the lane from its action, so that neither a late plan nor a setpoint serves it.
func (l *lane) forget() {
	l.action, l.actionEpoch, l.whenAtRest = nil, 0, nil
	l.endHoming(errHomingInterrupted)
	if l.group == motion.ArmGroup {
		l.arm.stream.close()
	}
}

func (l *lane) order(order *motion.Order) error {
	order.Group, order.Epoch = l.group, l.epoch+1
	err := l.arm.servo.Order(order)
	if err == nil {
		l.epoch, l.stopOwed, l.resting = order.Epoch, false, false
	}
	return err
}

func (e *Executor) brake(l *lane) {
	err := l.order(&motion.Order{Kind: motion.Stop})
	l.stopOwed = errors.Is(err, servo.ErrBusy)
	if l.stopOwed {
		l.arm.servo.Renew(0)
	} else if err != nil {
		e.cameToRest(l) // no servo, so nothing is commanding motion
	}
}

// run gives the servo the order of the lane's action.
func (e *Executor) run(l *lane, order motion.Order) {
	action := l.action
	// The servo could not end what was still queued or being planned when the lease ran out. An approval is news.
	if lapsedNS := e.lastLapseNS(); lapsedNS != 0 && action.ReceivedNS < lapsedNS && !action.Schema.RequiresApproval {
		e.fail(l, wire.ReasonWorldError, errLapsed)
		return
	}
	if order.Kind == motion.Stream {
		order.Source = StreamSource(action.SessionID, action.Schema.CommandChannel)
	}
	if err := l.order(&order); err != nil {
		e.fail(l, wire.ReasonWorldError, err)
		return
	}
	l.actionEpoch = order.Epoch
	if order.Kind == motion.Stream {
		l.arm.stream.open(action, order.Epoch)
	}
}

// fail ends the lane's action for a reason that the servo does not know.
func (e *Executor) fail(l *lane, reason wire.Reason, err error) {
	action := l.action
	e.machine.Ended(e.Now(), action.Key, world.Outcome{Reason: reason, Progress: world.Progress{Detail: err.Error()}})
	e.Abort(action)
}

// startPose plans from where the arm will be. To replace a motion it first brakes,
// so that the path is the straight line that was asked for.
func (e *Executor) startPose(l *lane, action *world.Action, goal *poseGoal, blend bool) {
	if blend || e.atRest(l) {
		e.planPose(l, action, goal, blend)
		return
	}
	e.machine.Started(e.Now(), action.Key)
	l.whenAtRest = func() { e.planPose(l, action, goal, false) }
	e.brake(l)
}

func (e *Executor) planPose(l *lane, action *world.Action, goal *poseGoal, blend bool) {
	from := l.arm.commanded()
	queued := e.offThread(l.arm, func() func() {
		plan, err := l.arm.planner.MoveToPose(from, goal.pose, goal.maxToolSpeed)
		return func() {
			switch {
			case l.action != action: // ended meanwhile
			case err == nil && plan.Times[len(plan.Times)-1] > maxChunkS:
				e.fail(l, wire.ReasonDeadlineExceeded, fmt.Errorf("at this speed the move would take %.3g s", plan.Times[len(plan.Times)-1]))
			case err == nil:
				if plan.OrientationMiss > notableMissRad {
					l.remark = fmt.Sprintf("the arm has too few joints for this orientation, and ends %.3f rad from it", plan.OrientationMiss)
				}
				e.run(l, motion.Order{Kind: motion.Follow, Times: plan.Times, Positions: plan.Positions, MaxToolSpeed: goal.maxToolSpeed, Blend: blend})
			case refusalCode(err) == wire.CodeEnvelopeExceeded:
				e.fail(l, wire.ReasonEnvelope, err)
			default:
				e.fail(l, wire.ReasonWorldError, err)
			}
		}
	})
	if !queued {
		e.fail(l, wire.ReasonWorldError, errors.New("the planner is busy"))
	}
}
