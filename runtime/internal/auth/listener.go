package auth

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// MaxConnections bounds the connections that a Server holds. Control connections leave it once upgraded.
const MaxConnections = 512

// listener makes room by closing the oldest connection that carries no stream, so that strangers
// cannot lock an agent out. A request under way spares none: a stranger can keep one unfinished.
type listener struct {
	net.Listener // of sockets
	limit        int
	shed         atomic.Uint64

	mu   sync.Mutex
	open []*conn // oldest first
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		next, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		accepted := &conn{socket: next.(socket), stream: next, listener: l}
		surplus := l.add(accepted)
		if surplus != nil {
			l.shed.Add(1)
			_ = surplus.Close()
		}
		if surplus != accepted {
			return accepted, nil
		}
	}
}

// add returns the connection that must go, if any. That is c itself when all others are busy.
func (l *listener) add(c *conn) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open = append(l.open, c); len(l.open) <= l.limit {
		return nil
	}
	return l.open[slices.IndexFunc(l.open, func(c *conn) bool { return !c.upgraded.Load() && c.calls.Load() == 0 })]
}

func (l *listener) track(c net.Conn, state http.ConnState) {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	c.(*conn).upgraded.Store(state == http.StateHijacked)
}

// socket is a TCP or Unix connection.
type socket interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

type conn struct {
	socket
	listener *listener
	upgraded atomic.Bool
	calls    atomic.Int32 // gRPC calls that have shown a credential
	stream   io.ReadWriter
}

func (c *conn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c *conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Divert sends later reads and writes elsewhere. It lets a TLS session, which cannot change
// its connection, follow the socket to the control thread. Nothing else may be using c.
func (c *conn) Divert(stream io.ReadWriter) { c.stream = stream }

func (c *conn) Close() error {
	c.listener.mu.Lock()
	c.listener.open = slices.DeleteFunc(c.listener.open, func(other *conn) bool { return other == c })
	c.listener.mu.Unlock()
	return c.socket.Close()
}
