package motion

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// Both ends of these encodings are the same binary, so they carry no version of their own.
const (
	orderHeaderBytes = 76
	// ReportBytes is the size of an encoded Report.
	ReportBytes = 80
)

// ErrEncoding reports bytes that Append did not write.
var ErrEncoding = errors.New("malformed order or report")

// MaxOrderBytes bounds the size of a valid order for any group of at most so many joints.
func MaxOrderBytes(joints int) int { return orderHeaderBytes + 8*min(MaxPoints*(1+joints), MaxValues) }

// NewOrder returns an order into which Decode reads any valid one without allocating.
func NewOrder() *Order {
	return &Order{
		Times:     make([]float64, 0, MaxPoints),
		Positions: make([]float64, 0, MaxValues),
	}
}

// Append adds the order's encoding to dst.
func (o *Order) Append(dst []byte) []byte {
	le := binary.LittleEndian
	dst = append(dst, byte(o.Kind), byte(o.Group), byte(o.Control), boolByte(o.Blend)|boolByte(o.Linear)<<1|boolByte(o.Track)<<2|boolByte(o.Slowed)<<3|boolByte(o.Reliable)<<4)
	dst = le.AppendUint64(dst, o.Source)
	dst = le.AppendUint64(dst, o.Epoch)
	dst = le.AppendUint64(dst, uint64(o.ClockOriginNS))
	dst = le.AppendUint64(dst, uint64(o.WatchdogNS))
	dst = le.AppendUint64(dst, uint64(o.StartNS))
	dst = packed.AppendFloats(dst, []float64{o.SpeedScale, o.MaxToolSpeed})
	dst = le.AppendUint32(dst, uint32(len(o.Times)))
	dst = le.AppendUint32(dst, uint32(len(o.Positions)))
	dst = le.AppendUint64(dst, o.FirstSeq)
	return packed.AppendFloats(packed.AppendFloats(dst, o.Times), o.Positions)
}

// Decode reads an order, reusing the capacity of Times and Positions.
func (o *Order) Decode(src []byte) error {
	if len(src) < orderHeaderBytes {
		return ErrEncoding
	}
	le := binary.LittleEndian
	times, positions := int(le.Uint32(src[60:])), int(le.Uint32(src[64:]))
	if len(src) != orderHeaderBytes+8*(times+positions) {
		return ErrEncoding
	}
	o.Kind, o.Group, o.Control = Kind(src[0]), Group(src[1]), Control(src[2])
	o.Blend, o.Linear, o.Track, o.Slowed = src[3]&1 != 0, src[3]&2 != 0, src[3]&4 != 0, src[3]&8 != 0
	o.Reliable, o.FirstSeq = src[3]&16 != 0, le.Uint64(src[68:])
	o.Source = le.Uint64(src[4:])
	o.Epoch = le.Uint64(src[12:])
	o.ClockOriginNS = int64(le.Uint64(src[20:]))
	o.WatchdogNS = int64(le.Uint64(src[28:]))
	o.StartNS = int64(le.Uint64(src[36:]))
	o.SpeedScale, o.MaxToolSpeed = readFloat(src[44:]), readFloat(src[52:])
	o.Times = readFloats(o.Times, src[orderHeaderBytes:], times)
	o.Positions = readFloats(o.Positions, src[orderHeaderBytes+8*times:], positions)
	return nil
}

// Append adds the report's encoding to dst.
func (r *Report) Append(dst []byte) []byte {
	le := binary.LittleEndian
	dst = append(dst, byte(r.Event), byte(r.Group), byte(r.Cause), byte(r.Envelope))
	dst = le.AppendUint32(dst, uint32(r.Joint))
	for _, v := range [...]uint64{r.Epoch, uint64(r.TimeNS), r.Applied, r.Refused, r.Clamped, r.LastSeq} {
		dst = le.AppendUint64(dst, v)
	}
	return packed.AppendFloats(dst, []float64{r.Fraction, r.Value, r.Bound})
}

// Decode reads a report.
func (r *Report) Decode(src []byte) error {
	if len(src) != ReportBytes {
		return ErrEncoding
	}
	le := binary.LittleEndian
	*r = Report{
		Event: Event(src[0]), Group: Group(src[1]), Cause: Cause(src[2]), Envelope: Envelope(src[3]),
		Joint: int32(le.Uint32(src[4:])),
		Epoch: le.Uint64(src[8:]), TimeNS: int64(le.Uint64(src[16:])),
		Applied: le.Uint64(src[24:]), Refused: le.Uint64(src[32:]),
		Clamped: le.Uint64(src[40:]), LastSeq: le.Uint64(src[48:]),
		Fraction: readFloat(src[56:]), Value: readFloat(src[64:]), Bound: readFloat(src[72:]),
	}
	return nil
}

func boolByte(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func readFloat(src []byte) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(src))
}

func readFloats(dst []float64, src []byte, count int) []float64 {
	dst = slices.Grow(dst[:0], count)[:count]
	for i := range dst {
		dst[i] = readFloat(src[8*i:])
	}
	return dst
}
