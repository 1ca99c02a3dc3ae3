package executor

import (
	"cmp"
	"slices"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// estopState is the robot's e-stop, which is engaged while any servo's is.
type estopState struct {
	engaged bool
	// releasing holds the arms whose answer to a release is awaited.
	releasing []*arm
}

// EngageEStop implements world.Robot.
func (e *Executor) EngageEStop(reason string) {
	e.estop.releasing = nil
	for _, a := range e.arms {
		for _, l := range a.lanes {
			l.forget()
		}
		// A servo that takes no order still listens on its socket, and one that is down restarts engaged.
		if a.servo.Order(&motion.Order{Kind: motion.EngageEStop}) != nil {
			if request, err := estop.Send(e.Dir.EStopSocket(a.Index)); err == nil {
				request.Close()
			}
		}
	}
	if !e.estop.engaged {
		e.estop.engaged = true
		e.EStopChanged(true, reason)
	}
}

// ReleaseEStop implements world.Robot. Either every arm is released or none is.
func (e *Executor) ReleaseEStop() {
	e.estop.releasing = slices.Clone(e.arms)
	for _, a := range e.arms {
		if err := a.servo.Order(&motion.Order{Kind: motion.ReleaseEStop}); err != nil {
			e.refuseRelease(a.Device.ID + ": " + err.Error())
			return
		}
	}
	if e.Lockstep { // a lockstep servo has answered already, and no advance may come
		for i := range e.arms {
			e.Drain(i)
		}
	}
}

func (e *Executor) refuseRelease(why string) {
	e.EngageEStop(why)
	e.machine.ReleaseRefused(e.Now(), why)
}

func (e *Executor) estopReport(a *arm, report *motion.Report) {
	awaited := slices.Index(e.estop.releasing, a)
	switch report.Event {
	case motion.EStopEngaged:
		// While a release is awaited, this may only be the echo of an earlier order.
		// If it is news, the servo refuses the release.
		if e.estop.engaged && (awaited >= 0 || e.estop.releasing == nil) {
			return
		}
		reason := a.lanes[0].explain(report)
		if report.Cause == motion.EStop { // the servo cannot tell who it was
			reason = "by a program on the robot's computer, or since start-up"
		}
		if e.estop.engaged {
			e.refuseRelease(reason)
			return
		}
		e.EngageEStop(reason)
		e.machine.EStopEngaged(e.Now(), a.Device.ID, reason)
	case motion.ReleaseRefused:
		if awaited >= 0 {
			e.refuseRelease(a.Device.ID + ": " + cmp.Or(a.servo.Fault(), "the e-stop was engaged again"))
		}
	case motion.EStopReleased:
		if awaited < 0 {
			return
		}
		if e.estop.releasing = slices.Delete(e.estop.releasing, awaited, awaited+1); len(e.estop.releasing) == 0 {
			e.estop = estopState{}
			e.EStopChanged(false, "")
			e.machine.EStopReleased(e.Now())
		}
	}
}
