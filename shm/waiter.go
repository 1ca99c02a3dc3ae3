package shm

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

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
)

// Never is a deadline that does not come.
const Never = math.MaxInt64

// longSleepNS is about where Go begins to take a blocked thread's P away.
const longSleepNS = int64(4 * time.Millisecond)

// Waiter is the sleeping end of a doorbell, for one goroutine at a time.
type Waiter struct {
	socket  *os.File // nil for BlockThread
	wakeMe  *WakeMe
	hungUp  atomic.Bool
	drained [64]byte

	deadlineNS  int64 // as of the last Arm
	lastSleepNS int64 // how long the last sleep on the futex took
	yield       yield.Early

	// The last context stays watched, so that waiting on it again allocates nothing.
	watched <-chan struct{}
	unwatch func() bool

	// mapped keeps a late interrupt away from wakeMe, which may be unmapped after Close.
	mapped sync.Mutex
	closed bool
}

// NewWaiter uses a copy of end's descriptor.
func NewWaiter(end *os.File, wakeMe *WakeMe, mode WaitMode) (*Waiter, error) {
	w := &Waiter{wakeMe: wakeMe, deadlineNS: Never, unwatch: func() bool { return false }}
	if mode == BlockThread {
		return w, nil
	}
	fd, err := duplicate(end)
	if err != nil {
		return nil, err
	}
	// The poller adopts only a file that is non-blocking when opened.
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("open doorbell", err)
	}
	w.socket = os.NewFile(uintptr(fd), "doorbell")
	return w, nil
}

// Arm asks for a ring. The caller then looks for data once more, and calls Sleep if there is none.
func (w *Waiter) Arm() { w.ArmUntil(Never) }

// ArmUntil is Arm for a Sleep that ends by a time on CLOCK_MONOTONIC. Only BlockThread keeps that deadline.
func (w *Waiter) ArmUntil(deadlineNS int64) {
	if w.deadlineNS = deadlineNS; w.socket == nil {
		w.wakeMe.futex.Swap(1)
	} else {
		w.wakeMe.socket.Add(1)
	}
}

// Sleep waits for a ring or the end of ctx, and returns io.EOF after a hang-up.
// It may also return nil for no reason.
func (w *Waiter) Sleep(ctx context.Context) error {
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
	if w.socket == nil {
		w.block()
		return nil
	}
	_, err := w.socket.Read(w.drained[:])
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return w.socket.SetReadDeadline(time.Time{})
	}
	return io.EOF
}

// block expects a sleep to be as long as the last.
func (w *Waiter) block() {
	began, long := rt.Now(), w.lastSleepNS > longSleepNS
	if !long {
		w.yield.BeforeSleep(began, began+w.lastSleepNS)
	}
	w.wakeMe.sleepUntil(w.deadlineNS, long)
	w.lastSleepNS = rt.Now() - began
}

func (w *Waiter) interrupt() {
	w.mapped.Lock()
	defer w.mapped.Unlock()
	switch {
	case w.closed:
	case w.socket == nil:
		w.wakeMe.Interrupt()
	default:
		_ = w.socket.SetReadDeadline(time.Unix(1, 0))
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
