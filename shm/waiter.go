package shm

import (
	"context"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/internal/yield"
	"github.com/awp-edge/awp-edge/rt"
)

// WaitMode is how a Waiter sleeps.
type WaitMode int

const (
	// ParkGoroutine sleeps on the socket, in Go's network poller, and holds no thread.
	// It suits a server with many waiters, and notices when the ringer's end closes.
	ParkGoroutine WaitMode = iota
	// BlockThread sleeps on the futex, which wakes sooner. It notices only its own HangUp.
	BlockThread
	// ByPace is BlockThread while rings come close together, and otherwise ParkGoroutine. After a long
	// system call Go's monitor thread polls for milliseconds, which costs twenty times as much as the wake-up.
	ByPace
)

// Never is a deadline that does not come.
const Never = math.MaxInt64

// longSleepNS is about where Go begins to take a blocked thread's P away.
const longSleepNS = int64(4 * time.Millisecond)

// Waiter is the sleeping end of a doorbell, for one goroutine at a time.
type Waiter struct {
	mode   WaitMode
	socket *socketWaiter // nil for BlockThread
	wakeMe *WakeMe
	hungUp atomic.Bool

	// As of the last Arm.
	parks      bool
	deadlineNS int64

	lastSleepNS int64 // how long it took
	yield       yield.Early

	// The last context stays watched, so that waiting on it again allocates nothing.
	watched <-chan struct{}
	unwatch func() bool

	// mapped keeps a late interrupt away from wakeMe, which may be unmapped after Close.
	mapped sync.Mutex
	closed bool
}

// NewWaiter uses a copy of end's descriptor.
func NewWaiter(end *os.File, wakeMe *WakeMe, mode WaitMode) (w *Waiter, err error) {
	w = &Waiter{mode: mode, wakeMe: wakeMe, parks: mode == ParkGoroutine, deadlineNS: Never, unwatch: func() bool { return false }}
	if mode != BlockThread {
		if w.socket, err = newSocketWaiter(end); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// Arm asks for a ring. The caller then looks for data once more, and calls Sleep if there is none.
func (w *Waiter) Arm() { w.ArmUntil(Never) }

// ArmUntil is Arm for a Sleep that ends by a time on CLOCK_MONOTONIC.
// That takes the futex in any mode, since the poller's timers are a millisecond coarse.
func (w *Waiter) ArmUntil(deadlineNS int64) {
	w.deadlineNS = deadlineNS
	w.parks = deadlineNS == Never && (w.mode == ParkGoroutine || w.mode == ByPace && w.lastSleepNS > longSleepNS)
	if w.parks {
		w.wakeMe.socket.Add(1)
	} else {
		w.wakeMe.futex.Swap(1)
	}
}

// Sleep waits for a ring or the end of ctx, and returns io.EOF after a hang-up.
// It may also return nil for no reason.
func (w *Waiter) Sleep(ctx context.Context) (err error) {
	if w.hungUp.Load() {
		return io.EOF
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if done := ctx.Done(); done != w.watched {
		w.unwatch()
		w.watched, w.unwatch = done, context.AfterFunc(ctx, w.interrupt)
	}
	began, slept := rt.Now(), true
	if w.parks {
		slept, err = w.socket.park()
	} else {
		w.yield.BeforeSleep(began, began+min(w.lastSleepNS, longSleepNS))
		w.wakeMe.sleepUntil(w.deadlineNS)
	}
	if slept {
		w.lastSleepNS = rt.Now() - began
	}
	return err
}

func (w *Waiter) interrupt() {
	w.mapped.Lock()
	defer w.mapped.Unlock()
	if w.closed {
		return
	}
	w.wakeMe.Interrupt()
	if w.socket != nil {
		w.socket.interrupt()
	}
}

// HangUp ends this and every later Sleep. Any goroutine may call it, even after Close.
func (w *Waiter) HangUp() {
	w.hungUp.Store(true)
	w.interrupt()
}

// Close releases the descriptor and the WakeMe. No Arm or Sleep may be running.
func (w *Waiter) Close() error {
	w.unwatch()
	w.mapped.Lock()
	defer w.mapped.Unlock()
	if w.closed = true; w.socket == nil {
		return nil
	}
	return w.socket.Close()
}
