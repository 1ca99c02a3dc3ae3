package executor

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// Drain gives the machine all that one arm's servo has reported.
func (e *Executor) Drain(index int) {
	a := e.arms[index]
	a.servo.Drain(func(report motion.Report) {
		switch report.Event {
		case motion.EStopEngaged, motion.EStopReleased, motion.ReleaseRefused:
			e.estopReport(a, &report)
		default:
			e.motionReport(a.lanes[report.Group], &report)
		}
	})
}

func (e *Executor) motionReport(l *lane, report *motion.Report) {
	if report.Event == motion.Ended && report.Epoch == l.abortedEpoch {
		e.machine.Progressed(e.Now(), l.aborted, l.progress(report))
	}
	if report.Event == motion.Ended && report.Cause == motion.MeasuredBreach {
		l.endingWhy = l.explain(report)
		e.machine.EnvelopeViolated(e.Now(), l.ID, l.endingWhy)
		l.endingWhy = ""
	}
	if report.Epoch != l.epoch {
		return
	}
	if action := l.action; action != nil && report.Epoch == l.actionEpoch {
		switch report.Event {
		case motion.Started:
			// Whatever was braking has been taken over.
			e.releaseBraking(l)
			e.machine.Started(e.Now(), action.Key)
		case motion.Progress:
			e.machine.Progressed(e.Now(), action.Key, l.progress(report))
		case motion.Ended:
			e.ended(l, action, report)
		}
	}
	if report.Event == motion.Ended && l.homed != nil {
		var err error
		if report.Cause != motion.Completed {
			err = errors.New(l.explain(report))
		}
		l.endHoming(err)
	}
	// The machine may have started another action meanwhile.
	if report.Epoch == l.epoch && (report.Event == motion.AtRest || report.Event == motion.Ended && report.Cause == motion.Completed) {
		e.cameToRest(l)
	}
}

var reasons = map[motion.Cause]wire.Reason{
	motion.Watchdog:       wire.ReasonWatchdog,
	motion.EStop:          wire.ReasonEStop,
	motion.Expired:        wire.ReasonStaleIntent,
	motion.OutOfEnvelope:  wire.ReasonEnvelope,
	motion.MeasuredBreach: wire.ReasonEnvelope,
}

func (e *Executor) ended(l *lane, action *world.Action, report *motion.Report) {
	l.forget()
	outcome := world.Outcome{Progress: l.progress(report)}
	switch report.Cause {
	case motion.Completed:
		l.resting, outcome.Detail = true, joinDetails(outcome.Detail, l.remark)
	case motion.LeaseExpired:
		e.machine.Fault(e.Now(), report.Cause.String(), l.ID)
		return
	default:
		outcome.Reason, outcome.Detail = cmp.Or(reasons[report.Cause], wire.ReasonWorldError), l.explain(report)
		l.braking = append(l.braking, action.Key)
		if report.Cause == motion.Watchdog && e.StreamStarved != nil {
			e.StreamStarved(l.ID, outcome.Detail)
		}
	}
	e.machine.Ended(e.Now(), action.Key, outcome)
	if outcome.Reason != "" && outcome.Reason != wire.ReasonEStop { // that one stops all by itself
		e.stopPartners(action, outcome.Detail)
	}
}

func (e *Executor) cameToRest(l *lane) {
	l.resting = true
	plan := l.whenAtRest
	l.whenAtRest = nil
	if plan != nil {
		plan()
	}
	e.releaseBraking(l)
}

func (e *Executor) releaseBraking(l *lane) {
	braking := l.braking
	l.braking = nil
	for _, key := range braking {
		e.machine.AtRest(e.Now(), key)
	}
}

func (l *lane) progress(report *motion.Report) world.Progress {
	progress := world.Progress{
		Fraction: report.Fraction,
		Clamped:  report.Clamped > 0,
		Stream:   wire.StreamStats{FramesApplied: report.Applied, LastSeq: report.LastSeq, ClampedCount: report.Clamped},
	}
	if report.Refused > 0 {
		progress.Detail = fmt.Sprintf("%d setpoints were refused", report.Refused)
	}
	if report.Envelope != motion.NoEnvelope {
		progress.Detail = joinDetails(progress.Detail, l.Describe(report.Violation()))
	}
	return progress
}

// explain says to a user why an epoch ended or the e-stop engaged.
func (l *lane) explain(report *motion.Report) string {
	detail := l.progress(report).Detail
	if report.Cause == motion.DriverFault || report.Cause == motion.ServoLost {
		detail = l.arm.servo.Fault()
	}
	if report.Cause == motion.Watchdog {
		return l.explainStarvation(report)
	}
	if report.Cause == motion.FellShort {
		detail += "; see that nothing is in the way, or raise the joint's tolerance"
	}
	return joinDetails(report.Cause.String(), detail)
}

// explainStarvation tells a policy that sent nothing from one whose setpoints were refused, which feed no watchdog.
func (l *lane) explainStarvation(report *motion.Report) string {
	setting := fmt.Sprintf("command_watchdog_ms under [safety] is %d", l.Watchdog.Milliseconds())
	if report.Refused > 0 {
		return l.progress(report).Detail + ", and none was accepted in time (" + setting + "); keep sending valid setpoints inside the limits"
	}
	return "setpoints stopped coming (" + setting + "); warm a model up before its stream, and for a slower policy raise that time or send chunks"
}

func joinDetails(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + ": " + second
}
