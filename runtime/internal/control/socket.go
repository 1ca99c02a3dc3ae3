package control

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/wsframe"
)

// errWouldBlock is a temporary net.Error, after which crypto/tls keeps a partial record and can read on.
var errWouldBlock error = unix.EAGAIN

// maxSealedBytes bounds the records that a peer can make TLS queue by itself, as with key updates.
const maxSealedBytes = 4 * wsframe.MaxWriteBytes

const (
	outputEvents = unix.EPOLLOUT | unix.EPOLLET
	allEvents    = outputEvents | unix.EPOLLIN | unix.EPOLLRDHUP
)

// socket is a non-blocking descriptor that Go's network poller does not know, perhaps under TLS.
// Epoll reports edges, so readable and writable stand until a call finds otherwise.
type socket struct {
	fd                         int
	readable, writable, hungUp bool
	early                      []byte // what the HTTP server read past the request

	tls *tls.Conn
	// decrypting is true until TLS has nothing more to give, which the descriptor cannot tell.
	decrypting bool
	sealed     []byte // records not yet written
}

// takeSocket moves a connection's descriptor out of Go's poller, and closes the original.
func takeSocket(conn net.Conn, early []byte) (*socket, error) {
	s := &socket{early: early, readable: true, writable: true}
	if s.tls, s.decrypting = conn.(*tls.Conn); s.tls != nil {
		conn = s.tls.NetConn()
	}
	defer conn.Close()
	if s.tls != nil {
		under, ok := conn.(interface{ Divert(io.ReadWriter) })
		if !ok {
			return nil, errors.New("a TLS connection must come from auth.Listen")
		}
		under.Divert(records{s})
	}
	source, ok := conn.(syscall.Conn)
	if !ok {
		return nil, errors.New("the connection is not a socket")
	}
	raw, err := source.SyscallConn()
	if err != nil {
		return nil, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return s, errors.Join(err, dupErr)
}

func (s *socket) notice(events uint32) {
	s.hungUp = s.hungUp || events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
	s.readable = s.readable || s.hungUp || events&unix.EPOLLIN != 0
	s.writable = s.writable || events&(unix.EPOLLOUT|unix.EPOLLHUP|unix.EPOLLERR) != 0
}

func (s *socket) canRead() bool { return s.readable || s.decrypting }

// Read returns errWouldBlock when there is nothing to read.
func (s *socket) Read(p []byte) (n int, err error) {
	switch {
	case len(s.early) > 0:
		n = copy(p, s.early)
		s.early = s.early[n:]
	case s.tls != nil:
		n, err = s.tls.Read(p)
		s.decrypting = err != errWouldBlock
	default:
		n, err = s.readRaw(p)
	}
	return n, err
}

func (s *socket) readRaw(p []byte) (int, error) {
	if !s.readable {
		return 0, errWouldBlock
	}
	n, err := unix.Read(s.fd, p)
	// A short read has drained the socket, but for an end of stream that was announced already.
	s.readable = n == len(p) || s.hungUp
	if n == 0 {
		return 0, io.EOF
	}
	return max(n, 0), err
}

// discard drops some input, and fails at its end.
func (s *socket) discard() error {
	var sink [4096]byte
	s.decrypting = false
	if _, err := s.readRaw(sink[:]); err != errWouldBlock {
		return err
	}
	return nil
}

// write takes as much as one bounded write allows. Call it only while nothing is backlogged.
func (s *socket) write(p []byte) (int, error) {
	p = p[:min(len(p), wsframe.MaxWriteBytes)]
	if s.tls == nil {
		return s.writeRaw(p)
	}
	n, err := s.tls.Write(p)
	if err != nil {
		return n, err
	}
	return n, s.flush()
}

func (s *socket) backlogged() bool { return len(s.sealed) > 0 }

func (s *socket) flush() error {
	n, err := s.writeRaw(s.sealed)
	s.sealed = s.sealed[:copy(s.sealed, s.sealed[n:])]
	return err
}

func (s *socket) writeRaw(p []byte) (int, error) {
	n, err := unix.Write(s.fd, p)
	if err == unix.EAGAIN {
		s.writable, err = false, nil
	}
	return max(n, 0), err
}

// records is the socket as TLS sees it. TLS cannot resume a write, so writes never fall short.
type records struct{ *socket }

func (r records) Read(p []byte) (int, error) { return r.readRaw(p) }

func (r records) Write(p []byte) (int, error) {
	if len(r.sealed) > maxSealedBytes {
		return 0, ErrNotReading
	}
	r.sealed = append(r.sealed, p...)
	return len(p), nil
}
