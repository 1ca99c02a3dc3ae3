package world

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// sees says whether a channel is of an embodiment that the session opened with, since a transfer
// takes away no observation (AWP-EMB-003). An observer sees all.
func (s *session) sees(name string) bool {
	return len(s.bodies) == 0 || slices.ContainsFunc(s.openedWith, func(b *body) bool { return slices.Contains(b.Channels, name) })
}

func (m *Machine) readable(s *session, agent *wire.AgentManifest, name string) bool {
	declared := m.observations[name]
	return declared != nil && s.sees(name) && slices.Contains(agent.ConsumesModalities, declared.Modality)
}

func (m *Machine) checkDeclared(name string) *wire.Error {
	if m.observations[name] == nil && m.commands[name] == nil {
		return refuse(wire.CodeChannelUnknown, "there is no observation channel %q", name)
	}
	return nil
}

func (m *Machine) checkSubscriptions(subscriptions []wire.Subscription) *wire.Error {
	for _, subscription := range subscriptions {
		if refusal := m.checkDeclared(subscription.Channel); refusal != nil {
			return refusal
		}
		if subscription.RateHz < 0 {
			return refuse(wire.CodeInvalidParams, "rate_hz must be positive")
		}
	}
	return nil
}

func (m *Machine) addSubscription(s *session, agent *wire.AgentManifest, subscription wire.Subscription) {
	declared := m.observations[subscription.Channel]
	rate := float64(declared.RateHz)
	for _, bound := range []float64{subscription.RateHz, agent.MaxObsRateHz} {
		if bound > 0 {
			rate = min(rate, max(bound, minRateHz))
		}
	}
	s.setChannel(Channel{Name: declared.ID, RateHz: rate, Class: declared.LossClass})
}

// setChannel adds a channel or changes its rate. A new subscription gets a new id, so that
// frames of an old one that are still on their way cannot pass for its own.
func (s *session) setChannel(ch Channel) {
	if i := slices.IndexFunc(s.Channels, func(have Channel) bool { return have.Name == ch.Name }); i >= 0 {
		s.Channels[i].RateHz = ch.RateHz
		return
	}
	for ch.ID == 0 || slices.ContainsFunc(s.Channels, func(have Channel) bool { return have.ID == ch.ID }) {
		s.lastChannelID++
		ch.ID = s.lastChannelID
	}
	s.Channels = append(s.Channels, ch)
}

func (s *session) channelGrants() []wire.ChannelGrant {
	grants := make([]wire.ChannelGrant, len(s.Channels))
	for i, ch := range s.Channels {
		grants[i] = wire.ChannelGrant{Channel: ch.Name, RateHz: wire.Rate(ch.RateHz), ChannelID: ch.ID}
	}
	return grants
}

func (m *Machine) grant(s *session, channels []Channel) {
	for _, ch := range channels {
		if !ch.Command {
			m.activate(s)
		}
		m.gateway.Grant(&s.Session, ch)
	}
}

func (m *Machine) revokeWhere(s *session, unwanted func(Channel) bool) {
	for _, ch := range slices.Clone(s.Channels) {
		if unwanted(ch) {
			s.Channels = without(s.Channels, ch)
			m.gateway.Revoke(&s.Session, ch)
		}
	}
}

func (m *Machine) subscribe(r call) *wire.Error {
	s := r.conn.session
	var subscribe wire.Subscribe
	if refusal := decode(r.params, &subscribe); refusal != nil {
		return refusal
	}
	if len(subscribe.Channels) == 0 {
		return refuse(wire.CodeInvalidParams, "channels is required")
	}
	if refusal := m.checkSubscriptions(subscribe.Channels); refusal != nil {
		return refusal
	}
	for _, subscription := range subscribe.Channels {
		if !m.readable(s, r.conn.agent, subscription.Channel) {
			return refuse(wire.CodeForbidden, "%s is a command channel or of another embodiment, or its modality is not in consumes_modalities", subscription.Channel)
		}
	}
	before := slices.Clone(s.Channels)
	for _, subscription := range subscribe.Channels {
		m.addSubscription(s, r.conn.agent, subscription)
	}
	m.reply(r.request, wire.SubscribeResult{Granted: s.channelGrants()})
	m.grant(s, slices.DeleteFunc(slices.Clone(s.Channels), func(ch Channel) bool { return slices.Contains(before, ch) }))
	return nil
}

func (m *Machine) unsubscribe(r call) *wire.Error {
	s := r.conn.session
	var unsubscribe wire.Unsubscribe
	if refusal := decode(r.params, &unsubscribe); refusal != nil {
		return refusal
	}
	if len(unsubscribe.Channels) == 0 {
		return refuse(wire.CodeInvalidParams, "channels is required")
	}
	for _, name := range unsubscribe.Channels {
		if refusal := m.checkDeclared(name); refusal != nil {
			return refusal
		}
	}
	m.revokeWhere(s, func(ch Channel) bool { return !ch.Command && slices.Contains(unsubscribe.Channels, ch.Name) })
	m.reply(r.request, wire.SubscribeResult{Granted: s.channelGrants()})
	return nil
}

func (m *Machine) commandFrame(s *session, params json.RawMessage, text []byte) {
	var frame wire.Frame
	if err := wire.DecodeInlineFrame(params, &frame); errors.Is(err, wire.ErrFrameIntegerRange) {
		m.audit(s, FromAgent, text)
		m.expel(s.conn, wire.CodeIntegerRange)
		return
	} else if err != nil {
		m.audit(s, FromAgent, text)
		m.noteRefusal(s, wire.MethodCmdFrame, "", refuse(wire.CodeMalformed, "%v", err))
		return
	}
	for _, ch := range s.Channels {
		if ch.ID == frame.ChannelID && ch.Command {
			m.gateway.CommandFrame(&s.Session, ch, &frame)
			return
		}
	}
	m.gateway.StrayFrame(&s.Session, &frame)
	m.noteRefusal(s, wire.MethodCmdFrame, "", refuse(wire.CodeChannelUnknown, "%d is not the id of a granted command channel", frame.ChannelID))
}

// ChannelDegraded reports a channel whose frames are not getting through, because its stream is
// lost, its queue is full or its source is stale. The machine notices a suspension by itself.
func (m *Machine) ChannelDegraded(now int64, sessionID, channel string) {
	m.input(now, func() {
		if s := m.session(sessionID); s != nil {
			m.degrade(s, channel)
		}
	})
}

// StreamBreach ends a session whose stream connection carried an integer beyond the range.
func (m *Machine) StreamBreach(now int64, sessionID string) {
	m.input(now, func() {
		if s := m.session(sessionID); s != nil && s.conn != nil {
			m.expel(s.conn, wire.CodeIntegerRange)
		}
	})
}

func (m *Machine) session(id string) *session {
	if i := slices.IndexFunc(m.sessions, func(s *session) bool { return s.ID == id }); i >= 0 {
		return m.sessions[i]
	}
	return nil
}

func (m *Machine) degrade(s *session, channel string) {
	if s.conn == nil {
		if slices.Contains(s.degraded, channel) {
			return
		}
		s.degraded = append(s.degraded, channel)
	}
	m.event(s, wire.EventChannelDegraded, map[string]any{"channel": channel})
}
