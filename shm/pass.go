package shm

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// ErrTruncated reports a message with more bytes or descriptors than its receiver had room for.
var ErrTruncated = errors.New("message is too long, or its descriptors exceed a limit")

// SocketPair makes the two ends of a SOCK_SEQPACKET connection, for Send and Receive.
// The second is a file, to hand to a child process, which opens it with FileConn.
func SocketPair() (*net.UnixConn, *os.File, error) {
	near, far, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, nil, err
	}
	defer near.Close()
	conn, err := FileConn(near)
	if err != nil {
		_ = far.Close()
		return nil, nil, err
	}
	return conn, far, nil
}

// FileConn opens a connection on a copy of a Unix socket's descriptor.
func FileConn(file *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		_ = conn.Close()
		return nil, errors.New(file.Name() + " is not a Unix socket")
	}
	return unixConn, nil
}

func socketPair(kind int) (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Send writes one message, which must not be empty, with copies of the files' descriptors.
func Send(conn *net.UnixConn, message []byte, files ...*os.File) error {
	defer runtime.KeepAlive(files)
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix(message, rights, nil)
	return err
}

// Receive reads one message and up to maxFiles files, which the caller closes.
// It returns io.EOF once the peer has hung up.
func Receive(conn *net.UnixConn, message []byte, maxFiles int) (n int, files []*os.File, err error) {
	var control []byte
	if maxFiles > 0 {
		control = make([]byte, unix.CmsgSpace(4*maxFiles))
	}
	n, controlBytes, flags, _, err := conn.ReadMsgUnix(message, control)
	if errors.Is(err, io.EOF) {
		err = io.EOF
	}
	parts, _ := unix.ParseSocketControlMessage(control[:max(controlBytes, 0)])
	for i := range parts {
		fds, _ := unix.ParseUnixRights(&parts[i])
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received descriptor"))
		}
	}
	switch {
	case err != nil:
	case flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) != 0 || len(files) > maxFiles:
		err = ErrTruncated
	case n == 0:
		err = io.EOF
	default:
		return n, files, nil
	}
	for _, file := range files {
		_ = file.Close()
	}
	return 0, nil, err
}
