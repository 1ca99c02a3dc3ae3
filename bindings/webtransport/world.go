package webtransport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/internal/bearer"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// tokenTimeout is how long a connection may go without a valid token.
	tokenTimeout = 5 * time.Second
	// maxStrangers bounds such connections. The oldest makes room.
	maxStrangers = 64
	// maxHandshakes bounds those that have not come so far. The library keeps each for five seconds, and would take any number.
	maxHandshakes = 256
	// maxAgentStreams has room for 64 beside the session's and HTTP/3's own.
	maxAgentStreams = 64 + 4
)

// Options configure the world's end. The zero value admits any page and any client.
type Options struct {
	// MaxFrameBytes is zero for the protocol's default.
	MaxFrameBytes int
	// AllowOrigin judges a request from a web page.
	AllowOrigin func(*http.Request) bool
	// ClientCAs, if set, must have signed each client's certificate.
	ClientCAs *x509.CertPool
}

// Server is the world's end.
type Server struct {
	host         bindings.Host
	options      Options
	certificates certificates
	transport    *quic.Transport
	listener     *quic.Listener
	sessions     wt.Server
	serving      sync.WaitGroup
	handshakes   atomic.Int64

	mu        sync.Mutex
	strangers []*quic.Conn // oldest first
}

type (
	connKey      struct{}
	handshakeKey struct{}
)

// Listen serves on a UDP address, with certificates of its own making.
func Listen(address string, host bindings.Host, options Options) (*Server, error) {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	options.MaxFrameBytes = cmp.Or(options.MaxFrameBytes, wire.DefaultMaxFrameBytes)
	s := &Server{host: host, options: options}
	s.transport = &quic.Transport{
		Conn: socket, ConnContext: s.beginHandshake,
		// Packets from forged addresses can then take only half of the places.
		VerifySourceAddress: func(net.Addr) bool { return s.handshakes.Load() >= maxHandshakes/2 },
	}
	s.sessions = wt.Server{
		H3: &http3.Server{
			Handler: http.HandlerFunc(s.serveRequest), MaxHeaderBytes: 16 << 10,
			ConnContext: func(ctx context.Context, conn *quic.Conn) context.Context {
				return context.WithValue(ctx, connKey{}, conn)
			},
		},
		// Safari demands these settings. QUIC's own limits are the ones that bind.
		Config:      &wt.Config{MaxIncomingStreams: maxAgentStreams, MaxIncomingUniStreams: maxAgentStreams, MaxIncomingData: 1 << 40},
		CheckOrigin: func(*http.Request) bool { return true },
	}
	settings := &tls.Config{GetCertificate: s.certificates.present, NextProtos: []string{http3.NextProtoH3}, ClientCAs: options.ClientCAs}
	if options.ClientCAs != nil {
		settings.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if _, err = s.certificates.present(nil); err == nil {
		// The world reads every stream at once, so none can fill the connection's window.
		s.listener, err = s.transport.Listen(settings, quicConfig(maxAgentStreams, 1<<20, 2<<20))
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	s.serving.Go(s.accept)
	return s, nil
}

// Endpoint describes the server now. Its certificate hashes change every few days.
func (s *Server) Endpoint() wire.StreamEndpoint {
	return wire.StreamEndpoint{
		Binding: Name, URL: "https://" + s.listener.Addr().String() + path,
		MaxFrameBytes: s.options.MaxFrameBytes, CertificateHashes: s.certificates.hashes(time.Now()),
	}
}

// Close drops every connection and frees the port.
func (s *Server) Close() error {
	err := errors.Join(s.listener.Close(), s.sessions.Close())
	s.serving.Wait()
	return errors.Join(err, s.transport.Close(), s.transport.Conn.Close())
}

// beginHandshake counts a connection until it is accepted or ends.
func (s *Server) beginHandshake(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
	if s.handshakes.Load() >= maxHandshakes {
		return nil, errors.New("too many handshakes at once")
	}
	s.handshakes.Add(1)
	finish := sync.OnceFunc(func() { s.handshakes.Add(-1) })
	context.AfterFunc(ctx, finish)
	return context.WithValue(ctx, handshakeKey{}, finish), nil
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept(context.Background())
		if err != nil {
			return
		}
		conn.Context().Value(handshakeKey{}).(func())()
		s.mu.Lock()
		var oldest *quic.Conn
		if s.strangers = append(s.strangers, conn); len(s.strangers) > maxStrangers {
			oldest = s.strangers[0]
		}
		s.mu.Unlock()
		s.dropIfStranger(oldest)
		s.serving.Go(func() {
			overdue := time.AfterFunc(tokenTimeout, func() { s.dropIfStranger(conn) })
			_ = s.sessions.ServeQUICConn(conn)
			overdue.Stop()
			s.dropIfStranger(conn)
		})
	}
}

func (s *Server) dropIfStranger(conn *quic.Conn) {
	if s.forgetStranger(conn) {
		drop(conn)
	}
}

// forgetStranger reports whether the connection was one.
func (s *Server) forgetStranger(conn *quic.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.strangers)
	s.strangers = slices.DeleteFunc(s.strangers, func(other *quic.Conn) bool { return other == conn })
	return len(s.strangers) < before
}

func drop(conn *quic.Conn) {
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}

func (s *Server) serveRequest(w http.ResponseWriter, r *http.Request) {
	switch {
	case bearer.RefuseInURL(w, r):
		return
	case r.URL.Path != path:
		http.NotFound(w, r)
		return
	case s.options.AllowOrigin != nil && !s.options.AllowOrigin(r):
		http.Error(w, "this page's origin is not allowed", http.StatusForbidden)
		return
	}
	session, err := s.sessions.Upgrade(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	conn := r.Context().Value(connKey{}).(*quic.Conn)
	var attachment bindings.Attachment
	headerToken := bearer.Token(r)
	if headerToken != "" { // a browser can set no header
		attachment, err = s.host.Attach(Name, headerToken)
	}
	if headerToken == "" || err != nil {
		attachment, headerToken = s.greet(session), ""
	}
	if attachment != nil {
		s.forgetStranger(conn)
		s.serveSession(conn, session, attachment, headerToken, r.Header.Get("Origin") != "")
	}
}

// greet takes the token and answers it. A refused connection stays a stranger, which gives it time to read why.
func (s *Server) greet(session *wt.Session) bindings.Attachment {
	stream, err := session.AcceptStream(session.Context())
	if err != nil {
		return nil
	}
	token, err := io.ReadAll(io.LimitReader(stream, maxGreetingBytes))
	if err != nil {
		return nil
	}
	answer := answerAccepted
	attachment, refusal := s.host.Attach(Name, string(token))
	if errors.Is(refusal, bindings.ErrUnauthorized) {
		answer = answerUnauthorized
	} else if refusal != nil {
		answer = refusal.Error()
	}
	_, _ = io.WriteString(stream, answer) // a lost session shows in what follows
	_ = stream.Close()
	if refusal != nil {
		return nil
	}
	return attachment
}

func (s *Server) serveSession(conn *quic.Conn, session *wt.Session, attachment bindings.Attachment, headerToken string, browser bool) {
	sinks := relay.SinksOf(attachment)
	reading, stop := context.WithCancelCause(context.Background())
	in := inlet{
		session: session, maxBytes: sinks.ReadLimit(s.options.MaxFrameBytes), headerToken: headerToken,
		deliver: func(message []byte, frame *wire.Frame, _ wire.LossClass) ([]byte, error) {
			return message, sinks.Deliver(message, frame)
		},
		fail: func(cause error) {
			if !orderly(cause) {
				stop(cause)
			}
			attachment.Close(context.Cause(reading))
		},
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(in.run)
	workers.Go(func() { relay.PumpFeeds(attachment, s.options.MaxFrameBytes, outletsOf(session)) })
	<-attachment.Done()
	if browser { // a session that its server closes in good order can crash Chromium's tab
		drop(conn)
		return
	}
	// Only the end of the connection interrupts a datagram that waits for room.
	overdue := time.AfterFunc(closeTimeout, func() { drop(conn) })
	defer overdue.Stop()
	hangUp(session, context.Cause(reading))
	<-conn.Context().Done()
}

// orderly reports a peer that closed its session or its connection without complaint.
func orderly(cause error) bool {
	if closed, ok := errors.AsType[*wt.SessionError](cause); ok {
		return closed.ErrorCode == codeNormal
	}
	return errors.Is(cause, io.EOF) || errors.Is(cause, &http3.Error{Remote: true, ErrorCode: http3.ErrCodeNoError})
}
