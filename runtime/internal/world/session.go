package world

import (
	"crypto/subtle"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

type session struct {
	Session
	role  Role        // what a connection needs to resume it
	conn  *connection // nil while suspended
	state wire.SessionState

	bodies        []*body
	openedWith    []*body
	actionTypes   []string
	admin         []string
	lastChannelID uint16
	task          *wire.Task
	inEpisode     bool
	standing      []standing
	transfers     []transfer

	// retained holds the notifications numbered up to seq that are not acknowledged.
	seq      uint64
	retained [][]byte

	records map[string]*record
	ended   []*record // the terminal records, oldest first
	open    []*action // not yet terminal, oldest first

	drivenNS    int64 // when the agent last sent something of its own accord
	safeState   bool
	suspendedNS int64
	resumedNS   int64
	degraded    []string // channels reported during this suspension

	tickCall  request
	ticksLeft int
	ticking   bool // it took part in the advance under way

	closing string // the cause, once closing has begun
	closers []request

	telemetry telemetry
}

func (s *session) moving() bool { return len(s.open) > 0 }

// firstRetained is the lowest status_seq that can be replayed.
func (s *session) firstRetained() uint64 { return s.seq + 1 - uint64(len(s.retained)) }

func (s *session) acknowledge(seq uint64) {
	if seq = min(seq, s.seq); seq >= s.firstRetained() {
		s.retained = dropOldest(s.retained, int(seq-s.firstRetained()+1))
	}
}

// retain takes the notification numbered s.seq+1.
func (s *session) retain(text []byte) {
	s.seq++
	s.retained = appendNewest(s.retained, text, MaxRetained)
}

// announce retains a numbered notification and sends it. The log has it either way.
func (m *Machine) announce(s *session, text []byte) {
	s.retain(text)
	if s.conn != nil {
		m.send(s.conn, text)
	} else {
		m.audit(s, FromWorld, text)
	}
}

func (m *Machine) event(s *session, name string, detail map[string]any) {
	m.announce(s, notification(wire.MethodEvent, wire.Event{
		Event: name, StatusSeq: s.seq + 1, MonoTimeNS: m.sessionClock(s), Tick: m.tick(), Detail: detail,
	}))
}

func (m *Machine) broadcast(name string, detail map[string]any) {
	for _, s := range m.sessions {
		m.event(s, name, detail)
	}
}

func (m *Machine) setState(s *session, state wire.SessionState, cause string) {
	s.state = state
	m.announce(s, notification(wire.MethodSessionState, wire.SessionStatus{
		State: state, StatusSeq: s.seq + 1, MonoTimeNS: m.sessionClock(s), Reason: cause,
	}))
}

func (m *Machine) activate(s *session) {
	if s.state == wire.SessionStateReady {
		m.setState(s, wire.SessionStateActive, "first_activity")
	}
}

// attach puts a session on a connection, and logs the messages that led there.
func (m *Machine) attach(s *session, r call) {
	c := r.conn
	c.session, s.conn, s.Conn = s, c, c.id
	s.drivenNS = m.now
	s.telemetry.sinceNS = m.now
	m.audit(s, FromAgent, c.greeting[0])
	m.audit(s, FromWorld, c.greeting[1])
	m.audit(s, FromAgent, r.text)
	c.nextPingNS = m.now + m.pingPeriod()
	m.wakeAt(m.now) // the session's timers start
}

func (m *Machine) suspend(s *session, cause string) {
	s.conn, s.Conn = nil, 0
	s.suspendedNS, s.degraded = m.now, nil
	s.ticksLeft, s.ticking = 0, false
	// A submission not yet answered is as if it had never arrived.
	for _, a := range slices.Clone(s.open) {
		if a.status.State == "" {
			m.discard(a)
		}
	}
	m.gateway.SessionSuspended(&s.Session)
	m.setState(s, wire.SessionStateSuspended, cause)
	m.wakeAt(m.now)
}

func (m *Machine) resumeSession(r call) *wire.Error {
	var resume wire.SessionResume
	if refusal := decode(r.params, &resume); refusal != nil {
		return refusal
	}
	s, refusal := m.resumable(r.conn, resume)
	if refusal != nil {
		return refusal
	}
	if old := s.conn; old != nil {
		m.forget(old, "connection_replaced")
		m.gateway.Close(old.id, closePolicy, "replaced by session.resume")
	}
	m.attach(s, r)
	s.resumedNS = m.now
	m.revokeWhere(s, func(ch Channel) bool { return !ch.Command && !m.readable(s, r.conn.agent, ch.Name) })
	s.acknowledge(resume.LastStatusSeq)
	ready := m.describe(s)
	ready.ReplayToStatusSeq, ready.SafeState = new(s.seq), new(s.safeState)
	m.reply(r.request, ready)
	for _, text := range s.retained {
		m.send(r.conn, text)
	}
	m.setState(s, wire.SessionStateActive, "resumed")
	m.gateway.SessionResumed(&s.Session)
	return nil
}

func (m *Machine) resumable(c *connection, resume wire.SessionResume) (*session, *wire.Error) {
	i := slices.IndexFunc(m.sessions, func(s *session) bool { return sameSecret(s.Token, resume.SessionToken) })
	switch {
	case c.session != nil:
		return nil, refuse(wire.CodeSessionExists, "this connection has a session")
	case i < 0 && slices.Contains(m.closedTokens, resume.SessionToken):
		return nil, refuse(wire.CodeSessionExpired, "the session has closed; open a new one")
	case i < 0:
		return nil, refuse(wire.CodeSessionUnknown, "the world holds no such session; open a new one")
	}
	s := m.sessions[i]
	oldest := s.firstRetained()
	if s.conn != nil && len(s.retained) == MaxRetained {
		oldest++ // the report of the replaced connection pushes one out
	}
	switch {
	case c.role < s.role:
		return nil, refuse(wire.CodeForbidden, "an observer's credential cannot resume an agent's session")
	case s.closing != "":
		return nil, refuse(wire.CodeSessionExpired, "the session is closing")
	case resume.LastStatusSeq > s.seq:
		return nil, refuse(wire.CodeInvalidParams, "last_status_seq is beyond %d, the last sent", s.seq)
	case resume.LastStatusSeq+1 < oldest:
		return nil, refuse(wire.CodeSessionExpired, "notifications before %d were acknowledged or are beyond the %d retained", oldest, MaxRetained)
	}
	return s, nil
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (m *Machine) closeSession(r call) *wire.Error {
	s := r.conn.session
	if len(s.closers) >= maxWaiters {
		return refuse(wire.CodeBusy, "the session is closing already")
	}
	s.closers = append(s.closers, r.request)
	m.beginClose(s, "session_closed")
	return nil
}

// beginClose aborts the session's actions. Settling finishes the close once they have ended.
func (m *Machine) beginClose(s *session, cause string) {
	if s.closing != "" {
		return
	}
	s.closing = cause
	m.interruptEpisode(s)
	m.dropTickCall(s, refuse(wire.CodeSessionExpired, "the session is closing"))
	m.abortAll(s, wire.ReasonSessionClosed)
}

func (m *Machine) finishClose(s *session) {
	m.revokeWhere(s, func(Channel) bool { return true })
	m.setState(s, wire.SessionStateClosed, s.closing)
	for _, r := range s.closers {
		m.reply(r, empty)
	}
	for _, b := range s.bodies {
		b.holder = nil
	}
	m.sessions = without(m.sessions, s)
	m.closedTokens = appendNewest(m.closedTokens, s.Token, maxClosedTokens)
	m.gateway.SessionClosed(&s.Session)
	if c := s.conn; c != nil {
		c.session = nil
		if c.parting != nil {
			m.hangUp(c, c.parting.code, c.parting.reason)
		}
	}
}

// Shutdown tells every session, brings their actions to rest and closes everything.
func (m *Machine) Shutdown(now int64) {
	m.input(now, func() {
		if m.shutdown {
			return
		}
		m.shutdown = true
		m.broadcast(wire.EventWorldShutdown, nil)
		for _, c := range slices.Clone(m.connections) {
			m.part(c, "world_shutdown", parting{closeGoingAway, "world_shutdown"})
		}
		for _, s := range m.sessions {
			m.beginClose(s, "world_shutdown")
		}
	})
}

// Stopped reports that a shutdown is complete.
func (m *Machine) Stopped() bool { return m.shutdown && len(m.sessions) == 0 }
