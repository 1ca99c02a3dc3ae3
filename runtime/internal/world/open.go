package world

import (
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/wire"
)

func (m *Machine) openSession(r call) *wire.Error {
	var open wire.SessionOpen
	if refusal := decode(r.params, &open); refusal != nil {
		return refusal
	}
	if !m.manifest.Capabilities.Task {
		open.Task = nil
	}
	if refusal := m.checkOpen(r.conn, &open); refusal != nil {
		return refusal
	}
	bodies, refusal := m.bindable(r.conn, &open)
	if refusal != nil {
		return refusal
	}
	s := m.newSession(r.conn, &open, bodies)
	if err := m.gateway.SessionOpened(&s.Session); err != nil {
		return refuse(wire.CodeInternalError, "%v", err)
	}
	for _, b := range bodies {
		if b.holder != nil {
			m.takeOver(b, open.TransferToken)
		}
		b.holder, b.nextAdmissionNS, b.setback = s, 0, nil
	}
	m.sessions = append(m.sessions, s)
	m.attach(s, r)
	m.reply(r.request, m.describe(s))
	m.setState(s, wire.SessionStateReady, "opened")
	for _, b := range m.bodies {
		if b.estop != nil {
			m.event(s, wire.EventEStopEngaged, b.estopDetail())
		}
	}
	m.grant(s, s.Channels)
	return nil
}

func (m *Machine) checkOpen(c *connection, open *wire.SessionOpen) *wire.Error {
	switch mode := m.manifest.TimeModels[0]; {
	case c.session != nil:
		return refuse(wire.CodeSessionExists, "this connection has a session")
	case open.Mode == "":
		return refuse(wire.CodeInvalidParams, "mode is required")
	case open.Mode != mode:
		return refuse(wire.CodeTimeModelUnsupported, "this world runs in %s", mode)
	case open.Embodiment != "" && open.Embodiments != nil:
		return refuse(wire.CodeInvalidParams, "give embodiment or embodiments, not both")
	}
	if open.Task != nil {
		if refusal := checkTask(open.Task); refusal != nil {
			return refusal
		}
	}
	return m.checkSubscriptions(open.Subscribe)
}

// bindable finds the embodiments asked for, if the session can have them all.
func (m *Machine) bindable(c *connection, open *wire.SessionOpen) ([]*body, *wire.Error) {
	names := open.Embodiments
	if open.Embodiment != "" {
		names = []string{open.Embodiment}
	}
	switch {
	case len(names) > 0 && c.role < Agent:
		return nil, refuse(wire.CodeForbidden, "an observer's credential cannot bind an embodiment")
	case open.Takeover && open.Embodiment == "":
		return nil, refuse(wire.CodeEmbodimentUnavailable, "a takeover names one embodiment")
	case len(m.sessions) >= MaxSessions, len(names) == 0 && len(m.sessions) >= MaxSessions-len(m.bodies):
		return nil, refuse(wire.CodeBusy, "the world is at its limit of %d sessions", MaxSessions)
	}
	var bodies []*body
	for _, name := range names {
		b := m.body(name)
		switch {
		case b == nil:
			return nil, refuse(wire.CodeEmbodimentUnavailable, "there is no embodiment %q", name)
		case slices.Contains(bodies, b):
			return nil, refuse(wire.CodeInvalidParams, "%s is named twice", name)
		case len(bodies) > 0 && (b.MultiBindGroup == "" || b.MultiBindGroup != bodies[0].MultiBindGroup):
			return nil, refuse(wire.CodeEmbodimentUnavailable, "%s and %s share no multi_bind_group", bodies[0].ID, name)
		case open.Takeover && (b.holder == nil || m.findTransfer(b.holder, open.TransferToken) < 0):
			return nil, refuse(wire.CodeEmbodimentUnavailable, "the transfer token is unknown, used or expired")
		case !open.Takeover && b.holder != nil:
			return nil, m.heldElsewhere(b, c.role)
		}
		bodies = append(bodies, b)
	}
	return bodies, nil
}

// heldElsewhere tells only an operator who the holder is (AWP-MA-002).
func (m *Machine) heldElsewhere(b *body, asker Role) *wire.Error {
	holder, who := b.holder, "another session"
	if asker == Operator {
		who = "session " + holder.ID + " (" + holder.Agent.Name + ")"
	}
	refusal := refuse(wire.CodeEmbodimentUnavailable, "%s is held by %s, which is %s", b.ID, who, holder.state)
	if holder.conn == nil {
		refusal.Data.RetryAfterMS = wholeMS(holder.suspendedNS + int64(m.settings.ReconnectWindow) - m.now)
	}
	return refusal
}

// wholeMS rounds a wait up.
func wholeMS(ns int64) int64 { return max(1, (ns+millisecond-1)/millisecond) }

func (m *Machine) newID(prefix string) string {
	return prefix + strings.ToLower(m.settings.Random()[:16])
}

func (m *Machine) newSession(c *connection, open *wire.SessionOpen, bodies []*body) *session {
	s := &session{
		Session: Session{ID: m.newID("sess_"), Token: "st_" + m.settings.Random(), Conn: c.id, Agent: c.agent.Agent, ClockOriginNS: m.clock()},
		role:    min(c.role, Agent),
		bodies:  bodies, openedWith: slices.Clone(bodies), actionTypes: []string{}, admin: []string{},
		task: open.Task, records: map[string]*record{},
	}
	if !m.lockstep {
		s.ClockOriginNS -= int64(m.settings.ClockHeadStart)
	}
	if m.manifest.Capabilities.Seed && len(bodies) > 0 {
		s.Seed = open.Seed
	}
	for _, subscription := range open.Subscribe {
		if m.readable(s, c.agent, subscription.Channel) {
			m.addSubscription(s, c.agent, subscription)
		}
	}
	for _, b := range bodies {
		s.Embodiments = append(s.Embodiments, b.ID)
		for _, name := range b.ActionTypes {
			if slices.Contains(s.actionTypes, name) || open.ActionTypes != nil && !slices.Contains(open.ActionTypes, name) {
				continue
			}
			command := m.commands[m.types[name].CommandChannel]
			// An agent that knows nothing of such a channel may take it for one that owes it frames, as the official suite does.
			if command != nil && command.LossClass == wire.Reliable && open.ActionTypes == nil && !slices.Contains(c.agent.ConsumesModalities, command.Modality) {
				continue
			}
			if s.actionTypes = append(s.actionTypes, name); command != nil {
				s.setChannel(Channel{Name: command.ID, RateHz: float64(command.RateHz), Class: command.LossClass, Command: true})
			}
		}
	}
	for _, operation := range open.Admin {
		if c.role >= Agent && !slices.Contains(s.admin, operation) && m.grantable(operation) {
			s.admin = append(s.admin, operation)
		}
	}
	return s
}

// grantable gives what changes the world for everyone to one session at a time.
// Ticking needs no grant under a barrier.
func (m *Machine) grantable(operation string) bool {
	taken := slices.ContainsFunc(m.sessions, func(s *session) bool { return slices.Contains(s.admin, operation) })
	switch operation {
	case wire.AdminReset:
		return len(m.manifest.InitialStates) > 0 && !taken
	case wire.AdminRestore:
		return m.manifest.Capabilities.Snapshot && !taken
	case wire.AdminSnapshot:
		return m.manifest.Capabilities.Snapshot
	}
	return false
}

func (m *Machine) describe(s *session) *wire.SessionReady {
	ready := &wire.SessionReady{
		SessionID:           s.ID,
		SessionToken:        s.Token,
		ReconnectWindowMS:   m.settings.ReconnectWindow.Milliseconds(),
		HeartbeatIntervalMS: m.settings.Heartbeat.Milliseconds(),
		Granted:             wire.Grants{Channels: s.channelGrants(), ActionTypes: s.actionTypes, Admin: s.admin, Envelopes: []wire.Envelope{}},
		Tick:                m.tick(),
	}
	for _, envelope := range m.manifest.SafetyPolicy.Envelopes {
		if slices.Contains(s.Embodiments, envelope.Embodiment) {
			ready.Granted.Envelopes = append(ready.Granted.Envelopes, envelope)
		}
	}
	m.gateway.Describe(&s.Session, ready)
	return ready
}
