package gateway

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/webtransport"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/wire"
)

// openWebTransport listens on the main port's address, over UDP.
func openWebTransport(g *Gateway, host bindings.Host, settings config.Binding) (func() wire.StreamEndpoint, error) {
	address := *g.server.Addr()
	if strings.HasSuffix(g.Robot.Network.Listen, ":0") {
		address.Port = 0 // that a number is free for TCP says nothing of UDP
	}
	server, err := webtransport.Listen(address.String(), host, webtransport.Options{
		MaxFrameBytes: settings.MaxFrameBytes, ClientCAs: g.server.ClientCAs(),
		AllowOrigin: func(r *http.Request) bool {
			// The runtime's own pages come from the main port, under the name that this request uses.
			own := withHost(g.address("http", "https"), (&url.URL{Host: r.Host}).Hostname(), "")
			return auth.OriginAllowed(append([]string{own}, g.Robot.Network.AllowedOrigins...), r)
		},
	})
	if err != nil {
		return nil, err
	}
	g.cleanups = append(g.cleanups, server.Close)
	main, err := url.Parse(g.URL())
	return func() wire.StreamEndpoint {
		endpoint := server.Endpoint()
		endpoint.URL = withHost(endpoint.URL, main.Hostname(), "")
		return endpoint
	}, err
}
