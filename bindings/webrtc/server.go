package webrtc

import (
	"cmp"
	"net"
	"net/http"

	"github.com/pion/ice/v4"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/wslink"
	"github.com/awp-edge/awp-edge/wire"
)

// Server is the world's end. As an http.Handler it serves the signaling: it checks the
// session token, and leaves the Host and Origin headers to the server that it is mounted in.
type Server struct {
	host          bindings.Host
	maxFrameBytes int
	mux           *ice.UDPMuxDefault
}

// Listen opens the UDP port that all agents share. A maxFrameBytes of zero is the protocol's default.
func Listen(address *net.UDPAddr, host bindings.Host, maxFrameBytes int) (*Server, error) {
	mux, err := listenUDP(address)
	if err != nil {
		return nil, err
	}
	return &Server{host: host, maxFrameBytes: cmp.Or(maxFrameBytes, wire.DefaultMaxFrameBytes), mux: mux}, nil
}

// Close closes the port. Ending the attachments is the host's job.
func (s *Server) Close() error { return s.mux.Close() }

// ServeHTTP returns when the stream connection has ended.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var socket net.Conn
	signaling, attachment := wslink.Accept(w, r, s.host, Name, nil, func(conn net.Conn, _ []byte) net.Conn { socket = conn; return conn })
	if signaling == nil {
		return
	}
	candidate := *s.mux.LocalAddr().(*net.UDPAddr)
	if reached, ok := socket.LocalAddr().(*net.TCPAddr); ok && candidate.IP.IsUnspecified() {
		candidate.IP = reached.IP
	}
	c := &worldConn{link: newLink(signaling, socket), attachment: attachment, maxFrameBytes: s.maxFrameBytes}
	c.serve(oneCandidate{s.mux, &candidate})
}

// oneCandidate keeps a port that listens on every address from telling an agent of them all.
type oneCandidate struct {
	ice.UDPMux
	address *net.UDPAddr
}

func (m oneCandidate) GetListenAddresses() []net.Addr { return []net.Addr{m.address} }
