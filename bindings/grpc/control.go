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

// ControlConn is either end of a control connection. One goroutine receives; any may send or close.
type ControlConn struct {
	stream  stream
	close   func()
	in      packet
	sending sync.Mutex
}

// DialControl opens the agent's end at a URL such as grpc://127.0.0.1:8710, or grpcs:// for TLS.
// A refused token gives bindings.ErrUnauthorized.
func DialControl(ctx context.Context, url, token string, settings *tls.Config) (*ControlConn, error) {
	call, err := startCall(ctx, url, controlMethod, token, settings, maxControlMessageBytes)
	if err != nil {
		return nil, err
	}
	return &ControlConn{stream: call, close: call.close}, nil
}

// Receive lends the next JSON-RPC message until the next call. It returns io.EOF at an orderly end.
func (c *ControlConn) Receive() ([]byte, error) {
	err := c.in.receive(c.stream)
	if orderly(err) {
		err = io.EOF
	}
	return c.in.body, err
}

// Send does not keep the message.
func (c *ControlConn) Send(message []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.stream.SendMsg(&packet{body: message})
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
	return &ControlConn{stream: c.stream, close: func() {}}, nil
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
