package audit

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/wire"
)

// The sides that a record can come from.
const (
	FromAgent = auditlog.FromAgent
	FromWorld = auditlog.FromWorld
)

// entryBytes is about what a queued record costs beside its data.
const entryBytes = 256

// entry is a record that waits for the writer.
type entry struct {
	next      *entry
	session   *Session
	cost      int64
	lostSince uint64 // records of the session dropped just before this one

	kind      auditlog.Kind
	direction auditlog.Direction
	timeNS    int64
	data      []byte // a message
	value     any    // a header, note or snapshot, which the writer marshals
	frame     Frame
}

// Frame is one observation or command as a session sent or was sent it.
type Frame struct {
	// Header's payload is ignored.
	Header           wire.Frame
	Channel, Binding string
	// Verdict optionally says what became of a command.
	Verdict string
	Digest  *Digest
}

// Session is one session's log. No method blocks or takes a lock, and times are on
// the session clock. A record that comes after Close counts as lost.
type Session struct {
	log         *Log
	id          string
	started     time.Time // a label only
	queuedBytes atomic.Int64
	lost        atomic.Uint64 // dropped, and not yet attached to an entry
	closed      atomic.Bool

	chain chain // the writer's
}

// Begin starts the log of a session, whose id names the file. The header is marshalled
// later, so it must not change; it should hold the manifests and the grants.
func (l *Log) Begin(sessionID string, header any) *Session {
	s := &Session{log: l, id: sessionID, started: time.Now()}
	// Headers may overdraw the queue, so that a session's losses have a file to be told in.
	if l.queuedBytes.Load() > 2*l.config.QueueBytes {
		s.chain.refused = true
		l.lost.Add(1)
		return s
	}
	s.push(&entry{kind: auditlog.KindHeader, direction: FromWorld, value: header, cost: 64 * entryBytes})
	select {
	case l.opened <- struct{}{}:
	default:
	}
	return s
}

// Message records a control message as it was on the wire, valid or not. It copies the bytes.
// Inline frames are recorded by Frame instead.
func (s *Session) Message(timeNS int64, direction auditlog.Direction, message []byte) {
	if cost := int64(entryBytes + len(message)); s.admit(cost) {
		s.push(&entry{kind: auditlog.KindMessage, direction: direction, timeNS: timeNS, data: bytes.Clone(message), cost: cost})
	}
}

// Note records what no message to this session tells, such as an operator's approval
// or a status held back during a suspension. The body is marshalled and redacted later.
func (s *Session) Note(timeNS int64, body any) {
	if cost := int64(4 * entryBytes); s.admit(cost) {
		s.push(&entry{kind: auditlog.KindNote, direction: FromWorld, timeNS: timeNS, value: body, cost: cost})
	}
}

// Snapshot records the state behind a snapshot token in a replay bundle: the initial one,
// and any that the session restores. It keeps state, and does nothing in a plain log.
func (s *Session) Snapshot(timeNS int64, token string, initial bool, state []byte) {
	if cost := int64(entryBytes + len(state)); s.log.config.Payloads && s.admit(cost) {
		body := auditlog.Snapshot{Token: token, Initial: initial, State: state}
		s.push(&entry{kind: auditlog.KindSnapshot, direction: FromWorld, timeNS: timeNS, value: body, cost: cost})
	}
}

// Frame records an observation, from the world, or a command, from the agent.
func (s *Session) Frame(timeNS int64, direction auditlog.Direction, frame Frame) {
	if !s.admit(entryBytes) {
		return
	}
	frame.Header.Payload = nil
	e := &entry{kind: auditlog.KindFrame, direction: direction, timeNS: timeNS, frame: frame, cost: entryBytes}
	if payload := frame.Digest.payload; payload != nil {
		// Payloads stop at three quarters of the room, which leaves the rest for hashes and messages.
		if s.fits(int64(len(payload)) + s.log.config.QueueBytes/8) {
			e.data, e.cost = payload, e.cost+int64(len(payload))
		} else {
			s.log.omitted.Add(1)
		}
	}
	e.frame.Digest = &Digest{hash: frame.Digest.hash}
	s.push(e)
}

// Lost records that frames went by unseen, as when the servo's ring overflowed.
func (s *Session) Lost(records uint64) {
	s.lost.Add(records)
	s.log.lost.Add(records)
}

// Close ends the file, after the session's last message.
func (s *Session) Close(timeNS int64) {
	if !s.closed.Swap(true) && !s.chain.refused {
		s.push(&entry{kind: auditlog.KindEnd, direction: FromWorld, timeNS: timeNS, cost: entryBytes})
	}
}

func (s *Session) fits(cost int64) bool {
	limit := s.log.config.QueueBytes
	return s.queuedBytes.Load()+cost <= limit/2 && s.log.queuedBytes.Load()+cost <= limit
}

func (s *Session) admit(cost int64) bool {
	if s.closed.Load() || s.chain.refused || !s.fits(cost) {
		s.Lost(1)
		return false
	}
	return true
}

func (s *Session) push(e *entry) {
	e.session, e.lostSince = s, s.lost.Swap(0)
	s.queuedBytes.Add(e.cost)
	s.log.queuedBytes.Add(e.cost)
	for {
		e.next = s.log.newest.Load()
		if s.log.newest.CompareAndSwap(e.next, e) {
			return
		}
	}
}

// takeQueued empties the queue and returns its oldest entry.
func (l *Log) takeQueued() (oldest *entry) {
	for e := l.newest.Swap(nil); e != nil; {
		e.next, oldest, e = oldest, e, e.next
	}
	return oldest
}
