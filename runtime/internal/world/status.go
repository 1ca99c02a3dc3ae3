package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/internal/status"
)

// Status changes nothing, and its result may go to another goroutine.
func (m *Machine) Status(now int64) status.World {
	copied := status.World{
		Mode: m.manifest.TimeModels[0], Tick: m.tick(), Connections: len(m.connections),
		Sessions: []status.Session{}, Approvals: m.pendingApprovals(), Holds: slices.Clone(m.holds),
	}
	for _, b := range m.bodies {
		embodiment := status.Embodiment{ID: b.ID, EStop: b.estop != nil, Idle: m.whyIdle(b, now)}
		if b.holder != nil {
			embodiment.Session = b.holder.ID
		}
		copied.Embodiments = append(copied.Embodiments, embodiment)
	}
	for _, s := range m.sessions {
		copied.Sessions = append(copied.Sessions, m.sessionStatus(s, now))
	}
	if last := m.lastSetback; last != nil {
		copied.LastRefusal = new(last.Refusal)
		copied.LastRefusal.Text, copied.LastRefusal.AgeNS = last.text(), now-last.atNS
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
