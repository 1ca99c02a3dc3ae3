package v4l2

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// node is the system calls on an open device file. Tests put a fake camera behind it.
type node interface {
	ioctl(request uintptr, argument unsafe.Pointer) error
	mmap(offset, length uint32) ([]byte, error)
	munmap([]byte) error
	// wait returns when a buffer is ready, the device has failed, or time is up.
	wait(time.Duration)
	close() error
}

type file struct{ fd int }

func openFile(path string) (node, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	return &file{fd}, err
}

func (f *file) ioctl(request uintptr, argument unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(f.fd), request, uintptr(argument)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

func (f *file) mmap(offset, length uint32) ([]byte, error) {
	return unix.Mmap(f.fd, int64(offset), int(length), unix.PROT_READ, unix.MAP_SHARED)
}

func (*file) munmap(memory []byte) error { return unix.Munmap(memory) }

func (f *file) wait(limit time.Duration) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(f.fd), Events: unix.POLLIN}}, int(limit.Milliseconds()))
}

// close forgets the descriptor, whose number may soon be another file's.
func (f *file) close() error {
	fd := f.fd
	f.fd = -1
	return unix.Close(fd)
}
