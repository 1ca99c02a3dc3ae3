// Package grpc carries AWP over gRPC, both as a stream binding and as a control binding.
// All of a session's channels share one call, so they have no independent flow control.
// The service is defined in world.proto.
package grpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"

	rpc "google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/awp-edge/awp-edge/bindings"
)

// Name is the binding's name in stream_endpoints.
const Name = "grpc"

const (
	service       = "awpedge.v1.World"
	controlMethod = "Control"
	framesMethod  = "Frames"

	// windowBytes is fixed, which spares the pings with which the library would size it.
	windowBytes = 4 << 20
	// bufferBytes is the most that one read or write of the socket takes.
	bufferBytes = 64 << 10
	// packetOverheadBytes is ample for a packet's fields beside the frame.
	packetOverheadBytes = 64
)

// call is one call at the agent, on a connection of its own.
type call struct {
	rpc.ClientStream
	conn   *rpc.ClientConn
	cancel context.CancelFunc
}

// startCall returns once the world has accepted the token. Ctx bounds only that.
func startCall(ctx context.Context, address, method, token string, settings *tls.Config, maxMessageBytes int, metadataPairs ...string) (*call, error) {
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "grpc" && target.Scheme != "grpcs" || target.Port() == "" {
		return nil, fmt.Errorf("%q is not a URL such as grpc://127.0.0.1:8710", address)
	}
	dial := (&net.Dialer{}).DialContext
	if target.Scheme == "grpcs" {
		// The library's own TLS would put ServerName in :authority, from which the world makes its endpoints.
		settings = cmp.Or(settings.Clone(), &tls.Config{})
		settings.NextProtos = []string{"h2"}
		dial = (&tls.Dialer{Config: settings}).DialContext
	}
	conn, err := rpc.NewClient("passthrough:///"+target.Host,
		rpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return dial(ctx, "tcp", address) }),
		rpc.WithTransportCredentials(insecure.NewCredentials()), rpc.WithDisableRetry(),
		rpc.WithStaticStreamWindowSize(windowBytes), rpc.WithStaticConnWindowSize(windowBytes),
		rpc.WithReadBufferSize(bufferBytes), rpc.WithWriteBufferSize(bufferBytes),
		rpc.WithDefaultCallOptions(rpc.ForceCodecV2(codec{}), rpc.MaxCallRecvMsgSize(maxMessageBytes+packetOverheadBytes)))
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(metadata.AppendToOutgoingContext(context.Background(), metadataPairs...))
	if token != "" {
		lifetime = metadata.AppendToOutgoingContext(lifetime, "authorization", "Bearer "+token)
	}
	c := &call{conn: conn, cancel: cancel}
	defer context.AfterFunc(ctx, cancel)()
	c.ClientStream, err = conn.NewStream(lifetime, &rpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/"+service+"/"+method)
	if err == nil {
		if header, _ := c.Header(); header == nil { // a refusal has only trailers
			err = c.RecvMsg(&packet{})
		}
	}
	if err != nil {
		if c.close(); status.Code(err) == codes.Unauthenticated {
			err = bindings.ErrUnauthorized
		}
		return nil, fmt.Errorf("connect to %s: %w", target.Redacted(), err)
	}
	return c, nil
}

func (c *call) close() {
	c.cancel()
	_ = c.conn.Close()
}
