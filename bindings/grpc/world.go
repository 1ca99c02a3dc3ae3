package grpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	rpc "google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/internal/bearer"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	maxCallsPerConnection = 8
	// minMessageLimit lets control messages pass however small max_frame_bytes is.
	minMessageLimit = 1 << 20
)

// Options configure the world's end.
type Options struct {
	// MaxFrameBytes is zero for the protocol's default.
	MaxFrameBytes int
	// Control serves a control connection until it ends. It checks the token, and either calls
	// Accept or returns bindings.ErrUnauthorized. If it is nil, there is only the stream binding.
	Control func(*ControlCall) error
	// Accepted, unless nil, hears of each call whose token was accepted.
	Accepted func(call context.Context, remote net.Addr)
}

// Server is the world's end.
type Server struct {
	host    bindings.Host
	options Options
	server  *rpc.Server
}

// NewServer prepares a server.
func NewServer(host bindings.Host, options Options) *Server {
	options.MaxFrameBytes = cmp.Or(options.MaxFrameBytes, wire.DefaultMaxFrameBytes)
	s := &Server{host: host, options: options, server: rpc.NewServer(
		rpc.ForceServerCodecV2(codec{}), rpc.MaxRecvMsgSize(max(options.MaxFrameBytes, minMessageLimit)+packetOverheadBytes),
		rpc.StaticStreamWindowSize(windowBytes), rpc.StaticConnWindowSize(windowBytes),
		rpc.ReadBufferSize(bufferBytes), rpc.WriteBufferSize(bufferBytes),
		rpc.MaxConcurrentStreams(maxCallsPerConnection), rpc.MaxHeaderListSize(16<<10), rpc.ConnectionTimeout(5*time.Second),
		rpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: time.Minute}),
		rpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}),
	)}
	description := rpc.ServiceDesc{ServiceName: service}
	description.Streams = append(description.Streams, method(framesMethod, s.serveFrames))
	if options.Control != nil {
		description.Streams = append(description.Streams, method(controlMethod, s.serveControl))
	}
	s.server.RegisterService(&description, nil)
	return s
}

// Serve returns after Close. TLS, if any, is the listener's business.
func (s *Server) Serve(listener net.Listener) error { return s.server.Serve(listener) }

// Close drops every connection and closes the listeners.
func (s *Server) Close() { s.server.Stop() }

func method(name string, serve func(rpc.ServerStream) error) rpc.StreamDesc {
	return rpc.StreamDesc{StreamName: name, ServerStreams: true, ClientStreams: true, Handler: func(_ any, call rpc.ServerStream) error {
		switch err := serve(call); {
		case err == nil:
			return nil
		case relay.ProtocolError(err) != "":
			return status.Error(codes.InvalidArgument, relay.ProtocolError(err))
		case errors.Is(err, bindings.ErrUnauthorized):
			return status.Error(codes.Unauthenticated, "missing or wrong bearer token")
		case errors.Is(err, bindings.ErrFrameTooLarge):
			return status.Error(codes.ResourceExhausted, err.Error())
		default:
			return status.Error(codes.Aborted, err.Error())
		}
	}}
}

func tokenOf(call rpc.ServerStream) string {
	return bearer.Token(&http.Request{Header: http.Header{"Authorization": metadata.ValueFromIncomingContext(call.Context(), "authorization")}})
}

// accept sends the response's headers, which tells the agent that its token is good.
func (s *Server) accept(call rpc.ServerStream) error {
	if caller, ok := peer.FromContext(call.Context()); ok && s.options.Accepted != nil {
		s.options.Accepted(call.Context(), caller.Addr)
	}
	return call.SendHeader(nil)
}

// serveFrames returns before its goroutines end, since only its return interrupts them.
func (s *Server) serveFrames(call rpc.ServerStream) error {
	attachment, err := s.host.Attach(Name, tokenOf(call))
	if err != nil {
		return err
	}
	if err := s.accept(call); err != nil {
		attachment.Close(err)
		return err
	}
	l, sinks := newLink(call), relay.SinksOf(attachment)
	reading, stop := context.WithCancelCause(context.Background())
	go relay.PumpFeeds(attachment, s.options.MaxFrameBytes, l.open)
	go func() {
		var frame wire.Frame
		err := l.read(func(message, storage []byte) ([]byte, error) {
			if len(message) > s.options.MaxFrameBytes {
				return nil, bindings.ErrFrameTooLarge
			}
			return storage, sinks.Deliver(message, &frame)
		})
		if !orderly(err) {
			stop(err)
		}
		attachment.Close(context.Cause(reading))
	}()
	<-attachment.Done()
	return context.Cause(reading)
}

func orderly(err error) bool { return errors.Is(err, io.EOF) || status.Code(err) == codes.Canceled }
