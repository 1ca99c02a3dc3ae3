package shm

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// WaitMode is how a Waiter sleeps.
type WaitMode int

const (
	// ParkGoroutine sleeps in Go's network poller and holds no thread: for a server with many waiters.
	ParkGoroutine WaitMode = iota
	// BlockThread sleeps in a system call. It wakes sooner, above all on a locked thread.
	BlockThread
)

// Waiter is the sleeping end of a doorbell, for one goroutine at a time.
type Waiter struct {
	socket    *os.File
	fd        int
	interrupt *os.File // an eventfd; nil when parking
	polled    [2]unix.PollFd
	wakeMe    *atomic.Uint32
	drained   [64]byte

	// The last context stays watched, so that waiting on it again allocates nothing.
	watched <-chan struct{}
	unwatch func() bool
}

// NewWaiter uses a copy of end's descriptor.
func NewWaiter(end *os.File, wakeMe *atomic.Uint32, mode WaitMode) (*Waiter, error) {
	fd, err := duplicate(end)
	if err != nil {
		return nil, err
	}
	// The poller adopts exactly those files that are non-blocking when opened.
	err = unix.SetNonblock(fd, mode == ParkGoroutine)
	w := &Waiter{socket: os.NewFile(uintptr(fd), "doorbell"), fd: fd, wakeMe: wakeMe, unwatch: func() bool { return false }}
	if err == nil && mode == BlockThread {
		var event int
		if event, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil {
			w.interrupt = os.NewFile(uintptr(event), "interrupt")
			w.polled = [2]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, {Fd: int32(event), Events: unix.POLLIN}}
		}
	}
	if err != nil {
		_ = w.socket.Close()
		return nil, os.NewSyscallError("open doorbell", err)
	}
	return w, nil
}

// Arm asks for a ring. The caller then looks for data once more, and calls Sleep if there is none.
// It returns io.EOF after a hang-up.
func (w *Waiter) Arm() error {
	// Draining here, and not on waking, keeps a system call out of the reader's latency.
	if w.polled[0].Revents != 0 {
		w.polled[0].Revents = 0
		n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(w.fd), uintptr(unsafe.Pointer(&w.drained)), uintptr(len(w.drained)), unix.MSG_DONTWAIT, 0, 0)
		if n == 0 || errno != 0 && errno != unix.EAGAIN {
			return io.EOF
		}
	}
	w.wakeMe.Add(1)
	return nil
}

// Sleep waits for a ring, a hang-up or the end of ctx. It may also return nil for no reason.
func (w *Waiter) Sleep(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if done := ctx.Done(); done != w.watched {
		w.unwatch()
		w.watched, w.unwatch = done, context.AfterFunc(ctx, w.wake)
	}
	if w.interrupt == nil {
		return w.park()
	}
	_, err := unix.Ppoll(w.polled[:], nil, nil)
	if err == nil && w.polled[1].Revents != 0 {
		_, err = w.interrupt.Read(w.drained[:8])
	}
	if err == unix.EINTR {
		return nil
	}
	return err
}

func (w *Waiter) park() error {
	_, err := w.socket.Read(w.drained[:])
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return w.socket.SetReadDeadline(time.Time{})
	}
	return io.EOF
}

// wake may run after Close, which os.File makes harmless.
func (w *Waiter) wake() {
	if w.interrupt == nil {
		_ = w.socket.SetReadDeadline(time.Unix(1, 0))
		return
	}
	_, _ = w.interrupt.Write([]byte{1, 7: 0})
}

// HangUp ends the doorbell, and with it any Sleep. Any goroutine may call it.
func (w *Waiter) HangUp() { HangUp(w.socket) }

// Close releases the descriptors. No Arm or Sleep may be running.
func (w *Waiter) Close() error {
	w.unwatch()
	if w.interrupt != nil {
		_ = w.interrupt.Close()
	}
	return w.socket.Close()
}
