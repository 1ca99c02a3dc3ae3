package topic

import (
	"encoding/binary"
	"fmt"

	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// The layouts are drawn in docs/bindings/shm.md.
const (
	segmentMagic  = "AWPT"
	layoutVersion = 1
	bodyOffset    = 128  // of the slot or ring
	poolOffset    = 4096 // of the first buffer
	headerBytes   = 48   // of a frame; with a cell's own fields it fills one cache line
)

// The limits of a topic.
const (
	// MaxSlotPayloadBytes is the largest payload that readers copy. Larger ones are lent.
	MaxSlotPayloadBytes = 2048
	MaxPayloadBytes     = 1 << 30
	MaxReaders          = 256
	MaxQuota            = 16
	DefaultQuota        = 3
	minRingRoomBytes    = 256 << 10
)

// Kind is the structure that carries a topic's frames.
type Kind uint32

// The kinds of topic.
const (
	BySize Kind = iota // Slot up to MaxSlotPayloadBytes, else Pool
	Slot
	Pool
	Ring // reliable and for one reader, who maps it writable: a session's own channel
)

// Geometry sizes a topic.
type Geometry struct {
	MaxPayloadBytes int
	// MaxReaders counts agents and in-process readers alike. Zero means one.
	// A pool holds MaxReaders × Quota + 2 buffers; for a slot, readers cost nothing.
	MaxReaders int
	// Quota is how many frames of a pool one reader may hold. Zero means DefaultQuota.
	Quota int
	Kind  Kind
}

type layout struct {
	Geometry
	bodyBytes, buffers, totalBytes int
}

func (g Geometry) layout() (layout, error) {
	g.MaxReaders = max(g.MaxReaders, 1)
	if g.Kind == BySize {
		g.Kind = Slot
		if g.MaxPayloadBytes > MaxSlotPayloadBytes {
			g.Kind = Pool
		}
	}
	if g.Kind != Pool {
		g.Quota = 0
	} else if g.Quota == 0 {
		g.Quota = DefaultQuota
	}
	if g.MaxPayloadBytes < 1 || g.MaxPayloadBytes > MaxPayloadBytes || g.MaxReaders > MaxReaders ||
		uint(g.Quota) > MaxQuota || g.Kind > Ring || g.Kind == Ring && g.MaxReaders > 1 {
		return layout{}, fmt.Errorf("impossible topic %+v: the limits are 1 to %d payload bytes, %d readers and a quota of %d", g, MaxPayloadBytes, MaxReaders, MaxQuota)
	}
	l := layout{Geometry: g, bodyBytes: ringbuf.SlotBytes(headerBytes + g.MaxPayloadBytes)}
	if g.Kind == Ring {
		l.bodyBytes = ringbuf.RingBytes(max(minRingRoomBytes, ringbuf.RecordBytes(headerBytes+g.MaxPayloadBytes)))
	}
	l.totalBytes = bodyOffset + l.bodyBytes
	if g.Kind == Pool {
		l.bodyBytes, l.buffers = ringbuf.SlotBytes(headerBytes), g.MaxReaders*g.Quota+2
		l.totalBytes = poolOffset + ringbuf.PoolBytes(l.buffers, g.MaxPayloadBytes)
	}
	return l, nil
}

func (l *layout) body(mem []byte) []byte { return mem[bodyOffset : bodyOffset+l.bodyBytes] }

func (l *layout) pool(mem []byte) (*ringbuf.Pool, error) {
	return ringbuf.NewPool(mem[poolOffset:l.totalBytes], l.buffers)
}

// describe is the start of a segment. Its last three fields spare other languages the arithmetic.
func (l *layout) describe() []byte {
	stride := 0
	if l.Kind == Pool {
		stride = ringbuf.PoolBytes(1, l.MaxPayloadBytes)
	}
	description := []byte(segmentMagic)
	for _, field := range []int{layoutVersion, int(l.Kind), l.MaxPayloadBytes, l.MaxReaders, l.Quota, l.bodyBytes, l.buffers, stride} {
		description = binary.LittleEndian.AppendUint32(description, uint32(field))
	}
	return description
}

func readLayout(mem []byte) (layout, error) {
	if len(mem) < bodyOffset || string(mem[:4]) != segmentMagic {
		return layout{}, fmt.Errorf("the segment holds no topic: %w", ringbuf.ErrCorrupt)
	}
	field := func(offset int) int { return int(binary.LittleEndian.Uint32(mem[offset:])) }
	if version := field(4); version != layoutVersion {
		return layout{}, fmt.Errorf("the segment has layout version %d, and this program knows only version %d", version, layoutVersion)
	}
	l, err := Geometry{Kind: Kind(field(8)), MaxPayloadBytes: field(12), MaxReaders: field(16), Quota: field(20)}.layout()
	if err == nil && l.totalBytes > len(mem) {
		err = fmt.Errorf("the topic needs %d bytes, and its segment has %d: %w", l.totalBytes, len(mem), ringbuf.ErrGeometry)
	}
	return l, err
}

// Bytes is the size of the topic's segment.
func (g Geometry) Bytes() (int, error) {
	l, err := g.layout()
	return l.totalBytes, err
}

// Format lays an empty topic over the start of mem, such as a named segment's.
// It leaves alone a pool's buffers and everything after Geometry.Bytes.
func Format(mem []byte, g Geometry) error {
	l, err := g.layout()
	if err != nil {
		return err
	}
	if len(mem) < l.totalBytes {
		return fmt.Errorf("the topic needs %d bytes, and its segment has %d", l.totalBytes, len(mem))
	}
	clear(mem[:bodyOffset+l.bodyBytes])
	copy(mem, l.describe())
	return nil
}

// Create makes a sealed segment holding an empty topic, for OpenWriter here or in another process.
func Create(name string, g Geometry) (*shm.Segment, error) {
	l, err := g.layout()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	segment, err := shm.Create(name, l.totalBytes)
	if err == nil {
		copy(segment.Bytes(), l.describe())
	}
	return segment, err
}

// header precedes each payload, or in a pool names its buffer.
type header [headerBytes]byte

func (h *header) encode(frame *wire.Frame, payloadBytes, buffer int) {
	le := binary.LittleEndian
	le.PutUint64(h[0:], frame.Seq)
	le.PutUint64(h[8:], uint64(frame.MonoTimeNS))
	le.PutUint64(h[16:], uint64(frame.SendTimeNS))
	le.PutUint64(h[24:], frame.Tick)
	le.PutUint64(h[32:], uint64(frame.SimTimeNS))
	le.PutUint64(h[40:], uint64(uint32(payloadBytes))|uint64(frame.Flags)<<32|uint64(frame.Has)<<40|uint64(buffer)<<48)
}

func (h *header) seq() uint64 { return binary.LittleEndian.Uint64(h[0:]) }

func (h *header) monoTimeNS() int64 { return int64(binary.LittleEndian.Uint64(h[8:])) }

func (h *header) payloadBytes() int { return int(binary.LittleEndian.Uint32(h[40:])) }

func (h *header) buffer() int { return int(binary.LittleEndian.Uint16(h[46:])) }

// decode sets all but the frame's channel and payload. Reserved bits are ignored.
func (h *header) decode(frame *wire.Frame) {
	le := binary.LittleEndian
	frame.Seq = h.seq()
	frame.MonoTimeNS = h.monoTimeNS()
	frame.SendTimeNS = int64(le.Uint64(h[16:]))
	frame.Tick = le.Uint64(h[24:])
	frame.SimTimeNS = int64(le.Uint64(h[32:]))
	frame.Flags = wire.Flags(h[44]) & (wire.Keyframe | wire.EndOfBurst | wire.Resync)
	frame.Has = wire.Extensions(h[45]) & (wire.HasTick | wire.HasSimTime | wire.HasSendTime)
}

// splitRecord checks a private copy of a record from a slot or ring.
func splitRecord(record []byte, maxPayloadBytes int) (*header, []byte, error) {
	if len(record) < headerBytes {
		return nil, nil, errMalformed
	}
	h, payload := (*header)(record), record[headerBytes:]
	if h.payloadBytes() != len(payload) || len(payload) > maxPayloadBytes || wire.Flags(h[44])&(wire.Resync|wire.Keyframe) == wire.Resync {
		return nil, nil, errMalformed
	}
	return h, payload, nil
}

var errMalformed = fmt.Errorf("malformed frame: %w", ringbuf.ErrCorrupt)
