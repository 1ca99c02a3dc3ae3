package ringbuf

import (
	"slices"
	"sync/atomic"
)

// Pool is a row of equal buffers that one writer lends to many readers without copying.
// A slot names the latest buffer, and each reader has Pins of its own.
//
//	writer: publish the next buffer in the slot; full fence; Pick, which loads the pins
//	reader: read the slot; Pin; keep the buffer only if SlotReader.Current
//
// Each side stores and then loads what the other stores, so at least one sees the other:
// either the writer sees the pin, or the reader sees that its buffer is no longer the
// latest. Pin is a full fence. The writer's is any read-modify-write of sync/atomic.
//
// With two buffers more than all the readers have pins, Pick always succeeds.
type Pool struct {
	mem    []byte
	stride int
	busy   []bool // as of the last Pick, and of the buffers given out since
	spares int    // how many more Spare may give out
}

const (
	pageBytes = 4096
	// maxSpares trades fewer looks at the pins against more buffers in the cache.
	maxSpares = 3
)

// PoolBytes is the size of a pool. Its buffers start at multiples of 4096 bytes.
func PoolBytes(buffers, bufferBytes int) int { return buffers * roundUp(bufferBytes, pageBytes) }

// NewPool divides mem into buffers.
func NewPool(mem []byte, buffers int) (*Pool, error) {
	if buffers < 2 || len(mem) == 0 || len(mem) != PoolBytes(buffers, len(mem)/buffers) {
		return nil, ErrGeometry
	}
	return &Pool{mem: mem, stride: len(mem) / buffers, busy: make([]bool, buffers)}, nil
}

// Buffer returns a buffer's first length bytes, or ErrCorrupt if the pool has no such bytes.
func (p *Pool) Buffer(index, length int) ([]byte, error) {
	if uint(index) >= uint(len(p.busy)) || uint(length) > uint(p.stride) {
		return nil, ErrCorrupt
	}
	start := index * p.stride
	return p.mem[start : start+length : start+length], nil
}

// Pick finds a buffer that is neither pinned nor the latest, or returns -1. It prefers low
// indexes, so that few buffers take up cache. Latest is -1 before the first publication.
func (p *Pool) Pick(latest int, readers []Pins) int {
	clear(p.busy)
	p.mark(latest)
	for _, pins := range readers {
		for place := range pins.Len() {
			p.mark(pins.At(place))
		}
	}
	p.spares = maxSpares + 1
	return p.Spare()
}

// Spare is another buffer that the last Pick found free, or -1. It is free still, since readers
// keep only the latest. Unlike Pick it leaves the pins in their readers' caches.
func (p *Pool) Spare() int {
	if p.spares == 0 {
		return -1
	}
	p.spares--
	index := slices.Index(p.busy, false)
	p.mark(index)
	return index
}

func (p *Pool) mark(index int) {
	if uint(index) < uint(len(p.busy)) {
		p.busy[index] = true
	}
}

// Pins are the buffers that one reader has borrowed: a u32 for each place in its quota,
// holding zero or a buffer's index plus one. Only that reader writes them.
type Pins struct{ mem []byte }

// NewPins uses four bytes of mem for each place.
func NewPins(mem []byte) (Pins, error) {
	if len(mem)%4 != 0 || !aligned(mem) {
		return Pins{}, ErrGeometry
	}
	return Pins{mem}, nil
}

// Len is the reader's quota.
func (p Pins) Len() int { return len(p.mem) / 4 }

// At is the buffer pinned at a place, or -1.
func (p Pins) At(place int) int { return int(atomic.LoadUint32(word32(p.mem, 4*place))) - 1 }

// Vacant finds a place that pins nothing, or returns -1.
func (p Pins) Vacant() int {
	for place := range p.Len() {
		if p.At(place) < 0 {
			return place
		}
	}
	return -1
}

// Pin claims a buffer at a vacant place.
func (p Pins) Pin(place, buffer int) { atomic.SwapUint32(word32(p.mem, 4*place), uint32(buffer+1)) }

// Unpin gives a buffer back, after every earlier read of it. Any goroutine may call it.
func (p Pins) Unpin(place int) { storeRelease32(word32(p.mem, 4*place), 0) }
