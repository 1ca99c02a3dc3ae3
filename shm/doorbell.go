package shm

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// WakeMe is eight bytes of shared memory in which a waiter asks for a ring,
// so that a reader that spins costs the writer no system call.
//
//	waiter: ask; look for data; sleep
//	ringer: publish data; full fence; ring if asked
//
// Each side stores and then loads what the other stores, so no wake-up is lost. Asking is a
// read-modify-write, since qemu lets an arm64 load pass an earlier atomic store.
type WakeMe struct {
	socket atomic.Uint32 // counts requests for a byte on the socket
	futex  atomic.Uint32 // set by a waiter that sleeps on it, and cleared to wake it
}

// sleepUntil withdraws the request if the deadline passes, so that the ringer need not answer it.
func (w *WakeMe) sleepUntil(deadlineNS int64, long bool) {
	var deadline *unix.Timespec
	if deadlineNS != Never {
		deadline = new(unix.NsecToTimespec(deadlineNS))
	}
	if futexWait(&w.futex, deadline, long) == unix.ETIMEDOUT {
		w.futex.Store(0)
	}
}

// Interrupt wakes a waiter that sleeps on the futex, or is about to.
func (w *WakeMe) Interrupt() {
	w.futex.Store(0)
	w.wake()
}

func (w *WakeMe) wake() {
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&w.futex)), futexWake, 1, 0, 0, 0)
}

// NewDoorbell makes the two ends of a stream socket on which one byte means "look again".
// Unlike a futex it can be polled and shows a hang-up, and unlike an eventfd its reader
// cannot make the writer block.
func NewDoorbell() (ringerEnd, waiterEnd *os.File, err error) {
	ringerEnd, waiterEnd, err = socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, nil, err
	}
	// Nothing travels towards the ringer, so a waiter cannot park bytes or descriptors there.
	if err := unix.Shutdown(int(ringerEnd.Fd()), unix.SHUT_RD); err != nil {
		_, _ = ringerEnd.Close(), waiterEnd.Close()
		return nil, nil, os.NewSyscallError("shutdown", err)
	}
	return ringerEnd, waiterEnd, nil
}

// HangUp ends a doorbell's socket from either end, for every process that holds a copy of it.
func HangUp(end *os.File) {
	if raw, err := end.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
}

// Ringer is the publishing end of a doorbell, for one goroutine at a time.
type Ringer struct {
	fd     int
	wakeMe *WakeMe
	rung   uint32 // wakeMe.socket at the last ring
	access Access
}

// NewRinger uses a copy of end's descriptor. Access is that of wakeMe's mapping. A ringer that
// cannot clear the futex misses a waiter that is just falling asleep, and wakes it with the next ring.
func NewRinger(end *os.File, wakeMe *WakeMe, access Access) (*Ringer, error) {
	fd, err := duplicate(end)
	if err != nil {
		return nil, err
	}
	r := &Ringer{fd: fd, wakeMe: wakeMe, access: access}
	r.interrupt() // an earlier ringer may have died between clearing the futex and waking it
	return r, nil
}

func (r *Ringer) interrupt() {
	if r.access == ReadWrite {
		r.wakeMe.futex.Store(0)
	}
	r.wakeMe.wake()
}

var chime byte

// Ring wakes the waiter if it asked. It never blocks or allocates.
func (r *Ringer) Ring() {
	if r.wakeMe.futex.Load() != 0 {
		r.interrupt()
	}
	if asked := r.wakeMe.socket.Load(); asked != r.rung {
		r.rung = asked
		// A full socket has rung already, and a closed one has nobody to wake.
		_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(r.fd), uintptr(unsafe.Pointer(&chime)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	}
}

// Close releases the descriptor.
func (r *Ringer) Close() error { return unix.Close(r.fd) }
