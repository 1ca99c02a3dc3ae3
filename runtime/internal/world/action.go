package world

import (
	"crypto/sha256"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// record is what a session remembers of an action, until a reconnect window after its end.
type record struct {
	// status is the last one reported. Its State is empty until the submission is answered.
	status      wire.ActionStatus
	fingerprint [sha256.Size]byte
	receivedNS  int64   // on the session clock
	endedNS     int64   // monotonic
	action      *action // nil once terminal
}

// action is a submission that has not ended. It is in exactly one place of its lane.
type action struct {
	Action
	*record
	session *session
	lane    *lane

	submitters []request // who awaits the admission
	// checking is true while the gateway owes a verdict, and checked once it has given one
	// that is fresh enough to start on.
	checking, checked bool
	checkByNS         int64

	approvalID   string
	approveByNS  int64 // world clock
	deadlineNS   int64 // world clock
	validUntilNS int64 // world clock

	// started is true once the gateway has been told to start it. It may have moved the robot
	// from then on, so it ends through executing even if the robot has not confirmed the start.
	started  bool
	progress Progress
	// While it brakes, failure or cancellation says how it will end. Cancellation wins.
	failure, cancellation wire.Reason
	restByNS              int64
}

func (a *action) aborting() bool { return a.failure != "" || a.cancellation != "" }

func (a *action) replaces() bool {
	return a.Preempt == wire.PreemptReplace || a.Preempt == wire.PreemptBlend
}

// stamp makes status the action's latest, and returns its notification.
func (m *Machine) stamp(a *action, status wire.ActionStatus) []byte {
	s := a.session
	status.ActionID, status.StatusSeq = a.ID, s.seq+1
	status.MonoTimeNS, status.Tick = m.sessionClock(s), m.tick()
	status.Clamped = a.Verdict.Clamped || a.progress.Clamped
	if status.Detail == "" {
		status.Detail = a.progress.Detail
	}
	if a.started && a.Schema.Duration == wire.DurationStreaming {
		status.Stream = new(a.progress.Stream)
	}
	a.status = status
	m.noteStatus(a)
	if status.State.Terminal() {
		m.unlink(a)
		a.endedNS = m.now
		s.ended = append(s.ended, a.record)
	}
	return notification(wire.MethodActionStatus, plainStatus(status))
}

// plainStatus skips the search for vendor fields, of which the machine sets none.
type plainStatus wire.ActionStatus

func (m *Machine) report(a *action, status wire.ActionStatus) {
	m.announce(a.session, m.stamp(a, status))
}

func (m *Machine) reportProgress(a *action) {
	status := wire.ActionStatus{State: wire.Executing}
	if a.Schema.Duration != wire.DurationStreaming {
		status.Progress = new(a.progress.Fraction)
	}
	m.report(a, status)
}

// confirm reports a started action as executing, if that is news.
func (m *Machine) confirm(a *action) {
	if a.status.State != wire.Accepted {
		return
	}
	if s := a.session; s.safeState {
		s.safeState = false
		for _, b := range s.bodies {
			m.event(s, wire.EventSafeStateExited, map[string]any{"embodiment": b.ID})
		}
	}
	m.reportProgress(a)
}

func (m *Machine) unlink(a *action) {
	a.lane.remove(a)
	a.session.open = without(a.session.open, a)
	a.action = nil
	delete(m.live, a.Key)
}

// discard forgets a submission that was never admitted.
func (m *Machine) discard(a *action) {
	m.unlink(a)
	delete(a.session.records, a.ID)
}

// withdraw cancels an action that has not started.
func (m *Machine) withdraw(a *action, reason wire.Reason, detail string) {
	m.admitInPassing(a)
	m.report(a, wire.ActionStatus{State: wire.Cancelled, Reason: reason, Detail: detail})
}

// reject ends an admitted action that has not started and may not.
func (m *Machine) reject(a *action, reason wire.Reason, detail string) {
	m.report(a, wire.ActionStatus{State: wire.Rejected, Reason: reason, Detail: detail})
}

// interrupt ends a started action short of its goal.
func (m *Machine) interrupt(a *action, state wire.ActionState, reason wire.Reason, detail string) {
	m.confirm(a)
	m.report(a, wire.ActionStatus{State: state, Reason: reason, Detail: detail, AbortedAtProgress: new(a.progress.Fraction)})
}

// brake begins the safe abort of a started action, before anyone is told.
func (m *Machine) brake(a *action) {
	if !a.aborting() {
		m.gateway.Abort(&a.Action)
		m.awaitRest(a)
	}
}

func (m *Machine) awaitRest(a *action) {
	limit := defaultMaxAbortNS
	if a.Schema.MaxAbortMS > 0 {
		limit = span(a.Schema.MaxAbortMS)
	}
	a.restByNS = m.wakeAt(m.now + limit)
	m.confirm(a)
}

func (m *Machine) finishAbort(a *action) {
	if a.cancellation != "" {
		m.interrupt(a, wire.Cancelled, a.cancellation, "")
	} else {
		m.interrupt(a, wire.Failed, a.failure, "")
	}
}

// abortAll cancels a session's actions for a close or a reset, which outranks a close.
func (m *Machine) abortAll(s *session, reason wire.Reason) {
	for _, a := range slices.Clone(s.open) {
		if !a.started {
			m.withdraw(a, reason, "")
			continue
		}
		m.brake(a)
		if a.cancellation == "" {
			m.report(a, wire.ActionStatus{State: wire.Cancelling, Reason: reason})
		}
		if a.cancellation != wire.ReasonWorldReset {
			a.cancellation = reason
		}
		if m.lockstep { // no advance will come in which to brake
			m.gateway.SafeStop(a.Embodiment)
			m.finishAbort(a)
		}
	}
}

func (m *Machine) findRecord(r call) (*record, *wire.Error) {
	var ref wire.ActionRef
	if refusal := decode(r.params, &ref); refusal != nil {
		return nil, refusal
	}
	if ref.ActionID == "" {
		return nil, refuse(wire.CodeInvalidParams, "action_id is required")
	}
	if known := r.conn.session.records[ref.ActionID]; known != nil {
		return known, nil
	}
	return nil, refuse(wire.CodeActionUnknown, "the session has no action %q", ref.ActionID)
}

// cancel is subject to no rate, queue or staleness: it fails only for an unknown action.
func (m *Machine) cancel(r call) *wire.Error {
	known, refusal := m.findRecord(r)
	if refusal != nil {
		return refusal
	}
	if a := known.action; a != nil && a.cancellation == "" {
		state := wire.Cancelled
		if a.started {
			m.brake(a)
			state, a.cancellation = wire.Cancelling, wire.ReasonCancelledByAgent
		}
		m.admitInPassing(a)
		a.session.retain(m.stamp(a, wire.ActionStatus{State: state, Reason: wire.ReasonCancelledByAgent}))
	}
	status := &known.status
	m.reply(r.request, wire.CancelResult{ActionID: status.ActionID, State: status.State, StatusSeq: status.StatusSeq, Reason: status.Reason})
	return nil
}

func (m *Machine) pullStatus(r call) *wire.Error {
	known, refusal := m.findRecord(r)
	if refusal != nil {
		return refusal
	}
	if known.status.State == "" {
		return refuse(wire.CodeActionUnknown, "the submission has not been answered yet")
	}
	m.reply(r.request, plainStatus(known.status))
	return nil
}
