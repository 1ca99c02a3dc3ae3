package gateway

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/grpc"
	shmbinding "github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/bindings/webtransport"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/wire"
)

// streamOpener starts a binding's world end, and returns what gives its present endpoint.
type streamOpener func(g *Gateway, host bindings.Host, settings config.Binding) (func() wire.StreamEndpoint, error)

var streamOpeners = map[string]streamOpener{
	shmbinding.Name:   openSHM,
	webrtc.Name:       openWebRTC,
	webtransport.Name: openWebTransport,
	grpc.Name:         openGRPC,
	ws.Name:           openWS,
}

func (g *Gateway) openHub() error {
	offers := make([]fanout.Binding, 0, len(g.Robot.Network.Bindings))
	endpoints := map[string]func() wire.StreamEndpoint{}
	for _, settings := range g.Robot.Network.Bindings {
		offers = append(offers, fanout.Binding{Channels: settings.Channels, Endpoint: func() wire.StreamEndpoint {
			endpoint := endpoints[settings.Name]()
			endpoint.MaxFrameBytes = settings.MaxFrameBytes
			return endpoint
		}})
	}
	g.hub = fanout.New(fanout.Config{Bindings: offers, Audit: g.audit, Lockstep: g.Mode == wire.Lockstep, OnEvent: g.frameEvent, Logger: g.Log})
	g.onClose(g.hub.Close)
	for _, settings := range g.Robot.Network.Bindings {
		endpoint, err := streamOpeners[settings.Name](g, g.hub, settings)
		if err != nil {
			return fmt.Errorf("binding %s: %w", settings.Name, err)
		}
		endpoints[settings.Name] = endpoint
	}
	return nil
}

func openSHM(g *Gateway, host bindings.Host, _ config.Binding) (func() wire.StreamEndpoint, error) {
	server, err := shmbinding.Listen(g.Dir.FrameSocket(), host)
	if err != nil {
		return nil, err
	}
	g.cleanups = append(g.cleanups, server.Close)
	return server.Endpoint, nil
}

func openWS(g *Gateway, host bindings.Host, settings config.Binding) (func() wire.StreamEndpoint, error) {
	g.routes.Handle("GET /stream", ws.Handler(host, settings.MaxFrameBytes))
	endpoint := wire.StreamEndpoint{Binding: ws.Name, URL: g.URL() + "/stream"}
	return func() wire.StreamEndpoint { return endpoint }, nil
}

// reachableFrom leaves shm out for a peer on another machine, and names the runtime as the peer
// did, since that is the name that its routes and the certificate hold for. A forwarded port is
// named so too: at the peer, the runtime's own number may be another program's, which would get the token.
func reachableFrom(peer control.Peer, endpoints []wire.StreamEndpoint) []wire.StreamEndpoint {
	endpoints = slices.DeleteFunc(endpoints, func(e wire.StreamEndpoint) bool { return e.Binding == shmbinding.Name && !peer.Local })
	if dialled := (&url.URL{Host: peer.Host}); dialled.Hostname() != "" {
		for i := range endpoints {
			e, port := &endpoints[i], dialled.Port()
			if e.Binding == webtransport.Name {
				port = "" // it is not on the main port
			}
			e.URL, e.Signaling = withHost(e.URL, dialled.Hostname(), port), withHost(e.Signaling, dialled.Hostname(), port)
		}
	}
	return endpoints
}

// withHost keeps the address's port if given none.
func withHost(address, hostname, port string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Port() == "" {
		return address
	}
	parsed.Host = net.JoinHostPort(hostname, cmp.Or(port, parsed.Port()))
	return parsed.String()
}
