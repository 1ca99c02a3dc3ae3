package shm

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// NewDoorbell makes the two ends of a doorbell: a stream socket on which one byte means
// "look again". Unlike a futex it can be polled and shows a hang-up, and unlike an eventfd
// its reader cannot make the writer block.
//
// It works with a wake-me word in shared memory, so that a spinning reader costs no system call:
//
//	waiter: drain the socket; add one to the word; look for data; sleep on the socket
//	ringer: publish data; full fence; ring if the word has changed since it last rang
//
// Each side stores and then loads what the other stores, so no wake-up is lost.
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

// HangUp ends a doorbell from either end, for every process that holds a copy of it.
func HangUp(end *os.File) {
	if raw, err := end.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
}

// Ringer is the publishing end of a doorbell, for one goroutine at a time.
type Ringer struct {
	fd     int
	wakeMe *atomic.Uint32
	rung   uint32 // the word's value at the last ring
}

// NewRinger uses a copy of end's descriptor. It only reads wakeMe.
func NewRinger(end *os.File, wakeMe *atomic.Uint32) (*Ringer, error) {
	fd, err := duplicate(end)
	if err != nil {
		return nil, err
	}
	return &Ringer{fd: fd, wakeMe: wakeMe}, nil
}

var chime byte

// Ring wakes the waiter if it asked. It never blocks or allocates.
func (r *Ringer) Ring() {
	if asked := r.wakeMe.Load(); asked != r.rung {
		r.rung = asked
		// A full socket has rung already, and a closed one has nobody to wake.
		_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(r.fd), uintptr(unsafe.Pointer(&chime)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	}
}

// Close releases the descriptor.
func (r *Ringer) Close() error { return unix.Close(r.fd) }
