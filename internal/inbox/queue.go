package inbox

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// entry is a frame and the buffer that its payload lies in.
type entry struct {
	frame  wire.Frame
	buffer []byte
}

// queue is one channel. Until it is opened its class is unknown, and it keeps frames as a reliable one does.
type queue struct {
	filled, drained chan struct{}
	name            string // the inbox's lock guards it

	mu      sync.Mutex
	class   wire.LossClass
	entries []entry // the unread ones start at head
	head    int
	bytes   int // capacity of the unread buffers
	spare   []byte
	// overflowed means that frames are missing: after the entries of an open channel, and before
	// the single entry of one not yet open.
	overflowed bool
	err        error
}

func (q *queue) open(class wire.LossClass) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.class != "" {
		return
	}
	if q.class = class; class != wire.Reliable {
		q.class, q.overflowed = wire.LatestWins, false
		q.keepNewest()
	}
	if q.overflowed {
		q.pop()
	}
}

func (q *queue) unread() int { return len(q.entries) - q.head }

func (q *queue) full() bool {
	return q.unread() >= MaxFrames || q.bytes >= MaxBytes || q.class == "" && q.bytes >= maxUnopenedBytes
}

// put takes over buffer, or copies the payload if buffer is nil. It returns a buffer for one taken.
func (q *queue) put(frame *wire.Frame, buffer []byte) (spare []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.class != wire.LatestWins && q.full() {
		q.overflowed = true
	}
	if q.err != nil || q.overflowed && q.class == wire.Reliable {
		return buffer
	}
	stored := entry{*frame, buffer}
	spare, q.spare = q.spare, nil
	if buffer == nil {
		stored.buffer = append(spare[:0], frame.Payload...)
		stored.frame.Payload, spare = stored.buffer, nil
	}
	q.entries = append(q.entries, stored)
	q.bytes += cap(stored.buffer)
	if q.class == wire.LatestWins || q.overflowed {
		q.keepNewest()
	}
	signal(q.filled)
	return spare
}

// keepNewest hands a resync on to the keyframe that replaces it, so that the gap before it still counts as no loss.
func (q *queue) keepNewest() {
	for q.unread() > 1 {
		old := q.pop()
		if next := &q.entries[q.head].frame; next.Flags&wire.Keyframe != 0 {
			next.Flags |= old.frame.Flags & wire.Resync
		}
		q.spare = old.buffer
	}
}

func (q *queue) pop() entry {
	first := q.entries[q.head]
	q.bytes -= cap(first.buffer)
	q.entries[q.head] = entry{}
	if q.head++; q.head >= q.unread() {
		kept := copy(q.entries, q.entries[q.head:])
		clear(q.entries[kept:])
		q.entries, q.head = q.entries[:kept], 0
	}
	return first
}

func (q *queue) awaitRoom(patience time.Duration) {
	var expired <-chan time.Time
	for {
		q.mu.Lock()
		wait := q.class == wire.Reliable && q.full() && !q.overflowed && q.err == nil
		q.mu.Unlock()
		if !wait {
			return
		}
		if expired == nil {
			expired = time.After(patience)
		}
		select {
		case <-q.drained:
		case <-expired:
			return
		}
	}
}

func (q *queue) close(cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.err = cause
	signal(q.filled)
	signal(q.drained)
}

// Poll trades into's storage for the buffer that holds the frame.
func (q *queue) Poll(into *bindings.Received) (bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.unread() > 0:
		into.Release()
		first := q.pop()
		into.Frame, into.Storage, q.spare = first.frame, first.buffer, into.Storage
		signal(q.drained)
		return true, nil
	case q.overflowed:
		q.overflowed = false
		return false, ErrOverflow
	}
	return false, q.err
}

func (q *queue) Receive(ctx context.Context, spin time.Duration, into *bindings.Received) error {
	for start := time.Now(); ; {
		if got, err := q.Poll(into); got || err != nil {
			return err
		}
		if time.Since(start) < spin && ctx.Err() == nil {
			runtime.Gosched() // the frame comes from another goroutine
			continue
		}
		select {
		case <-q.filled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
