package ringbuf

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync/atomic"
)

// A ring has one writer and one reader:
//
//	0    u64  written: bytes ever published, stored by the writer
//	128  u64  consumed: bytes ever taken, stored by the reader
//	256  data, a power of two long
//
// A record is a u64 length and then its bytes, padded to a multiple of 8. It starts at
// its cursor modulo the data's size, and may wrap. Until written moves nothing of it is
// visible, so a writer that dies leaves no partial record.
//
// Each cursor is released by its owner and acquired by the other end, and nobody touches
// bytes that the other may be using. That needs no further fence on arm64.
const (
	ringConsumedOffset = linePairBytes
	ringDataOffset     = 2 * linePairBytes
	recordPrefixBytes  = 8
)

// RecordBytes is the room that a record of this length takes in a ring.
func RecordBytes(length int) int { return recordPrefixBytes + roundUp(length, 8) }

// RingBytes is the size of a ring with at least this much room.
func RingBytes(room int) int {
	return ringDataOffset + 1<<bits.Len(uint(max(room, linePairBytes)-1))
}

type ring struct {
	written, consumed *uint64
	data              []byte
}

func splitRing(mem []byte) (ring, error) {
	if len(mem) != RingBytes(len(mem)-ringDataOffset) || !aligned(mem) {
		return ring{}, ErrGeometry
	}
	return ring{word64(mem, 0), word64(mem, ringConsumedOffset), mem[ringDataOffset:]}, nil
}

func (r *ring) from(cursor uint64) []byte { return r.data[cursor&uint64(len(r.data)-1):] }

// used is the distance between two cursors, if correct peers could have left them so.
func (r *ring) used(written, consumed uint64) (int, error) {
	if written-consumed > uint64(len(r.data)) || (written|consumed)%8 != 0 {
		return 0, ErrCorrupt
	}
	return int(written - consumed), nil
}

// RingWriter is the producing end of a ring.
type RingWriter struct {
	ring
	cursor uint64
	room   int // known to be free; the reader's cursor is fetched only when this runs out
}

// NewRingWriter attaches to a ring, and continues where an earlier writer stopped or died.
func NewRingWriter(mem []byte) (*RingWriter, error) {
	r, err := splitRing(mem)
	if err != nil {
		return nil, err
	}
	return &RingWriter{ring: r, cursor: atomic.LoadUint64(r.written)}, nil
}

// Write publishes head followed by body as one record, or returns ErrFull and writes nothing.
func (w *RingWriter) Write(head, body []byte) error {
	length := len(head) + len(body)
	size := RecordBytes(length)
	if size > len(w.data) {
		return ErrTooLarge
	}
	if size > w.room {
		used, err := w.used(w.cursor, atomic.LoadUint64(w.consumed))
		if err != nil {
			return err
		}
		if w.room = len(w.data) - used; size > w.room {
			return ErrFull
		}
	}
	binary.LittleEndian.PutUint64(w.from(w.cursor), uint64(length))
	w.put(w.cursor+recordPrefixBytes, head)
	w.put(w.cursor+recordPrefixBytes+uint64(len(head)), body)
	w.cursor += uint64(size)
	w.room -= size
	storeRelease(w.written, w.cursor)
	return nil
}

func (w *RingWriter) put(cursor uint64, src []byte) {
	copy(w.data, src[copy(w.from(cursor), src):])
}

// RingReader is the consuming end of a ring.
type RingReader struct {
	ring
	cursor uint64
}

// NewRingReader attaches to a ring, and continues where an earlier reader stopped.
func NewRingReader(mem []byte) (*RingReader, error) {
	r, err := splitRing(mem)
	if err != nil {
		return nil, err
	}
	return &RingReader{ring: r, cursor: atomic.LoadUint64(r.consumed)}, nil
}

// Ready reports whether there is an unread record.
func (r *RingReader) Ready() bool { return atomic.LoadUint64(r.written) != r.cursor }

// Read copies out the oldest record. It reuses buffer's storage, and allocates only if that is too small.
func (r *RingReader) Read(buffer []byte) (record []byte, ok bool, err error) {
	record = buffer[:0]
	used, err := r.used(atomic.LoadUint64(r.written), r.cursor)
	if used == 0 {
		return record, false, err
	}
	length := atomic.LoadUint64(word64(r.from(r.cursor), 0))
	if length > uint64(used-recordPrefixBytes) {
		return record, false, ErrCorrupt
	}
	record = slices.Grow(record, int(length))[:length]
	copy(record[copy(record, r.from(r.cursor+recordPrefixBytes)):], r.data)
	r.cursor += uint64(RecordBytes(int(length)))
	storeRelease(r.consumed, r.cursor)
	return record, true, nil
}

// Discard skips every record that has been published.
func (r *RingReader) Discard() {
	r.cursor = atomic.LoadUint64(r.written)
	storeRelease(r.consumed, r.cursor)
}
