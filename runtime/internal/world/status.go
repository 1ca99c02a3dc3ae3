package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/wire"
)

func (m *Machine) noteRefusal(s *session, what string, refusal *wire.Error) {
	m.lastRefusal = &status.Refusal{Session: s.ID, What: what, Why: refusal.Message, Detail: refusal.Data.Detail}
	m.lastRefusalNS = m.now
}

func (m *Machine) noteFailure(a *action) {
	m.lastRefusal = &status.Refusal{Session: a.SessionID, What: a.Schema.Type, Why: string(a.status.Reason), Detail: a.status.Detail}
	m.lastRefusalNS = m.now
}

// Status changes nothing, and its result may go to another goroutine.
func (m *Machine) Status(now int64) status.World {
	copied := status.World{
		Mode: m.manifest.TimeModels[0], Tick: m.tick(), Connections: len(m.connections),
		Sessions: []status.Session{}, Approvals: m.pendingApprovals(), Holds: slices.Clone(m.holds),
	}
	for _, b := range m.bodies {
		embodiment := status.Embodiment{ID: b.ID, EStop: b.estop != nil, Idle: m.whyIdle(b)}
		if b.holder != nil {
			embodiment.Session = b.holder.ID
		}
		copied.Embodiments = append(copied.Embodiments, embodiment)
	}
	for _, s := range m.sessions {
		copied.Sessions = append(copied.Sessions, m.sessionStatus(s, now))
	}
	if m.lastRefusal != nil {
		copied.LastRefusal = new(*m.lastRefusal)
		copied.LastRefusal.AgeNS = now - m.lastRefusalNS
	}
	return copied
}

func (m *Machine) sessionStatus(s *session, now int64) status.Session {
	copied := status.Session{
		ID: s.ID, Agent: s.Agent, State: s.state, SafeState: s.safeState, ClockNS: m.sessionClock(s), SilentNS: now - s.drivenNS,
		Embodiments: append([]string{}, s.Embodiments...), Channels: s.channelGrants(), Actions: []status.Action{}, Task: s.task,
	}
	if !m.lockstep {
		copied.ClockNS = now - s.ClockOriginNS
	}
	for _, a := range s.open {
		if a.status.State != "" {
			copied.Actions = append(copied.Actions, status.Action{
				ID: a.ID, Type: a.Schema.Type, Embodiment: a.Embodiment, State: a.status.State,
				Progress: a.progress.Fraction, Clamped: a.status.Clamped, Detail: a.status.Detail,
				Channel: a.Schema.CommandChannel, Stream: a.progress.Stream,
			})
		}
	}
	return copied
}

func (m *Machine) whyIdle(b *body) string {
	inLane := func(match func(*lane) bool) bool {
		return slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.body == b && match(l) })
	}
	switch {
	case b.estop != nil:
		return "the e-stop is engaged: " + b.estop.reason
	case len(m.holds) > 0:
		return m.holds[0]
	case b.holder == nil:
		return "no session has bound it"
	case m.lockstep && !m.sim.working && inLane((*lane).busy):
		return "the world waits for world.tick"
	case inLane((*lane).busy):
		return ""
	case inLane(func(l *lane) bool { return len(l.undecided) > 0 }):
		return "an action awaits an operator's approval"
	case b.holder.conn == nil:
		return "its session has lost its connection"
	case b.holder.safeState:
		return "it is in the safe state until a new action starts"
	}
	return "its session has no action running"
}
