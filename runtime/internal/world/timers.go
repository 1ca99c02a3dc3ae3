package world

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// runTimers does all that is due and finds the next deadline. Causes that end an action
// come in the protocol's order of precedence.
func (m *Machine) runTimers() {
	for m.now >= m.deadline {
		m.deadline = Never
		for _, c := range slices.Clone(m.connections) {
			m.heartbeat(c)
		}
		for _, s := range m.sessions {
			if !m.lockstep {
				m.watchdog(s)
			}
			if s.conn == nil {
				m.awaitResumption(s)
			} else if !m.lockstep && m.due(s.telemetry.sinceNS+telemetryPeriodNS) {
				m.sendTelemetry(s)
			}
			if !m.lockstep {
				m.expireActions(s)
			}
		}
		if !m.lockstep {
			m.expireApprovals()
		}
		if len(m.releases) > 0 && m.due(m.releaseByNS) {
			m.answerReleases(refuse(wire.CodeEStopActive, "the robot did not confirm the release"))
		}
		m.settle()
	}
}

// pingPeriod leaves room for a late timer within the heartbeat interval.
func (m *Machine) pingPeriod() int64 { return int64(m.settings.Heartbeat) * 9 / 10 }

func (m *Machine) silenceLimit(c *connection) int64 {
	limit := 3 * int64(m.settings.Heartbeat)
	if c.session == nil {
		return max(limit, idleTimeoutNS)
	}
	return limit
}

func (m *Machine) heartbeat(c *connection) {
	switch {
	case c.parting != nil:
	case c.session == nil && c.role == Operator: // an approver may wait in silence
	case m.due(c.heardNS + m.silenceLimit(c)):
		m.hangUp(c, closePolicy, "silent for too long")
	case c.session != nil && m.due(c.nextPingNS):
		c.pings++
		c.nextPingNS = m.wakeAt(m.now + m.pingPeriod())
		m.send(c, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":"w%d","method":"ping","params":{"origin_ns":%d}}`,
			c.pings, m.sessionClock(c.session)+m.elapsed()))
	}
}

func (m *Machine) watchdog(s *session) {
	if len(s.bodies) == 0 {
		return
	}
	watchdogMS := m.manifest.SafetyPolicy.SafeState.WatchdogMS
	if !m.due(s.drivenNS + span(watchdogMS)) {
		return
	}
	// An action admitted in the safe state must not outlive its agent either.
	if !s.safeState || s.moving() {
		m.enterSafeState(s, wire.ReasonConnectionLost, fmt.Sprintf("the agent sent nothing for %d ms", watchdogMS))
	}
	m.wakeAt(m.now + span(watchdogMS)) // by when the agent may have come back and left again
}

func (m *Machine) awaitResumption(s *session) {
	for _, ch := range s.Channels {
		if ch.Command || ch.Class != wire.Reliable || ch.RateHz == 0 {
			continue
		}
		staleAfter := cmp.Or(span(m.observations[ch.Name].StaleAfterMS), int64(2e9/ch.RateHz))
		if m.due(s.suspendedNS + staleAfter) {
			m.degrade(s, ch.Name)
		}
	}
	if s.closing == "" && m.due(s.suspendedNS+int64(m.settings.ReconnectWindow)) {
		m.beginClose(s, "window_expired") // in streaming the watchdog, no longer than the window, has fired
	}
}

func (m *Machine) expireActions(s *session) {
	for _, a := range slices.Clone(s.open) {
		switch {
		case a.action == nil: // ended by an earlier turn of this loop
		case a.aborting():
			if m.due(a.restByNS) {
				m.abortFailed(a)
			}
		case a.status.State == "":
			m.expireCheck(a)
		case m.due(a.deadlineNS):
			if !a.started {
				m.reject(a, wire.ReasonDeadlineExceeded, "")
				break
			}
			m.brake(a)
			a.failure = wire.ReasonDeadlineExceeded
		case !a.started && m.due(a.validUntilNS):
			m.reject(a, wire.ReasonStaleIntent, m.staleness(a))
		default:
			m.expireCheck(a)
		}
	}
}

func (m *Machine) expireCheck(a *action) {
	if a.checking && m.due(a.checkByNS) {
		m.takeVerdict(a, Verdict{Refusal: refuse(wire.CodeBusy, "checking the action took too long")})
	}
}

func (m *Machine) abortFailed(a *action) {
	const detail = "the embodiment did not come to rest within max_abort_ms"
	reason := a.failure
	if a.cancellation != "" {
		reason = wire.ReasonAbortFailed
	}
	m.interrupt(a, wire.Failed, reason, detail)
	if holder := a.lane.body.holder; holder != nil {
		m.enterSafeState(holder, wire.ReasonWorldError, detail)
	} else {
		m.gateway.SafeStop(a.Embodiment)
	}
}
