package grpc

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"

	rpc "google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/awp-edge/awp-edge/wire"
)

// maxControlMessageBytes leaves room for the largest inline frame, in base64.
const maxControlMessageBytes = wire.DefaultMaxFrameBytes * 3 / 2

// marksKey is the metadata with which an agent promises to return marks on a control connection.
const marksKey = "awp-marks"

// ControlConn is either end of a control connection. One goroutine receives; any may send or close.
type ControlConn struct {
	stream  stream
	close   func()
	in      packet
	sending sync.Mutex
	// At the world's end:
	returnsMarks bool
	returned     func(mark uint64)
}

// DialControl opens the agent's end at a URL such as grpc://127.0.0.1:8710, or grpcs:// for TLS.
// A refused token gives bindings.ErrUnauthorized.
func DialControl(ctx context.Context, url, token string, settings *tls.Config) (*ControlConn, error) {
	call, err := startCall(ctx, url, controlMethod, token, settings, maxControlMessageBytes, marksKey, "returned")
	if err != nil {
		return nil, err
	}
	return &ControlConn{stream: call, close: call.close}, nil
}

// Receive lends the next JSON-RPC message until the next call. It returns io.EOF at an orderly end.
func (c *ControlConn) Receive() ([]byte, error) {
	for {
		if err := c.in.receive(c.stream); orderly(err) {
			return nil, io.EOF
		} else if err != nil {
			return nil, err
		}
		if c.in.mark != 0 {
			_ = c.send(&packet{returned: c.in.mark}) // the next receive hears why it failed
		}
		if c.returned != nil {
			c.returned(c.in.returned)
		}
		if len(c.in.body) > 0 || c.in.mark == 0 && c.in.returned == 0 {
			return c.in.body, nil
		}
	}
}

// Pace is for the world's end, before any Receive. It gives the function that sends a mark, which
// Receive hands to returned once the agent has read that far. It gives nil if the agent returns no marks.
func (c *ControlConn) Pace(returned func(mark uint64)) (mark func(uint64) error) {
	if !c.returnsMarks {
		return nil
	}
	c.returned = returned
	return func(mark uint64) error { return c.send(&packet{mark: mark}) }
}

// Send does not keep the message.
func (c *ControlConn) Send(message []byte) error { return c.send(&packet{body: message}) }

func (c *ControlConn) send(p *packet) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.stream.SendMsg(p)
}

// Close ends the agent's connection. The world's ends when Options.Control returns.
func (c *ControlConn) Close() error {
	c.close()
	return nil
}

// ControlCall is an agent's request for a control connection.
type ControlCall struct {
	Token string
	// Authority is the host and port that the agent dialled.
	Authority     string
	Remote, Local net.Addr

	server *Server
	stream rpc.ServerStream
}

// Accept tells the agent that its token is good.
func (c *ControlCall) Accept() (*ControlConn, error) {
	if err := c.server.accept(c.stream); err != nil {
		return nil, err
	}
	returnsMarks := len(metadata.ValueFromIncomingContext(c.stream.Context(), marksKey)) > 0
	return &ControlConn{stream: c.stream, close: func() {}, returnsMarks: returnsMarks}, nil
}

func (s *Server) serveControl(stream rpc.ServerStream) error {
	call := &ControlCall{Token: tokenOf(stream), server: s, stream: stream}
	if caller, ok := peer.FromContext(stream.Context()); ok {
		call.Remote, call.Local = caller.Addr, caller.LocalAddr
	}
	if authority := metadata.ValueFromIncomingContext(stream.Context(), ":authority"); len(authority) > 0 {
		call.Authority = authority[0]
	}
	return s.options.Control(call)
}
