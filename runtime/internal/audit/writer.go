package audit

import (
	"os"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
)

const (
	// writeInterval is how often the writer looks at the queue, so that callers never wake a thread.
	writeInterval = 25 * time.Millisecond
	idleInterval  = time.Minute
	batchBytes    = 128 << 10
	// maxEndedWaiting bounds the closed sessions whose last records wait for a failing disk.
	maxEndedWaiting = 256
	warnInterval    = 10 * time.Second
)

// writer is the one goroutine that touches the disk.
type writer struct {
	log      *Log
	store    *store
	sessions map[*Session]struct{}
	body     []byte

	lastError  error
	warnedAt   time.Time
	warnedLost uint64
}

func newWriter(l *Log) (*writer, error) {
	store, err := openStore(l)
	if err != nil {
		return nil, err
	}
	return &writer{log: l, store: store, sessions: map[*Session]struct{}{}}, nil
}

func (w *writer) run() {
	defer close(w.log.stopped)
	timer := time.NewTimer(0)
	for {
		select {
		case <-timer.C:
		case <-w.log.opened:
		case <-w.log.stopping.Done():
			w.shutDown()
			return
		}
		w.writeQueued()
		if len(w.sessions) > 0 {
			timer.Reset(writeInterval)
		} else {
			timer.Reset(idleInterval)
		}
	}
}

func (w *writer) writeQueued() {
	for s := range w.sessions {
		if s.chain.removed() {
			w.replaceRemoved(s)
		}
	}
	for e := w.log.takeQueued(); e != nil; e = e.next {
		w.take(e)
		e.session.queuedBytes.Add(-e.cost)
		w.log.queuedBytes.Add(-e.cost)
	}
	for s := range w.sessions {
		if s.queuedBytes.Load() == 0 && s.lost.Load() > 0 { // no later record has come to carry the count
			s.beginBatch()
			s.chain.addGap(s.lost.Swap(0), auditlog.GapOverload)
		}
		w.flush(s)
	}
	w.keepBudget()
	w.warn()
}

func (w *writer) take(e *entry) {
	s, c := e.session, &e.session.chain
	if c.ended { // it raced with Close
		w.log.lost.Add(1)
		return
	}
	if e.kind == auditlog.KindFrame && w.log.config.Summary {
		if c.lastNS = e.timeNS; e.lostSince > 0 {
			s.beginBatch()
			c.addGap(e.lostSince, auditlog.GapOverload)
		}
		s.summarize(e)
		return
	}
	var kind auditlog.Kind
	w.body, kind = w.log.redactor.appendBody(w.body[:0], e)
	if e.kind == auditlog.KindHeader {
		c.header, c.part = append([]byte(nil), w.body...), 1
		w.sessions[s] = struct{}{}
		s.beginBatch()
		return
	}
	c.lastNS = e.timeNS
	s.beginBatch()
	c.addGap(e.lostSince, auditlog.GapOverload)
	if e.kind == auditlog.KindEnd {
		c.ended = true
		return
	}
	c.add(nil, e.direction, kind, w.body)
	c.batchRecords++
	if len(c.batch) >= w.store.batchBytes {
		w.flush(s)
		w.keepBudget()
	}
}

// flush writes a session's batch, then ends its file if the session or the part is over.
func (w *writer) flush(s *Session) {
	c := &s.chain
	s.endRuns()
	if c.ended || c.unwritten > 0 {
		s.beginBatch()
	}
	if c.ended {
		c.add(nil, FromWorld, auditlog.KindEnd, []byte("{}"))
	}
	written := len(c.batch) == 0 || w.write(s)
	switch {
	case c.ended && (written || len(w.sessions) > maxEndedWaiting):
		w.store.retire(c)
		delete(w.sessions, s)
	case written && w.store.partIsOver(c):
		w.rotate(s)
	}
}

func (w *writer) write(s *Session) bool {
	err := s.writeBatch()
	if err != nil {
		w.lastError = err
	}
	return err == nil
}

// rotate closes the session's current part, so that the budget and retention can delete it.
func (w *writer) rotate(s *Session) bool {
	c := &s.chain
	s.beginBatch()
	c.add(nil, FromWorld, auditlog.KindContinued, []byte("{}"))
	if !w.write(s) {
		return false
	}
	w.store.retire(c)
	c.part++
	s.beginBatch()
	w.write(s) // at once, since a part that is promised and missing fails verification
	return true
}

// replaceRemoved goes on in a new part, which owns up to what the last one held.
func (w *writer) replaceRemoved(s *Session) {
	c := &s.chain
	w.log.config.Logger.Error().Str("file", c.path).Uint64("lost_records", c.records).
		Msg("the audit log of an open session was deleted, moved or cut; it goes on in a new part")
	w.log.lost.Add(c.records)
	w.warnedLost += c.records
	w.store.retire(c)
	_ = os.Mkdir(w.log.config.Dir, 0o700) // in case that went too; the write tells of a failure
	c.part++
	s.beginBatch()
	c.addGap(c.records, auditlog.GapRemoved)
}

// keepBudget deletes old files, and then the largest open ones' past.
func (w *writer) keepBudget() {
	for !w.store.prune() {
		var largest *Session
		for s := range w.sessions {
			if !s.chain.ended && (largest == nil || s.chain.size > largest.chain.size) {
				largest = s
			}
		}
		// A part that holds little beside its header would come back just as large.
		if largest == nil || largest.chain.size <= 2*int64(len(largest.chain.header)+1024) || !w.rotate(largest) {
			return
		}
	}
}

func (w *writer) warn() {
	lost := w.log.lost.Load()
	if (lost == w.warnedLost && w.lastError == nil) || time.Since(w.warnedAt) < warnInterval {
		return
	}
	w.log.config.Logger.Error().Err(w.lastError).Uint64("lost_records", lost).Str("dir", w.log.config.Dir).
		Msg("the audit log cannot keep up, or its disk fails; gap records mark what is lost")
	w.warnedAt, w.warnedLost, w.lastError = time.Now(), lost, nil
}

func (w *writer) shutDown() {
	w.writeQueued()
	for s := range w.sessions {
		s.Close(s.chain.lastNS)
	}
	w.warnedAt = time.Time{}
	w.writeQueued()
	for s := range w.sessions {
		w.store.retire(&s.chain)
	}
	w.store.close()
}
