package shm

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const futexWake, futexWaitBitset, futexAnyBit = 1, 9, 1<<32 - 1

// The Go project keeps these three names linkable.

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// futexWait sleeps while word is 1. A long sleep gives its P up at once. Otherwise Go's monitor thread would
// poll for milliseconds before it took the P, which costs twenty times as much CPU as the wake-up.
// The stack must not grow inside a system call.
//
//go:nosplit
//go:norace
//go:nocheckptr
func futexWait(word *atomic.Uint32, deadline *unix.Timespec, long bool) syscall.Errno {
	if long {
		entersyscallblock()
	} else {
		entersyscall()
	}
	_, _, errno := syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitBitset, 1, uintptr(unsafe.Pointer(deadline)), 0, futexAnyBit)
	exitsyscall()
	return errno
}
