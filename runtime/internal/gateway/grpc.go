package gateway

import (
	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/grpc"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/wire"
)

// openGRPC serves the stream binding and the control binding on the main port.
func openGRPC(g *Gateway, host bindings.Host, settings config.Binding) (func() wire.StreamEndpoint, error) {
	server := grpc.NewServer(host, grpc.Options{MaxFrameBytes: settings.MaxFrameBytes, Control: g.serveGRPCControl, Accepted: g.server.Keep})
	listener := g.server.HTTP2()
	go func() { _ = server.Serve(listener) }() // that listener fails only by being closed
	g.onClose(server.Close)
	endpoint := wire.StreamEndpoint{Binding: grpc.Name, URL: g.address("grpc", "grpcs")}
	return func() wire.StreamEndpoint { return endpoint }, nil
}

func (g *Gateway) serveGRPCControl(call *grpc.ControlCall) error {
	role := g.credentials.RoleOf(call.Token, g.server.ClientCAs() != nil)
	if role == auth.Nobody {
		return bindings.ErrUnauthorized
	}
	conn, err := call.Accept()
	if err != nil {
		return err
	}
	remote := call.Remote.String()
	return g.thread.Serve(conn, control.Peer{Role: role, Address: remote, Host: call.Authority, Local: control.IsLocal(remote, call.Local)})
}
