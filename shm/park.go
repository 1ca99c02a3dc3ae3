package shm

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socketWaiter sleeps on a doorbell's socket, in Go's network poller.
type socketWaiter struct {
	*os.File
	raw  syscall.RawConn
	step func(fd uintptr) bool // drainOrWake, bound once so that parking allocates nothing

	parked, ended bool
	drained       [64]byte
}

func newSocketWaiter(end *os.File) (*socketWaiter, error) {
	fd, err := duplicate(end)
	if err != nil {
		return nil, err
	}
	// The poller adopts only a file that is non-blocking when opened.
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("open doorbell", err)
	}
	s := &socketWaiter{File: os.NewFile(uintptr(fd), "doorbell")}
	s.step = s.drainOrWake
	s.raw, err = s.SyscallConn()
	return s, err
}

// park returns at once if the socket held a ring, and otherwise at the next. That one stays in
// the socket, so that no system call comes between a frame and its reader.
func (s *socketWaiter) park() (slept bool, err error) {
	s.parked = false
	switch err := s.raw.Read(s.step); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return false, s.SetReadDeadline(time.Time{})
	case err != nil || s.ended:
		return false, io.EOF
	}
	return s.parked, nil
}

func (s *socketWaiter) drainOrWake(fd uintptr) (done bool) {
	if s.parked {
		return true
	}
	// An ordinary system call would wake Go's monitor thread.
	n, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&s.drained)), uintptr(len(s.drained)))
	s.parked = errno == unix.EAGAIN
	s.ended = n == 0 || errno != 0 && !s.parked
	return !s.parked
}

func (s *socketWaiter) interrupt() { _ = s.SetReadDeadline(time.Unix(1, 0)) }
