package sts

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/devnode"
	"github.com/awp-edge/awp-edge/rt"
)

// port is a raw serial port. Serial libraries block in Write and allocate in Read,
// and a servo loop can afford neither.
type port struct {
	fd   int
	path string
}

func openPort(path string, baud int) (port, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return port{}, devnode.Explain(path, devnode.PortsDir, err)
	}
	p := port{fd, path}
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
	return p, nil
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

// maxQueuedBytes is more than one cycle's requests. A queue beyond it is not draining.
const maxQueuedBytes = 256

// write never waits. It throws away what a stalled adapter has not sent, so that old
// goals cannot arrive in a burst later.
func (p *port) write(packet []byte) error {
	if queued, _ := unix.IoctlGetUint32(p.fd, unix.TIOCOUTQ); queued > maxQueuedBytes {
		_ = unix.IoctlSetInt(p.fd, unix.TCFLSH, unix.TCOFLUSH)
	}
	if _, err := unix.Write(p.fd, packet); err != unix.EAGAIN {
		return p.failure(err)
	}
	return nil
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
