package statedir

import (
	"context"
	"net"
	"net/http"
)

// Transport takes every request to a Unix socket. The URL's host must be localhost.
func Transport(socket string) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
}

// AskOperator sends a request with no body to the operator socket.
func (d Dir) AskOperator(ctx context.Context, method, route string) (*http.Response, error) {
	return ask(ctx, d.OperatorSocket(), method, route)
}

// AskAgent gets a report from the agents' socket.
func (d Dir) AskAgent(ctx context.Context, route string) (*http.Response, error) {
	return ask(ctx, d.AgentSocket(), http.MethodGet, route)
}

func ask(ctx context.Context, socket, method, route string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+route, nil)
	if err != nil {
		return nil, err
	}
	return Transport(socket).RoundTrip(request)
}
