package control

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

// Each role has this many new connections a second, so that a storm costs the thread little.
const (
	connectionsPerSecond = 1000
	connectionBurst      = 100
)

// HTTPHandler authenticates a request, upgrades it to a WebSocket, and only then hands it to the
// thread. Serve it from an auth.Server. Any goroutine may call it.
func (t *Thread) HTTPHandler(credentials *auth.Credentials) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		role, ok := credentials.Admit(w, r, auth.Observer)
		if !ok || t.arrivals[role].Wait(r.Context()) != nil {
			return
		}
		if err := t.reserve(role); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		socket, err := upgrade(w, r)
		if err != nil {
			t.admitted.Add(-1)
			return
		}
		own, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		peer := Peer{Role: role, Address: r.RemoteAddr, Host: r.Host, Local: IsLocal(r.RemoteAddr, own)}
		if _, unix := own.(*net.UnixAddr); unix {
			peer = Peer{Role: role, Address: "unix", Local: true}
		}
		_, _ = t.attach(socket, peer, true) // fails only at shutdown
	})
}

// IsLocal reports whether a TCP connection with these ends comes from this machine.
func IsLocal(remoteAddress string, ownAddress net.Addr) bool {
	remote, err := netip.ParseAddrPort(remoteAddress)
	own, ok := ownAddress.(*net.TCPAddr)
	return err == nil && ok && (remote.Addr().IsLoopback() || remote.Addr().Unmap() == own.AddrPort().Addr().Unmap())
}

// reserve takes a place for a connection. The last sixteenth of the places is kept for
// operators, and the one before it for agents too.
func (t *Thread) reserve(role auth.Role) error {
	if t.stopped.Err() != nil {
		return ErrStopped
	}
	limit := t.options.MaxConnections - int(auth.Operator-role)*(t.options.MaxConnections/16)
	if t.admitted.Add(1) > int64(limit) {
		t.admitted.Add(-1)
		t.refused.Add(1)
		return ErrTooManyConnections
	}
	return nil
}

// upgrade lets the library shake hands, and leaves it a connection that leads nowhere.
func upgrade(w http.ResponseWriter, r *http.Request) (taken *socket, err error) {
	var takeErr error
	unused, err := wsframe.Accept(w, r, nil, func(conn net.Conn, early []byte) net.Conn {
		taken, takeErr = takeSocket(conn, bytes.Clone(early))
		nowhere, _ := net.Pipe()
		return nowhere
	})
	if err != nil {
		return nil, err
	}
	_ = unused.CloseNow()
	return taken, takeErr
}

// attach gives a socket and its reserved place to the thread, or frees both.
func (t *Thread) attach(s *socket, peer Peer, masked bool) (*Conn, error) {
	c := &Conn{
		ID: t.lastID.Add(1), Peer: peer, thread: t, socket: s, frameTurn: make(chan struct{}, 1),
		reader: wsframe.Reader{MaxMessageBytes: t.options.MaxMessageBytes, Masked: masked},
	}
	c.Favor(peer.Role == auth.Operator)
	c.ended, c.end = context.WithCancel(context.Background())
	posted := t.Post(func() {
		t.conns = append(t.conns, c)
		t.handler.Connected(c, rt.Now())
		if err := t.poller.add(s.fd, allEvents, s.notice); err != nil {
			c.fail(err)
		}
	})
	if !posted {
		t.admitted.Add(-1)
		_ = unix.Close(s.fd)
		return nil, ErrStopped
	}
	return c, nil
}
