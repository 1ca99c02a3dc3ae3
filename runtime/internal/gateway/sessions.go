package gateway

import (
	"errors"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// sessions implements world.Sessions.
type sessions struct {
	*controlState
	catalog *catalog.Catalog
	audit   *audit.Log
	hub     *fanout.Hub
}

type session struct {
	frames *fanout.Session
	log    *audit.Session
	// anchor is the wall time at which the session's clock read zero. It is a label only.
	anchor string
}

// logHeader opens a session's audit log.
type logHeader struct {
	Manifest    *wire.Manifest `json:"manifest"`
	Agent       wire.Identity  `json:"agent"`
	Embodiments []string       `json:"embodiments"`
	ClockAnchor string         `json:"clock_anchor"`
}

func (all *sessions) SessionOpened(s *world.Session) error {
	anchor := time.Now().Add(time.Duration(s.ClockOriginNS - all.worldNow())).UTC().Format(time.RFC3339Nano)
	log := all.audit.Begin(s.ID, logHeader{&all.catalog.Manifest, s.Agent, slices.Clone(s.Embodiments), anchor})
	frames := all.hub.Open(fanout.SessionConfig{
		ID: s.ID, Agent: s.Agent.Name, ClockOriginNS: s.ClockOriginNS, Inline: all.conns[s.Conn], Log: log,
	})
	all.open[s.ID] = &session{frames, log, anchor}
	if s.Seed != nil {
		all.seed = *s.Seed
	}
	if len(all.steppers) > 0 {
		all.recordState(log, 0, "", all.save())
	}
	all.favor(s)
	all.logSession(s, "session opened")
	return nil
}

func (all *sessions) SessionSuspended(s *world.Session) {
	all.open[s.ID].frames.Suspend()
	all.logSession(s, "session suspended")
}

func (all *sessions) SessionResumed(s *world.Session) {
	all.open[s.ID].frames.Resume(all.conns[s.Conn])
	all.favor(s)
	all.logSession(s, "session resumed")
}

func (all *sessions) SessionClosed(s *world.Session) {
	all.open[s.ID].frames.Close()
	delete(all.open, s.ID)
	if conn := all.conns[s.Conn]; conn != nil {
		conn.Favor(conn.Role == auth.Operator)
	}
	all.logSession(s, "session closed")
}

// favor keeps a flood from delaying the stop of a session that holds an embodiment.
func (all *sessions) favor(s *world.Session) {
	if conn := all.conns[s.Conn]; conn != nil && len(s.Embodiments) > 0 {
		conn.Favor(true)
	}
}

func (all *sessions) logSession(s *world.Session, what string) {
	all.journal.add(all.log.Info().Str("session", s.ID).Str("agent", s.Agent.Name).Strs("embodiments", s.Embodiments), what)
}

func (all *sessions) Describe(s *world.Session, ready *wire.SessionReady) {
	var grants []fanout.Grant
	for _, channel := range s.Channels {
		grants = append(grants, grantOf(channel))
	}
	open := all.open[s.ID]
	ready.StreamEndpoints = reachableFrom(all.conns[s.Conn].Peer, open.frames.Endpoints(s.Token, grants))
	ready.FrameTree, ready.ClockAnchor = &all.catalog.FrameTree, open.anchor
}

func grantOf(channel world.Channel) fanout.Grant {
	return fanout.Grant{ID: channel.ID, Name: channel.Name, RateHz: channel.RateHz}
}

func (all *sessions) Grant(s *world.Session, channel world.Channel) {
	if err := all.open[s.ID].frames.Grant(grantOf(channel)); err != nil {
		all.journal.add(all.log.Error().Err(err).Str("session", s.ID), "channel not started")
	}
}

func (all *sessions) Revoke(s *world.Session, channel world.Channel) {
	all.open[s.ID].frames.Revoke(channel.Name)
}

func (all *sessions) CommandFrame(s *world.Session, channel world.Channel, frame *wire.Frame) {
	_ = all.open[s.ID].frames.Command(channel.Name, frame) // the hub counts and audits a refusal
}

func (all *sessions) StrayFrame(s *world.Session, frame *wire.Frame) {
	all.open[s.ID].frames.Stray(fanout.Inline, frame)
}

func (all *sessions) Clogged(s *world.Session) string { return all.open[s.ID].frames.Clogged() }

func (all *sessions) Measure(s *world.Session, telemetry *wire.Telemetry) {
	all.open[s.ID].frames.Measure(telemetry)
}

func (all *sessions) Audit(s *world.Session, sessionNS int64, from world.Direction, message []byte) {
	all.open[s.ID].log.Message(sessionNS, auditlog.Direction(from), message)
	all.record(s, sessionNS, from, message)
}

// frameEvent runs on a goroutine of the hub's.
func (g *Gateway) frameEvent(event fanout.Event) {
	line := g.Log.Info().Str("session", event.SessionID)
	for _, field := range [][2]string{{"channel", event.Channel}, {"binding", event.Binding}, {"detail", event.Detail}} {
		if field[1] != "" {
			line = line.Str(field[0], field[1])
		}
	}
	g.journal.add(line, string(event.Kind))
	switch {
	case event.Kind == fanout.ChannelDegraded || event.Kind == fanout.ChannelStale:
		g.post(func(c *controlState) { c.machine.ChannelDegraded(rt.Now(), event.SessionID, event.Channel) })
	case event.Kind == fanout.StreamLost && errors.Is(event.Cause, wire.ErrFrameIntegerRange):
		g.post(func(c *controlState) { c.machine.StreamBreach(rt.Now(), event.SessionID) })
	}
}
