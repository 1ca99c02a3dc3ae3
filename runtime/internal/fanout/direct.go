package fanout

import (
	"bytes"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/wire"
)

// sendersName is the hub's own name among a topic's readers.
const sendersName = "senders"

// tap is a stretch of a topic that one session could read in place. The hub cannot see
// which of those frames the agent took, so it audits them all. It is under Hub.routing.
type tap struct {
	sub       *subscription
	channel   Grant
	binding   string
	seqOffset uint64
	firstSeq  uint64
	// nextSeq is the first frame yet to be audited, and lastSeq the last that will be.
	nextSeq, lastSeq uint64
	endedNS          int64 // zero while the session reads
}

type tappedFrame struct {
	log    *audit.Session
	record audit.Frame
}

// Direct implements topic.DirectFeed.
func (f *feed) Direct() (topic.Shared, uint64) {
	sub, source, hub := f.sub, f.sub.source, f.sub.source.hub
	hub.routing.Lock()
	f.routing.offeredDirect = true
	if sub.feed != f || sub.tap == nil && !sub.mayReadInPlace() {
		hub.routing.Unlock()
		return nil, 0
	}
	var first *frame
	var tapped []tappedFrame
	if sub.tap == nil {
		first = source.current(sub.session)
		t := &tap{sub: sub, channel: sub.grant, binding: f.binding, firstSeq: source.routing.seq + 1, lastSeq: math.MaxUint64}
		if first != nil {
			t.firstSeq = first.hold().seq
		}
		t.nextSeq, t.seqOffset = t.firstSeq, sub.seq+1-t.firstSeq
		sub.clearQueue()
		sub.tap, f.tap, source.routing.taps = t, t, append(source.routing.taps, t)
		if first != nil {
			tapped = t.see(nil, first, max(rt.Now(), first.capturedNS))
		}
	}
	offset := sub.tap.seqOffset
	hub.routing.Unlock()
	hub.auditTapped(first, tapped)
	first.release()
	return source.shared, offset
}

// FirstSeq is, after Direct, the topic's seq of the first frame that the session may be shown.
// An earlier one is stale, or older than the session.
func (f *feed) FirstSeq() uint64 {
	if f.tap == nil {
		return 0
	}
	return f.tap.firstSeq
}

func (sub *subscription) mayReadInPlace() bool {
	source, readers := sub.source, 0
	for _, t := range source.routing.taps {
		if t.endedNS == 0 && t != sub.tap {
			readers++
		}
	}
	return source.shared != nil && !sub.reduced() && readers < source.maxDirect
}

// untap ends the reading in place. The agent learns of that a moment later, so seq
// leaps well past what it may yet see. A gap before a resync frame is no loss.
func (sub *subscription) untap() {
	if source := sub.source; sub.tap != nil {
		source.probeTopic()
		sub.seq, sub.tap = source.routing.seq+sub.tap.seqOffset+uint64(source.config.RateHz)+1, nil
	}
}

// end fixes the last frame to audit, once the binding has told the agent that the channel is over.
func (t *tap) end() {
	if source := t.sub.source; t.endedNS == 0 {
		source.probeTopic()
		t.lastSeq, t.endedNS = source.routing.seq, rt.Now()
	}
}

// AuditDirect records a frame of a topic from AddTopic for the sessions that read it in place, and for recorders. Call it
// for every frame, in order, from one goroutine, within 50 ms. Times are monotonic. It keeps nothing.
func (s *Source) AuditDirect(seq uint64, capturedNS, sentNS int64, payload []byte) {
	f := frame{seq: seq, capturedNS: capturedNS}
	s.hub.routing.Lock()
	tapped := s.tapped(&f, max(sentNS, capturedNS))
	if len(s.routing.tracks) > 0 {
		s.record(&frame{seq: seq, capturedNS: capturedNS, payload: bytes.Clone(payload)})
	}
	s.hub.routing.Unlock()
	if len(tapped) > 0 {
		record(tapped, s.hub.config.Audit.Digest(payload))
	}
}

func (s *Source) tapped(f *frame, sentNS int64) (all []tappedFrame) {
	for _, t := range s.routing.taps {
		all = t.see(all, f, sentNS)
	}
	return all
}

func (t *tap) see(all []tappedFrame, f *frame, sentNS int64) []tappedFrame {
	if f.seq < t.nextSeq || f.seq > t.lastSeq {
		return all
	}
	session := t.sub.session
	session.log.Lost(f.seq - t.nextSeq)
	t.nextSeq = f.seq + 1
	t.sub.meter.count(sentNS - f.capturedNS)
	header := wire.Frame{
		ChannelID: t.channel.ID, Flags: wire.Keyframe, Has: wire.HasSendTime, Seq: f.seq + t.seqOffset,
		MonoTimeNS: f.capturedNS - session.originNS, SendTimeNS: sentNS - session.originNS,
	}
	if f.seq == t.firstSeq {
		header.Flags |= wire.Resync
	}
	t.sub.lastTimeNS = max(t.sub.lastTimeNS, f.capturedNS)
	return append(all, tappedFrame{session.log, audit.Frame{Header: header, Channel: t.channel.Name, Binding: t.binding}})
}

func (h *Hub) auditTapped(f *frame, tapped []tappedFrame) {
	if len(tapped) > 0 {
		record(tapped, f.digestFor(h.config.Audit))
	}
}

func record(tapped []tappedFrame, digest *audit.Digest) {
	for _, t := range tapped {
		t.record.Digest = digest
		t.log.Frame(t.record.Header.SendTimeNS, audit.FromWorld, t.record)
	}
}

// expireTaps forgets ended taps, and owns up to the frames that never came to be audited.
func (s *Source) expireTaps(nowNS int64) {
	s.routing.taps = slices.DeleteFunc(s.routing.taps, func(t *tap) bool {
		if t.endedNS == 0 || t.nextSeq <= t.lastSeq && nowNS-t.endedNS < int64(logLinger) {
			return false
		}
		t.sub.session.log.Lost(t.lastSeq + 1 - min(t.nextSeq, t.lastSeq+1))
		return true
	})
}
