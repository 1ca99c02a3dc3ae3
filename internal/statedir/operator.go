package statedir

import (
	"context"
	"net"
	"net/http"
)

// AskOperator sends a request with no body to the operator socket.
func (d Dir) AskOperator(ctx context.Context, method, route string) (*http.Response, error) {
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", d.OperatorSocket())
		},
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+route, nil)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(request)
}
