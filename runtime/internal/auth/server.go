package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

const (
	requestTimeout = 5 * time.Second // bounds the TLS handshake too
	idleTimeout    = time.Minute
	maxHeaderBytes = 16 << 10
)

// Server is the runtime's HTTP port, or its local socket.
type Server struct {
	listener *listener
	tls      *tls.Config
	origins  []string
	http     http.Server
	http2    *handover // nil unless the port is shared
}

// Listen opens network.Listen, with TLS if the network has a certificate.
func Listen(network config.Network) (*Server, error) {
	settings, err := TLSConfig(network)
	if err != nil {
		return nil, err
	}
	var options net.ListenConfig
	options.SetMultipathTCP(false) // some TCP options fail on such sockets
	socket, err := options.Listen(context.Background(), "tcp", network.Listen)
	if err != nil {
		return nil, err
	}
	server := newServer(socket)
	server.tls, server.origins = settings, network.AllowedOrigins
	return server, nil
}

// ListenLocal opens a Unix socket, without TLS, to all who may enter its directory. Close leaves the file.
func ListenLocal(path string) (*Server, error) {
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	socket.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return newServer(socket), nil
}

func newServer(socket net.Listener) *Server {
	bounded := &listener{Listener: socket, limit: MaxConnections}
	return &Server{listener: bounded, http: http.Server{
		ReadTimeout:    requestTimeout,
		WriteTimeout:   idleTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      bounded.track,
		ErrorLog:       log.New(io.Discard, "", 0), // a stranger's failed handshakes must not fill the log
	}}
}

// Addr is the address that Listen bound.
func (s *Server) Addr() *net.TCPAddr { return s.listener.Addr().(*net.TCPAddr) }

// TLS is nil for plaintext. Other listeners may clone it.
func (s *Server) TLS() *tls.Config { return s.tls }

// ClientCAs is nil unless every client must show a certificate from one of them.
func (s *Server) ClientCAs() *x509.CertPool {
	if s.tls == nil {
		return nil
	}
	return s.tls.ClientCAs
}

// Shed counts the connections that were closed for want of room.
func (s *Server) Shed() uint64 { return s.listener.shed.Load() }

// Serve runs the handler behind Guard, and returns nil after Close.
func (s *Server) Serve(handler http.Handler) error {
	s.http.Handler = s.divertHTTP2(Guard(s.origins, handler))
	var source net.Listener = s.listener
	if s.tls != nil {
		source = tls.NewListener(source, s.tls)
	}
	if err := s.http.Serve(source); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close stops listening and ends plain requests. Upgraded connections are their handlers' to end.
func (s *Server) Close() error {
	err := s.http.Close()
	_ = s.listener.Close() // in case Serve never ran
	return err
}
