package ringbuf

import (
	"errors"
	"sync/atomic"
)

// ErrOverrun reports that a RingTail has fallen behind by more than half of its ring.
var ErrOverrun = errors.New("the reader has fallen too far behind")

// RingTail reads a ring that it cannot write, beside the reader that makes room. The writer does not wait
// for it, so it trusts only the newer half of the ring, which no record under half the size can be overwriting.
type RingTail struct {
	ring
	cursor uint64
}

// NewRingTail attaches to a ring, after its last record.
func NewRingTail(mem []byte) (*RingTail, error) {
	r, err := splitRing(mem)
	if err != nil {
		return nil, err
	}
	t := &RingTail{ring: r}
	t.Discard()
	return t, nil
}

// Read copies the oldest unread record into dst. An error, which is ErrOverrun or ErrCorrupt, discards all records.
func (t *RingTail) Read(dst []byte) (n int, ok bool, err error) {
	unread := atomic.LoadUint64(t.written) - t.cursor
	if unread == 0 {
		return 0, false, nil
	}
	length := atomic.LoadUint64(word64(t.from(t.cursor), 0))
	n = int(min(length, uint64(min(len(dst), len(t.data)))))
	copy(dst[copy(dst[:n], t.from(t.cursor+recordPrefixBytes)):n], t.data)
	loadFence() // the copy precedes the second look at written
	switch size := uint64(RecordBytes(n)); {
	case atomic.LoadUint64(t.written)-t.cursor > uint64(len(t.data)/2):
		err = ErrOverrun
	case length != uint64(n) || size > unread:
		err = ErrCorrupt
	default:
		t.cursor += size
		return n, true, nil
	}
	t.Discard()
	return 0, false, err
}

// Discard skips every record that has been published.
func (t *RingTail) Discard() { t.cursor = atomic.LoadUint64(t.written) &^ 7 }
