package world

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

type estop struct{ source, reason string }

func (b *body) estopDetail() map[string]any {
	return map[string]any{"embodiment": b.ID, "source": b.estop.source, "reason": b.estop.reason}
}

// terminate ends a session's actions, on one body or on all, without waiting for rest.
// Something else has stopped the robot.
func (m *Machine) terminate(s *session, only *body, started, waiting wire.Reason, detail string) {
	for _, a := range slices.Clone(s.open) {
		switch {
		case only != nil && a.lane.body != only:
		case a.started:
			m.interrupt(a, wire.Failed, started, detail)
		default:
			m.withdraw(a, waiting, detail)
		}
	}
}

// EStopEngaged reports the e-stop of some embodiments, or of all if none is named.
// One that is engaged already keeps its first source and reason.
func (m *Machine) EStopEngaged(now int64, source, reason string, embodiments ...string) {
	m.input(now, func() { m.latch(m.bodiesNamed(embodiments), estop{source, reason}) })
}

func (m *Machine) latch(bodies []*body, cause estop) {
	for _, b := range bodies {
		if b.estop != nil {
			continue
		}
		b.estop = &cause
		m.broadcast(wire.EventEStopEngaged, b.estopDetail())
		for _, s := range m.sessions {
			m.terminate(s, b, wire.ReasonEStop, wire.ReasonEStop, cause.reason)
		}
	}
}

// EStopReleased reports the release for some embodiments, or for all if none is named.
func (m *Machine) EStopReleased(now int64, embodiments ...string) {
	m.input(now, func() {
		for _, b := range m.bodiesNamed(embodiments) {
			if b.estop != nil {
				b.estop, b.setback = nil, nil
				m.broadcast(wire.EventEStopReleased, map[string]any{"embodiment": b.ID})
			}
		}
		if !m.anyEStop() {
			m.answerReleases(nil)
		}
	})
}

// ReleaseRefused answers ReleaseEStop with the reason why the e-stop stays.
func (m *Machine) ReleaseRefused(now int64, why string) {
	m.input(now, func() { m.answerReleases(refuse(wire.CodeEStopActive, "%s", why)) })
}

func (m *Machine) anyEStop() bool {
	return slices.ContainsFunc(m.bodies, func(b *body) bool { return b.estop != nil })
}

func (m *Machine) requestEStop(r call) *wire.Error {
	m.engageEStop(r.conn, r.params)
	m.reply(r.request, empty)
	return nil
}

func (m *Machine) engageEStop(caller *connection, text json.RawMessage) {
	var params wire.EStop
	_ = decode(text, &params) // whatever is wrong with the params, the caller wants a stop
	source := caller.role.String()
	reason := clip(cmp.Or(params.Reason, "engaged by an "+source))
	m.gateway.EngageEStop(reason)
	m.latch(m.bodies, estop{source, reason})
	m.answerReleases(refuse(wire.CodeEStopActive, "the e-stop was engaged again"))
}

func (m *Machine) requestRelease(r call) *wire.Error {
	switch {
	case r.conn.role != Operator:
		return refuse(wire.CodeForbidden, "only an operator releases the e-stop")
	case len(m.releases) >= maxWaiters:
		return refuse(wire.CodeBusy, "a release is under way")
	case !m.anyEStop():
		m.reply(r.request, empty)
		return nil
	}
	m.releases = append(m.releases, r.request)
	m.releaseByNS = m.wakeAt(m.now + releaseTimeoutNS)
	m.gateway.ReleaseEStop()
	return nil
}

func (m *Machine) answerReleases(refusal *wire.Error) {
	for _, r := range m.releases {
		if refusal != nil {
			m.fail(r, refusal)
		} else {
			m.reply(r, empty)
		}
	}
	m.releases = nil
}

// enterSafeState stops a session's embodiments, ends its actions and then says so.
func (m *Machine) enterSafeState(s *session, started wire.Reason, detail string) {
	for _, b := range s.bodies {
		m.gateway.SafeStop(b.ID)
	}
	m.terminate(s, nil, started, wire.ReasonSafeState, detail)
	if s.safeState || len(s.bodies) == 0 {
		return
	}
	s.safeState = true
	behavior := "safe_stop"
	if declared := m.manifest.SafetyPolicy.SafeState; declared != nil {
		behavior = declared.Behavior
	}
	for _, b := range s.bodies {
		m.event(s, wire.EventSafeStateEntered, map[string]any{"embodiment": b.ID, "behavior": behavior, "reason": detail})
	}
}

// Fault puts the holders of some embodiments, or of all if none is named, into the safe state.
// A new action may follow at once.
func (m *Machine) Fault(now int64, detail string, embodiments ...string) {
	m.input(now, func() { m.fault(m.bodiesNamed(embodiments), detail) })
}

func (m *Machine) fault(bodies []*body, detail string) {
	for _, s := range m.sessions {
		if slices.ContainsFunc(bodies, func(b *body) bool { return b.holder == s }) {
			m.enterSafeState(s, wire.ReasonWorldError, detail)
		}
	}
}

// Hold is a Fault of every embodiment that also refuses submissions until Unhold of the same cause.
func (m *Machine) Hold(now int64, cause string) {
	m.input(now, func() {
		if !slices.Contains(m.holds, cause) {
			m.holds = append(m.holds, cause)
			m.fault(m.bodies, cause)
		}
	})
}

// Unhold ends a Hold. It restarts nothing.
func (m *Machine) Unhold(now int64, cause string) {
	m.input(now, func() {
		if slices.Contains(m.holds, cause) {
			m.holds = without(m.holds, cause)
			for _, b := range m.bodies {
				b.setback = nil
			}
		}
	})
}

// EnvelopeViolated tells every session of a measured breach, and fails what runs on the embodiment.
func (m *Machine) EnvelopeViolated(now int64, embodiment, detail string) {
	m.input(now, func() {
		for _, l := range m.lanes {
			if a := l.running; l.body.ID == embodiment && a != nil && !a.aborting() {
				m.brake(a)
				a.progress.Detail = detail
				m.failAtRest(a, wire.ReasonEnvelope)
			}
		}
		m.broadcast(wire.EventEnvelopeViolation, map[string]any{"embodiment": embodiment, "reason": detail})
	})
}
