package shared

import "github.com/awp-edge/awp-edge/runtime/internal/motion"

// RecordKind is what a Record holds.
type RecordKind uint8

// The kinds of record.
const (
	StateRecord    RecordKind = iota + 1 // a frame of a group's topic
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
	Group              motion.Group

	// The rest is for setpoints. Port is 0 for one that came through Put.
	Verdict   motion.Verdict
	Port      uint32
	Epoch     uint64
	SessionNS int64
}

// RecordHeadBytes precede the payload in the audit ring.
const RecordHeadBytes = 48

// AppendHead adds all but the payload.
func (r *Record) AppendHead(dst []byte) []byte {
	tags := uint64(r.Kind) | uint64(r.Group)<<8 | uint64(r.Verdict)<<16 | uint64(r.Port)<<32
	return AppendWords(dst, tags, r.Seq, uint64(r.TimeNS), uint64(r.LatenessNS), r.Epoch, uint64(r.SessionNS))
}

// Decode leaves the payload in src.
func (r *Record) Decode(src []byte) {
	tags := Word(src, 0)
	*r = Record{
		Kind: RecordKind(tags), Group: motion.Group(tags >> 8), Verdict: motion.Verdict(tags >> 16), Port: uint32(tags >> 32),
		Seq: Word(src, 1), TimeNS: int64(Word(src, 2)), LatenessNS: int64(Word(src, 3)),
		Epoch: Word(src, 4), SessionNS: int64(Word(src, 5)), Payload: src[RecordHeadBytes:],
	}
}
