package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// onReport applies a report from the robot, unless its action has ended meanwhile.
func (m *Machine) onReport(now int64, key ActionKey, apply func(*action)) {
	m.input(now, func() {
		if a := m.live[key]; a != nil && a.started {
			apply(a)
		}
	})
}

// Started reports that the robot has begun an action. A streaming one takes setpoints from now on.
func (m *Machine) Started(now int64, key ActionKey) { m.onReport(now, key, m.confirm) }

// Progressed passes progress on to the agent: at once in streaming, once per advance in lockstep.
func (m *Machine) Progressed(now int64, key ActionKey, progress Progress) {
	m.onReport(now, key, func(a *action) {
		m.confirm(a)
		a.setProgress(progress)
		if !m.lockstep && !a.aborting() {
			m.reportProgress(a)
		}
	})
}

func (a *action) setProgress(progress Progress) {
	if !(progress.Fraction >= a.progress.Fraction) { // a NaN too
		progress.Fraction = a.progress.Fraction
	}
	progress.Fraction = min(progress.Fraction, 1)
	if progress.Detail == "" && a.aborting() {
		progress.Detail = a.progress.Detail
	}
	a.progress = progress
}

// Ended reports that the robot has ended an action. For one that the machine aborted,
// it only gives the final progress, and may be left out.
func (m *Machine) Ended(now int64, key ActionKey, outcome Outcome) {
	m.onReport(now, key, func(a *action) {
		a.setProgress(outcome.Progress)
		switch reason := outcome.Reason; {
		case reason == wire.ReasonEStop:
			m.terminate(a.session, a.lane.body, reason, reason, outcome.Detail)
		case a.aborting():
		case reason == "":
			m.confirm(a)
			m.report(a, wire.ActionStatus{State: wire.Completed, Progress: new(1.0)})
		case reason == wire.ReasonStaleIntent && a.status.State == wire.Accepted:
			m.reject(a, reason, "")
		default:
			m.awaitRest(a)
			m.failAtRest(a, reason)
		}
	})
}

// failAtRest dooms a braking action. What waited behind it was planned on its success, and goes too.
func (m *Machine) failAtRest(a *action, reason wire.Reason) {
	a.failure = wire.ReasonWorldError
	if slices.Contains([]wire.Reason{wire.ReasonWatchdog, wire.ReasonEnvelope, wire.ReasonDeadlineExceeded}, reason) {
		a.failure = reason
	}
	for _, later := range a.lane.waiting() {
		m.withdraw(later, wire.ReasonSafeState, "the action before it failed")
	}
}

// AtRest reports that braking, after Abort or a failure, is over.
func (m *Machine) AtRest(now int64, key ActionKey) {
	m.onReport(now, key, func(a *action) {
		if a.aborting() {
			m.finishAbort(a)
		}
	})
}
