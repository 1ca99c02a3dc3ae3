package fanout

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/wire"
)

// logLinger is how long a closed session's log waits for frames that the servo has yet to report.
const logLinger = 100 * time.Millisecond

// tokenHash keys the sessions, so that the time of a look-up says nothing about a token.
type tokenHash [sha256.Size]byte

// InlineSender is a control connection. SendFeed runs on a goroutine of its own and closes the feed.
// It calls sent once a frame is ahead of any later message, and begins no frame after ctx has ended.
type InlineSender interface {
	SendFeed(ctx context.Context, feed bindings.Feed, sent func(*wire.Frame)) error
}

// Grant is an observation or command channel as a session was granted it.
type Grant struct {
	ID     uint16
	Name   string
	RateHz float64 // zero for the source's own rate, or one frame per tick
}

// SessionConfig describes a new session.
type SessionConfig struct {
	ID string
	// Agent names the peer to an operator.
	Agent string
	// ClockOriginNS is the session clock's zero, on the world clock: monotonic, or simulated in lockstep.
	ClockOriginNS int64
	Inline        InlineSender
	// Log becomes the session's to close.
	Log *audit.Session
}

// Session is one session's channels. No method blocks, and all are safe for concurrent use.
type Session struct {
	hub       *Hub
	id, agent string
	originNS  int64
	log       *audit.Session
	strays    atomic.Uint64

	routing struct { // under Hub.routing
		inline        InlineSender // nil while suspended
		token         tokenHash
		offers        []offer       // the endpoints last issued, in order of preference
		attachments   []*attachment // in the order of offers; nil where none is open
		subscriptions map[string]*subscription
		commands      map[string]*command
		droppedEvents uint64
		measuredNS    int64
		closedNS      int64 // monotonic; zero while open
		endNS         int64 // on the session clock
	}
}

// Open starts a session without channels or endpoints.
func (h *Hub) Open(config SessionConfig) *Session {
	s := &Session{hub: h, id: config.ID, agent: config.Agent, originNS: config.ClockOriginNS, log: config.Log}
	s.routing.inline, s.routing.measuredNS = config.Inline, rt.Now()
	s.routing.subscriptions, s.routing.commands = map[string]*subscription{}, map[string]*command{}
	h.routing.Lock()
	defer h.routing.Unlock()
	h.routing.sessions[s] = struct{}{}
	signal(h.wakeWatch)
	return s
}

// ID is the session's id.
func (s *Session) ID() string { return s.id }

// ClockOriginNS is the session clock's zero on the world clock.
func (s *Session) ClockOriginNS() int64 { return s.originNS }

// Grant starts a channel, with a frame at once where there is a fresh one, or changes its rate.
// Call it after sending the response that names the channel's id.
func (s *Session) Grant(grant Grant) error {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	source := s.hub.sources[grant.Name]
	switch {
	case s.routing.closedNS != 0:
		return bindings.ErrClosed
	case s.grantCommand(grant):
		return nil
	case source == nil:
		return fmt.Errorf("channel %q has no source", grant.Name)
	}
	sub := s.routing.subscriptions[grant.Name]
	if sub == nil {
		sub = &subscription{session: s, source: source}
		s.routing.subscriptions[grant.Name] = sub
	}
	before, wasReduced := sub.grant, sub.reduced()
	sub.grant, sub.granted = grant, true
	switch {
	case s.routing.inline == nil || sub.active && grant == before:
	case !sub.active:
		sub.activate()
	case sub.feed != nil && (grant.ID != before.ID || sub.feed.routing.offeredDirect && source.shared != nil && sub.reduced() != wasReduced):
		sub.endFeed() // the binding must choose again between the topic and a copy
		sub.route()
	default:
		sub.dueNS = min(sub.dueNS, rt.Now()+periodNS(grant.RateHz))
		signal(source.wakeFollow)
	}
	return nil
}

// Revoke stops a channel. No inline frame of it follows a message sent afterwards.
func (s *Session) Revoke(name string) {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	if sub := s.routing.subscriptions[name]; sub != nil {
		sub.granted = false
		sub.deactivate()
	}
	if c := s.routing.commands[name]; c != nil {
		c.routing.granted = false
	}
}

// Suspend pauses the frames, ends the stream connections and refuses new ones.
func (s *Session) Suspend() {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	s.suspend()
}

func (s *Session) suspend() {
	s.pause()
	s.withdrawEndpoints()
}

func (s *Session) pause() {
	s.routing.inline = nil
	for _, sub := range s.routing.subscriptions {
		sub.deactivate()
	}
}

// Resume follows Endpoints and the replay. Every channel goes on from a resync keyframe,
// inline unless a stream connection has been opened since Endpoints.
func (s *Session) Resume(inline InlineSender) {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	if s.routing.closedNS != 0 {
		return
	}
	s.pause()
	s.routing.inline = inline
	for _, sub := range s.routing.subscriptions {
		if sub.granted {
			sub.activate()
			sub.resync = true
		}
	}
}

// Close ends the session, and shortly afterwards its log.
func (s *Session) Close() {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	s.close()
}

func (s *Session) close() {
	if s.routing.closedNS == 0 {
		s.suspend()
		s.routing.closedNS, s.routing.endNS = rt.Now(), s.clockNS()
	}
}

func (s *Session) endLog() {
	s.log.Close(s.routing.endNS)
	delete(s.hub.routing.sessions, s)
}

func (s *Session) clockNS() int64 { return s.hub.clockNS() - s.originNS }

func (s *Session) openInlineFeed(sub *subscription) *feed {
	f, sender := newFeed(sub, Inline), s.routing.inline
	ctx, cancel := context.WithCancel(context.Background())
	f.end = cancel
	go func() {
		if err := sender.SendFeed(ctx, f, f.written); err != nil && ctx.Err() == nil {
			s.hub.config.Logger.Warn().Err(err).Str("session", s.id).Str("channel", f.channel.Name).Msg("inline frames stopped")
		}
	}()
	return f
}
