package executor

import (
	"errors"

	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// Start implements world.Robot.
func (e *Executor) Start(action *world.Action) {
	l := e.lanes[action.Embodiment]
	// The servo goes on with the old motion while a blend is planned, which must not be an ended stream.
	blend := action.Preempt == wire.PreemptBlend && !l.stream.isOpen()
	replaced := l.action
	l.forget()
	l.action, l.remark = action, ""
	switch plan := action.Verdict.Plan.(*actions.Plan); {
	case plan.Path != nil && (blend || e.atRest(l)):
		e.findPath(l, plan, blend)
	case plan.Path != nil: // braking first makes the path the one that was asked for
		e.machine.Started(e.Now(), action.Key)
		l.whenAtRest = func() { e.findPath(l, plan, false) }
		e.brake(l)
	case plan.Order.Kind == motion.Stop:
		e.SafeStop(l.ID)
		e.stopPartners(replaced, "")
		e.machine.Started(e.Now(), action.Key)
		e.machine.Ended(e.Now(), action.Key, world.Outcome{})
	default:
		l.remark = plan.Remark
		e.run(l, plan.Order)
	}
}

// Abort implements world.Robot.
func (e *Executor) Abort(action *world.Action) {
	l := e.lanes[action.Embodiment]
	l.aborted, l.abortedEpoch = action.Key, l.actionEpoch
	l.forget()
	l.braking = append(l.braking, action.Key)
	e.brake(l)
	e.stopPartners(action, "")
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
	l.stream.close()
}

func (l *lane) order(order *motion.Order) error {
	order.Group, order.Epoch = l.Index, l.epoch+1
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
		e.fail(l, wire.ReasonWorldError, "the gateway stood still for longer than the servo's lease before the motion began")
		return
	}
	if order.Kind == motion.Stream {
		order.Source = StreamSource(action.SessionID, action.Schema.CommandChannel)
	}
	if err := l.order(&order); err != nil {
		e.fail(l, wire.ReasonWorldError, err.Error())
		return
	}
	l.actionEpoch = order.Epoch
	if order.Kind == motion.Stream {
		l.stream.open(action, Stream{order.Epoch, order.Control})
	}
}

// fail ends the lane's action for a reason that the servo does not know.
func (e *Executor) fail(l *lane, reason wire.Reason, detail string) {
	action := l.action
	e.machine.Ended(e.Now(), action.Key, world.Outcome{Reason: reason, Progress: world.Progress{Detail: detail}})
	e.Abort(action)
}

func (e *Executor) findPath(l *lane, plan *actions.Plan, blend bool) {
	action, from := l.action, l.state().Applied[:len(l.Rest)]
	queued := e.offThread(l.arm, func() func() {
		order, outcome := plan.Path(from)
		return func() {
			switch {
			case l.action != action: // ended meanwhile
			case outcome.Reason != "":
				e.fail(l, outcome.Reason, outcome.Detail)
			default:
				l.remark, order.Blend = outcome.Detail, blend
				e.run(l, order)
			}
		}
	})
	if !queued {
		e.fail(l, wire.ReasonWorldError, "the planner is busy")
	}
}
