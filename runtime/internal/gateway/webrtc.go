package gateway

import (
	"math"
	"net"
	"strings"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/wire"
)

// webrtcPortOffset keeps clear of webtransport, also that of instances on neighbouring ports.
const webrtcPortOffset = 1000

func openWebRTC(g *Gateway, host bindings.Host, settings config.Binding) (func() wire.StreamEndpoint, error) {
	main := g.server.Addr()
	address := &net.UDPAddr{IP: main.IP, Zone: main.Zone, Port: main.Port + webrtcPortOffset}
	if strings.HasSuffix(g.Robot.Network.Listen, ":0") || address.Port > math.MaxUint16 {
		address.Port = 0
	}
	server, err := webrtc.Listen(address, host, settings.MaxFrameBytes)
	if err != nil {
		return nil, err
	}
	g.cleanups = append(g.cleanups, server.Close)
	g.routes.Handle("GET /rtc", server)
	endpoint := wire.StreamEndpoint{Binding: webrtc.Name, Signaling: g.URL() + "/rtc"}
	return func() wire.StreamEndpoint { return endpoint }, nil
}
