package sts

import (
	"errors"
	"fmt"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/devnode"
	"github.com/awp-edge/awp-edge/rt"
)

// port is a raw serial port. Serial libraries block in Write and allocate in Read,
// and a servo loop can afford neither.
type port struct {
	fd   int
	path string
	// queuedNS is when the oldest packet that may still be unsent was written.
	queuedNS int64
}

func openPort(path string, baud int) (port, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return port{}, devnode.Explain(path, devnode.PortsDir, err)
	}
	p := port{fd: fd, path: path}
	// The lock keeps out another awp-edge, even root's. TIOCEXCL keeps out programs that take no lock.
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil {
		err = devnode.Explain(path, devnode.PortsDir, unix.EBUSY)
	} else if err = errors.Join(p.setBaud(baud), unix.IoctlSetInt(fd, unix.TIOCEXCL, 0)); errors.Is(err, unix.ENOTTY) {
		err = fmt.Errorf("%s is not a serial port: `awp-edge scan` lists the ports", path)
	}
	if err != nil {
		_ = unix.Close(fd)
		return port{}, err
	}
	p.askForLowLatency()
	return p, nil
}

// askForLowLatency makes an FTDI adapter pass replies on after 1 ms, not 16. Other ports ignore or refuse it.
func (p *port) askForLowLatency() {
	const asyncLowLatency = 1 << 13
	var serial struct { // has room for the kernel's serial_struct
		_     [4]int32
		flags int32
		_     [8]uint64
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(p.fd), unix.TIOCGSERIAL, uintptr(unsafe.Pointer(&serial))); errno == 0 {
		serial.flags |= asyncLowLatency
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(p.fd), unix.TIOCSSERIAL, uintptr(unsafe.Pointer(&serial)))
	}
}

func (p *port) setBaud(baud int) error {
	settings := unix.Termios{
		Cflag: unix.CS8 | unix.CREAD | unix.CLOCAL | unix.BOTHER, Ispeed: uint32(baud), Ospeed: uint32(baud),
	}
	settings.Cc[unix.VMIN] = 1 // so that an empty read means a hang-up
	return p.failure(unix.IoctlSetTermios(p.fd, unix.TCSETS2, &settings))
}

// close forgets the descriptor, whose number may soon be another file's.
func (p *port) close() error {
	fd := p.fd
	p.fd = -1
	_ = unix.IoctlSetInt(fd, unix.TIOCNXCL, 0)
	return unix.Close(fd)
}

func (p *port) failure(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "serial port", Path: p.path, Err: err}
}

func (p *port) discardInput() error {
	return p.failure(unix.IoctlSetInt(p.fd, unix.TCFLSH, unix.TCIFLUSH))
}

// stallNS is longer than one cycle's requests take to leave, at the slowest rate. The queue's
// length cannot tell a stall: cdc_acm counts each transfer in flight as 640 bytes or more.
const stallNS = 50e6

// write never waits. It throws away what a stalled adapter has not sent, so that old
// goals cannot arrive in a burst later.
func (p *port) write(packet []byte) error {
	stalled := rt.Now()-p.queuedNS > stallNS
	queued, _ := unix.IoctlGetUint32(p.fd, unix.TIOCOUTQ)
	if queued > 0 && stalled {
		_ = unix.IoctlSetInt(p.fd, unix.TCFLSH, unix.TCOFLUSH)
	}
	_, err := unix.Write(p.fd, packet)
	if queued == 0 || stalled {
		p.queuedNS = rt.Now()
	}
	if err == unix.EAGAIN {
		return nil
	}
	return p.failure(err)
}

// read returns no bytes only at the deadline.
func (p *port) read(into []byte, deadlineNS int64) (int, error) {
	for {
		switch n, err := unix.Read(p.fd, into); {
		case err == nil && n == 0:
			return 0, p.failure(unix.ENODEV)
		case err != unix.EAGAIN && err != unix.EINTR:
			return max(n, 0), p.failure(err)
		}
		left := deadlineNS - rt.Now()
		if left <= 0 {
			return 0, nil
		}
		timeout := unix.NsecToTimespec(left)
		_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}, &timeout, nil)
	}
}
