package auth

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

func TestTLSConfigRefusals(t *testing.T) {
	id := bindingtest.NewIdentity(t)
	for _, test := range []struct {
		network config.Network
		want    string
	}{
		{config.Network{Listen: ":8710"}, "needs TLS"},
		{config.Network{Listen: "0.0.0.0:8710"}, "needs TLS"},
		{config.Network{Listen: "robot.example:8710"}, "needs TLS"},
		{config.Network{Listen: "8710"}, "HOST:PORT"},
		{config.Network{Listen: "127.0.0.1:0", ClientCAFile: id.CertFile}, "own certificate"},
		{config.Network{Listen: "127.0.0.1:0", CertFile: id.KeyFile, KeyFile: id.CertFile}, "switched"},
		{config.Network{Listen: "127.0.0.1:0", CertFile: id.CertFile, KeyFile: id.KeyFile, ClientCAFile: id.KeyFile}, "no PEM certificate"},
	} {
		if _, err := TLSConfig(test.network); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: %v", test.network, err)
		}
	}
}

func serve(t *testing.T, network config.Network, limit int, handler http.HandlerFunc) *Server {
	network.Listen = "127.0.0.1:0"
	server, err := Listen(network)
	if err != nil {
		t.Fatal(err)
	}
	server.listener.limit = limit
	go server.Serve(handler) //nolint:errcheck // the requests show a failure
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func get(url, token string, settings *tls.Config) (string, error) {
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestMutualTLS(t *testing.T) {
	world, agent, stranger, credentials := bindingtest.NewIdentity(t), bindingtest.NewIdentity(t), bindingtest.NewIdentity(t), testCredentials(t)
	server := serve(t, config.Network{CertFile: world.CertFile, KeyFile: world.KeyFile, ClientCAFile: agent.CertFile}, MaxConnections,
		func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, credentials.Role(r)) })
	for _, test := range []struct {
		certificate tls.Certificate
		token, want string
	}{
		{agent.Certificate, "", "agent"},
		{agent.Certificate, "rule", "operator"},
		{agent.Certificate, "look", "observer"},
		{agent.Certificate, "wrong", "nobody"},
		{stranger.Certificate, "rule", ""},
		{tls.Certificate{}, "rule", ""},
	} {
		settings := &tls.Config{RootCAs: world.Pool, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &test.certificate, nil }}
		if got, err := get("https://"+server.Addr().String(), test.token, settings); got != test.want {
			t.Errorf("token %q: %q, %v; want %q", test.token, got, err, test.want)
		}
	}
}

func TestStrangersLockNobodyOut(t *testing.T) {
	const limit, strangers = 8, 40
	for _, sent := range []string{"GET / HT", "POST /unfinished HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"} {
		upgraded, entered := make(chan net.Conn, 1), make(chan struct{}, strangers)
		server := serve(t, config.Network{}, limit, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/stream":
				conn, _, _ := http.NewResponseController(w).Hijack()
				upgraded <- conn
				return
			case "/unfinished":
				entered <- struct{}{}
			}
			fmt.Fprint(w, "served")
		})
		send := func(text string) {
			conn, err := net.Dial("tcp", server.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = conn.Close() })
			fmt.Fprint(conn, text)
		}
		send("GET /stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
		stream := <-upgraded
		for i := range strangers {
			if send(sent); i < limit-1 && strings.HasPrefix(sent, "POST") {
				<-entered
			}
		}
		body, err := get("http://"+server.Addr().String(), "", nil)
		if body != "served" || server.Shed() == 0 {
			t.Errorf("after %q: got %q, %v, with %d connections shed", sent, body, err, server.Shed())
		}
		if err := stream.Close(); err != nil {
			t.Errorf("after %q: the stream was shed: %v", sent, err)
		}
	}
}
