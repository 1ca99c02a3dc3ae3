package servo

import (
	"runtime"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// RecordKind is what a Record holds.
type RecordKind uint8

// The kinds of record.
const (
	StateRecord    RecordKind = iota + 1 // a frame of the joints topic
	SetpointRecord                       // a setpoint that the loop took from a slot
)

// Record is the loop's copy of one frame, for the audit log.
type Record struct {
	Kind RecordKind
	// Seq is the topic's for a state, and the agent's for a setpoint.
	Seq uint64
	// TimeNS is when the tick began, and LatenessNS how long after its deadline that was.
	TimeNS, LatenessNS int64
	Payload            []byte

	// The rest is for setpoints. Port is 0 for one that came through Put.
	Group     motion.Group
	Verdict   motion.Verdict
	Port      uint32
	Epoch     uint64
	SessionNS int64
}

const recordHeadBytes = 48

func (r *Record) appendHead(dst []byte) []byte {
	tags := uint64(r.Kind) | uint64(r.Group)<<8 | uint64(r.Verdict)<<16 | uint64(r.Port)<<32
	return appendWords(dst, tags, r.Seq, uint64(r.TimeNS), uint64(r.LatenessNS), r.Epoch, uint64(r.SessionNS))
}

func (r *Record) decode(src []byte) {
	tags := word(src, 0)
	*r = Record{
		Kind: RecordKind(tags), Group: motion.Group(tags >> 8), Verdict: motion.Verdict(tags >> 16), Port: uint32(tags >> 32),
		Seq: word(src, 1), TimeNS: int64(word(src, 2)), LatenessNS: int64(word(src, 3)),
		Epoch: word(src, 4), SessionNS: int64(word(src, 5)), Payload: src[recordHeadBytes:],
	}
}

// ReadAudit passes each waiting record to visit, which must not keep it. The loop never waits
// for this: after a few seconds unread, new records are lost and counted in Stats.AuditDropped.
// Any goroutine may call it, after Close too.
func (s *Servo) ReadAudit(visit func(*Record)) {
	defer runtime.KeepAlive(s)
	a := &s.audit
	a.Lock()
	defer a.Unlock()
	// The bound ends the call even if visit is slower than the loop.
	for read := 0; read < auditRingBytes; read += len(a.buffer) {
		var ok bool
		if a.buffer, ok, _ = a.ring.Read(a.buffer); !ok {
			return
		}
		a.record.decode(a.buffer)
		visit(&a.record)
	}
}
