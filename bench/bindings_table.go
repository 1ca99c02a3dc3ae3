package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/grpc"
	shmbinding "github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/bindings/webtransport"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/wire"
)

const anyLoopbackPort = "127.0.0.1:0"

type measuredBinding struct {
	name  string
	serve func(host bindings.Host, dir string) (wire.StreamEndpoint, error)
	dial  bindings.Dialer
	bare  *way // nil if there is no library to compare with
}

var measuredBindings = []measuredBinding{
	{shmbinding.Name, serveSHM, shmbinding.Dial, nil},
	{webtransport.Name, serveWebTransport, webtransport.Dial, &way{serveBareWebTransport, dialBareWebTransport}},
	{webrtc.Name, serveWebRTC, webrtc.Dial, &way{serveBareWebRTC, dialBareWebRTC}},
	{grpc.Name, serveGRPC, grpc.Dial, &way{serveBareGRPC, dialBareGRPC}},
	{ws.Name, serveWS, ws.Dial, &way{serveBareWS, dialBareWS}},
}

func serveSHM(host bindings.Host, dir string) (wire.StreamEndpoint, error) {
	server, err := shmbinding.Listen(filepath.Join(dir, "shm.sock"), host)
	if err != nil {
		return wire.StreamEndpoint{}, err
	}
	return server.Endpoint(), nil
}

func serveWebTransport(host bindings.Host, _ string) (wire.StreamEndpoint, error) {
	server, err := webtransport.Listen(anyLoopbackPort, host, webtransport.Options{})
	if err != nil {
		return wire.StreamEndpoint{}, err
	}
	return server.Endpoint(), nil
}

func serveGRPC(host bindings.Host, _ string) (wire.StreamEndpoint, error) {
	address, err := serveTCP(grpc.NewServer(host, grpc.Options{}).Serve)
	return wire.StreamEndpoint{URL: "grpc://" + address}, err
}

func serveWS(host bindings.Host, _ string) (wire.StreamEndpoint, error) {
	url, err := serveWebSocket(ws.Handler(host, 0))
	return wire.StreamEndpoint{URL: url}, err
}

func serveTCP(serve func(net.Listener) error) (address string, err error) {
	var options net.ListenConfig
	options.SetMultipathTCP(false) // as on the runtime's port
	listener, err := options.Listen(context.Background(), "tcp", anyLoopbackPort)
	if err != nil {
		return "", err
	}
	go func() { _ = serve(listener) }()
	return listener.Addr().String(), nil
}

func serveWebSocket(handler http.Handler) (url string, err error) {
	address, err := serveTCP(func(listener net.Listener) error { return http.Serve(listener, handler) })
	return "ws://" + address, err
}

// ways has the binding first, then any bare library.
func (m measuredBinding) ways() []way {
	ways := []way{{m.serveAnswers, m.dialAnswers}}
	if m.bare != nil {
		ways = append(ways, *m.bare)
	}
	return ways
}

func (m measuredBinding) serveAnswers(dir string) (string, error) {
	endpoint, err := m.serve(newAnsweringWorld(), dir)
	encoded, _ := json.Marshal(endpoint)
	return string(encoded), err
}

func (m measuredBinding) dialAnswers(ctx context.Context, address string) (exchange, error) {
	var endpoint wire.StreamEndpoint
	if err := json.Unmarshal([]byte(address), &endpoint); err != nil {
		return nil, err
	}
	conn, err := m.dial(ctx, endpoint, bindings.DialOptions{})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	sender, err := conn.Sender(ctx, requestChannel)
	if err != nil {
		return nil, err
	}
	var receivers [len(answerChannels)]bindings.Receiver
	for i, channel := range answerChannels {
		if receivers[i], err = conn.Receiver(ctx, channel); err != nil {
			return nil, err
		}
	}
	var command wire.Frame
	var received bindings.Received
	return func(r request) error {
		command.Seq, command.Payload = command.Seq+1, r.encode(command.Payload)
		if err := sender.Send(ctx, &command); err != nil {
			return err
		}
		for range r.count {
			if err := receivers[r.channel()].Receive(ctx, 0, &received); err != nil {
				return err
			}
			if len(received.Payload) != r.size {
				return fmt.Errorf("asked for %d bytes and got %d", r.size, len(received.Payload))
			}
		}
		return nil
	}, nil
}
