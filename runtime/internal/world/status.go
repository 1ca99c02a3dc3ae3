package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// Status is a copy of the machine's state, for an operator who asks why the robot is not moving.
type Status struct {
	Mode        wire.TimeModel         `json:"mode"`
	Tick        *uint64                `json:"tick,omitempty"`
	Connections int                    `json:"connections"`
	Embodiments []EmbodimentStatus     `json:"embodiments"`
	Sessions    []SessionStatus        `json:"sessions"`
	Approvals   []wire.ApprovalRequest `json:"pending_approvals"`
	Holds       []string               `json:"holds,omitempty"`
	LastRefusal *Refusal               `json:"last_refusal,omitempty"`
}

// EmbodimentStatus says who has an embodiment and what it is doing.
type EmbodimentStatus struct {
	ID      string `json:"id"`
	Session string `json:"session,omitempty"`
	EStop   bool   `json:"estop"`
	// Idle says why no action is moving it, and is empty while one is.
	Idle string `json:"idle,omitempty"`
}

// SessionStatus is one session. It holds no credential.
type SessionStatus struct {
	ID          string              `json:"id"`
	Agent       wire.Identity       `json:"agent"`
	State       wire.SessionState   `json:"state"`
	SafeState   bool                `json:"safe_state"`
	ClockNS     int64               `json:"clock_ns"`
	SilentNS    int64               `json:"silent_ns"`
	Embodiments []string            `json:"embodiments"`
	Channels    []wire.ChannelGrant `json:"channels"`
	Actions     []ActionStatus      `json:"actions"`
	Task        *wire.Task          `json:"task,omitempty"`
}

// ActionStatus is one admitted action that has not ended.
type ActionStatus struct {
	ID         string           `json:"id"`
	Type       string           `json:"type"`
	Embodiment string           `json:"embodiment"`
	State      wire.ActionState `json:"state"`
	Progress   float64          `json:"progress"`
	Clamped    bool             `json:"clamped"`
	Detail     string           `json:"detail,omitempty"`
}

// Refusal is a submission or setpoint that was refused, or an action that was rejected or failed.
type Refusal struct {
	Session string `json:"session"`
	What    string `json:"what"`
	Why     string `json:"why"`
	Detail  string `json:"detail,omitempty"`
	AgeNS   int64  `json:"age_ns"`
	atNS    int64
}

func (m *Machine) noteRefusal(s *session, what string, refusal *wire.Error) {
	m.lastRefusal = &Refusal{Session: s.ID, What: what, Why: refusal.Message, Detail: refusal.Data.Detail, atNS: m.now}
}

func (m *Machine) noteFailure(a *action) {
	m.lastRefusal = &Refusal{Session: a.SessionID, What: a.Schema.Type, Why: string(a.status.Reason), Detail: a.status.Detail, atNS: m.now}
}

// Status changes nothing, and its result may go to another goroutine.
func (m *Machine) Status(now int64) Status {
	status := Status{
		Mode: m.manifest.TimeModels[0], Tick: m.tick(), Connections: len(m.connections),
		Sessions: []SessionStatus{}, Approvals: m.pendingApprovals(), Holds: slices.Clone(m.holds),
	}
	for _, b := range m.bodies {
		embodiment := EmbodimentStatus{ID: b.ID, EStop: b.estop != nil, Idle: m.whyIdle(b)}
		if b.holder != nil {
			embodiment.Session = b.holder.ID
		}
		status.Embodiments = append(status.Embodiments, embodiment)
	}
	for _, s := range m.sessions {
		status.Sessions = append(status.Sessions, m.sessionStatus(s, now))
	}
	if m.lastRefusal != nil {
		status.LastRefusal = new(*m.lastRefusal)
		status.LastRefusal.AgeNS = now - m.lastRefusal.atNS
	}
	return status
}

func (m *Machine) sessionStatus(s *session, now int64) SessionStatus {
	status := SessionStatus{
		ID: s.ID, Agent: s.Agent, State: s.state, SafeState: s.safeState, ClockNS: m.sessionClock(s), SilentNS: now - s.drivenNS,
		Embodiments: append([]string{}, s.Embodiments...), Channels: s.channelGrants(), Actions: []ActionStatus{}, Task: s.task,
	}
	if !m.lockstep {
		status.ClockNS = now - s.ClockOriginNS
	}
	for _, a := range s.open {
		if a.status.State != "" {
			status.Actions = append(status.Actions, ActionStatus{
				ID: a.ID, Type: a.Schema.Type, Embodiment: a.Embodiment, State: a.status.State,
				Progress: a.progress.Fraction, Clamped: a.status.Clamped, Detail: a.status.Detail,
			})
		}
	}
	return status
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
