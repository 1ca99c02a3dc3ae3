// Package estop is both ends of the datagram socket through which any local program
// engages a servo's e-stop, whatever has become of the gateway.
package estop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxPerPoll bounds what a flood costs one tick.
const maxPerPoll = 16

// Listen binds the socket, in place of any that a dead instance left. The directory
// that holds it decides who may send.
func Listen(path string) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("e-stop socket: %w", err)
	}
	socket := os.NewFile(uintptr(fd), path)
	// The receiver would have to close descriptors sent along, which can be slow. Linux 6.16 can refuse them.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSRIGHTS, 0)
	if err = os.Remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = unix.Bind(fd, &unix.SockaddrUnix{Name: path})
	}
	if err == nil {
		err = os.Chmod(path, 0o666)
	}
	if err != nil {
		_ = socket.Close()
		return nil, explain(path, err)
	}
	return socket, nil
}

// Poll takes waiting datagrams and reports whether there were any. It neither blocks nor allocates.
func Poll(socket int) bool {
	for taken := range maxPerPoll {
		if _, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(socket), 0, 0, unix.MSG_DONTWAIT, 0, 0); errno != 0 {
			return taken > 0
		}
	}
	return true
}

// Request is one demand to engage.
type Request struct {
	socket int
	// queued is false if the socket was full of other demands, which engage just as well.
	queued bool
}

// Send demands the e-stop without blocking. The caller closes the request.
func Send(path string) (*Request, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("e-stop socket: %w", err)
	}
	request := &Request{socket: fd}
	if err = unix.Connect(fd, &unix.SockaddrUnix{Name: path}); err == nil {
		err = request.send()
	}
	if err != nil {
		request.Close()
		return nil, explain(path, err)
	}
	return request, nil
}

func (r *Request) send() error {
	_, err := unix.Write(r.socket, []byte("estop"))
	r.queued = err == nil
	if errors.Is(err, unix.EAGAIN) {
		return nil
	}
	return err
}

// Confirm waits until the servo has read the demand, which it obeys in the same tick.
// The kernel tells: it charges a datagram to its sender until it is read.
func (r *Request) Confirm(ctx context.Context) error {
	for {
		if !r.queued {
			if err := r.send(); err != nil {
				return err
			}
		} else if unread, err := unix.IoctlGetInt(r.socket, unix.SIOCOUTQ); err != nil || unread == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
}

// Close does not withdraw the demand.
func (r *Request) Close() { _ = unix.Close(r.socket) }

func explain(path string, err error) error {
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		return fmt.Errorf("e-stop socket %s: the path is too long for a Unix socket: choose a shorter state directory", path)
	}
	return fmt.Errorf("e-stop socket %s: %w", path, err)
}
