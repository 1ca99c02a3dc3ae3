package auth

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// HTTP2 shares the port with a gRPC server, and is called before Serve. It yields the connections that
// begin with HTTP/2's preface, and those that offer only h2 under TLS. A web page can make neither.
// Each may be closed to make room unless Keep holds it.
func (s *Server) HTTP2() net.Listener {
	s.http2 = &handover{address: s.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	if s.tls == nil {
		return s.http2
	}
	withH2 := s.tls.Clone()
	withH2.NextProtos = []string{"h2"}
	s.tls.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, "h2") && !slices.Contains(hello.SupportedProtos, "http/1.1") {
			return withH2, nil
		}
		return nil, nil
	}
	s.http.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { s.http2.lend(conn, conn) },
	}
	return s.http2
}

// Keep spares a connection from HTTP2 when room is short, for the life of a call that has shown a credential.
func (s *Server) Keep(call context.Context, remote net.Addr) {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	for _, c := range s.listener.open {
		if c.RemoteAddr() == remote {
			c.calls.Add(1)
			context.AfterFunc(call, func() { c.calls.Add(-1) })
		}
	}
}

// divertHTTP2 takes the preface, which net/http presents as a request, away from a handler.
func (s *Server) divertHTTP2(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.http2 == nil || r.Method != "PRI" || r.ProtoMajor != 2 {
			next.ServeHTTP(w, r)
			return
		}
		conn, early, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		s.listener.track(conn, http.StateIdle)
		s.http2.lend(conn, io.MultiReader(strings.NewReader("PRI * HTTP/2.0\r\n\r\n"), io.LimitReader(early, int64(early.Reader.Buffered())), conn))
	})
}

// handover is a listener for connections that another has accepted.
type handover struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// lend returns when the borrower has closed the connection.
func (h *handover) lend(conn net.Conn, reader io.Reader) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Time{})
	returned := make(chan struct{})
	select {
	case h.conns <- &lentConn{conn, reader, sync.OnceFunc(func() { close(returned) })}:
		<-returned
	case <-h.closed:
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Addr() net.Addr { return h.address }

func (h *handover) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

type lentConn struct {
	net.Conn
	reader   io.Reader
	giveBack func()
}

func (c *lentConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *lentConn) Close() error {
	defer c.giveBack()
	return c.Conn.Close()
}
