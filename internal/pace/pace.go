// Package pace bounds the frames that are undelivered on a connection whose buffers
// would otherwise fill with old ones. The sender follows a frame with a numbered mark,
// such as a WebSocket ping, which the peer returns once it has read that far.
package pace

import (
	"context"
	"sync"

	"github.com/awp-edge/awp-edge/wire"
)

// BatchBytes is how much a reliable channel sends between marks.
const BatchBytes = 32 << 10

// Window is one connection's marks. The zero value is ready, and safe for concurrent use.
type Window struct {
	mu               sync.Mutex
	issued, returned uint64
	advanced         chan struct{} // nil while nobody waits
}

// Return notes that the peer has read up to a mark, and so past all earlier ones.
func (w *Window) Return(mark uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if mark <= w.returned || mark > w.issued {
		return
	}
	w.returned = mark
	if w.advanced != nil {
		close(w.advanced)
		w.advanced = nil
	}
}

// Await waits until the peer has returned a mark. Mark zero never waits.
func (w *Window) Await(ctx context.Context, mark uint64) error {
	for {
		w.mu.Lock()
		if mark <= w.returned {
			w.mu.Unlock()
			return nil
		}
		if w.advanced == nil {
			w.advanced = make(chan struct{})
		}
		advanced := w.advanced
		w.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Lane paces one channel, for one goroutine.
type Lane struct {
	window   *Window
	class    wire.LossClass
	unmarked int
	mark     uint64
}

// Lane starts pacing a channel.
func (w *Window) Lane(class wire.LossClass) *Lane { return &Lane{window: w, class: class} }

// Ready waits until the channel may send again.
func (l *Lane) Ready(ctx context.Context) error { return l.window.Await(ctx, l.mark) }

// Sending returns the mark that must follow a frame of this size, or zero for none.
// Marks must go out in the order issued, so call it with the connection's write lock held.
func (l *Lane) Sending(size int) uint64 {
	if l.unmarked += size; l.class == wire.Reliable && l.unmarked < BatchBytes {
		return 0
	}
	l.window.mu.Lock()
	defer l.window.mu.Unlock()
	l.window.issued++
	l.mark, l.unmarked = l.window.issued, 0
	return l.mark
}
