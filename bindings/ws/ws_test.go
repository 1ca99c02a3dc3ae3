package ws_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

var setpoints = bindings.Channel{ID: 4, Name: "setpoints", Class: wire.LatestWins, MaxPayloadBytes: 1 << 20}

func serve(t testing.TB, handler http.Handler, settings *tls.Config) wire.StreamEndpoint {
	server := httptest.NewUnstartedServer(handler)
	if server.TLS = settings; settings != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return wire.StreamEndpoint{Binding: ws.Name, URL: "ws" + server.URL[len("http"):]}
}

// dialAsBrowser presents the token in a subprotocol.
func dialAsBrowser(t *testing.T, endpoint wire.StreamEndpoint, settings *tls.Config) *websocket.Conn {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), endpoint.URL, &websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: &http.Transport{TLSClientConfig: settings}},
		Subprotocols: []string{"awp.bearer." + bindingtest.Token, "awp"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	if conn.Subprotocol() != "awp" {
		t.Fatalf("selected subprotocol %q", conn.Subprotocol())
	}
	return conn
}

func runSuite(t *testing.T, world, agent *tls.Config) {
	bindingtest.Run(t, bindingtest.Binding{
		Serve: func(t *testing.T, host bindings.Host, maxFrameBytes int) wire.StreamEndpoint {
			return serve(t, ws.Handler(host, maxFrameBytes), world)
		},
		Dial: ws.Dial,
		TLS:  agent,
		SendMalformed: func(t *testing.T, endpoint wire.StreamEndpoint) {
			_ = dialAsBrowser(t, endpoint, agent).Write(t.Context(), websocket.MessageBinary, []byte("no frame"))
		},
	})
}

func TestSuite(t *testing.T) { runSuite(t, nil, nil) }

func TestSuiteOverTLS(t *testing.T) {
	id := bindingtest.NewIdentity(t)
	runSuite(t, &tls.Config{Certificates: []tls.Certificate{id.Certificate}}, &tls.Config{RootCAs: id.Pool})
}

func TestWorldNamesWhatWasWrong(t *testing.T) {
	endpoint := serve(t, ws.Handler(bindingtest.NewHost(setpoints), 1000), nil)
	for name, test := range map[string]struct {
		kind    websocket.MessageType
		message []byte
		code    websocket.StatusCode
		reason  string
	}{
		"text":         {websocket.MessageText, []byte("{}"), 1002, "AWP_MALFORMED"},
		"short":        {websocket.MessageBinary, []byte("AWPF"), 1002, "AWP_MALFORMED"},
		"huge seq":     {websocket.MessageBinary, wire.AppendFrame(nil, &wire.Frame{Seq: 1 << 53}), 1002, "AWP_INTEGER_RANGE"},
		"beyond limit": {websocket.MessageBinary, make([]byte, 5000), 1009, ""},
	} {
		conn := dialAsBrowser(t, endpoint, nil)
		_ = conn.Write(t.Context(), test.kind, test.message)
		var closed websocket.CloseError
		if _, _, err := conn.Read(t.Context()); !errors.As(err, &closed) || closed.Code != test.code || test.reason != "" && closed.Reason != test.reason {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRefusedRequestsMoveNoChannel(t *testing.T) {
	host := bindingtest.NewHost()
	for target, want := range map[string]int{"/": http.StatusUpgradeRequired, "/?token=" + bindingtest.Token: http.StatusBadRequest} {
		request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+bindingtest.Token)
		if ws.Handler(host, 0).ServeHTTP(response, request); response.Code != want || len(host.Attachments) > 0 {
			t.Errorf("%s: status %d and %d attachments", target, response.Code, len(host.Attachments))
		}
	}
}

// rawWorld accepts one agent, and leaves its connection to the test.
func rawWorld(t *testing.T) (*websocket.Conn, bindings.Conn) {
	accepted := make(chan *websocket.Conn, 1)
	endpoint := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := websocket.Accept(w, r, nil)
		accepted <- conn
	}), nil)
	agent, err := ws.Dial(t.Context(), endpoint, bindings.DialOptions{})
	if err != nil {
		t.Fatal(err)
	}
	world := <-accepted
	world.SetReadLimit(-1)
	t.Cleanup(func() { _, _ = world.CloseNow(), agent.Close() })
	return world, agent
}

func TestAgentClosesOnMalformedFrame(t *testing.T) {
	world, agent := rawWorld(t)
	_ = world.Write(t.Context(), websocket.MessageBinary, []byte("no frame"))
	var closed websocket.CloseError
	if _, _, err := world.Read(t.Context()); !errors.As(err, &closed) || closed != (websocket.CloseError{Code: 1002, Reason: "AWP_MALFORMED"}) {
		t.Errorf("the world saw %v", err)
	}
	if !errors.Is(agent.Err(), wire.ErrFrameMalformed) {
		t.Errorf("the agent saw %v", agent.Err())
	}
}

func TestClosingALostConnectionKeepsItsReason(t *testing.T) {
	for range 30 {
		world, agent := rawWorld(t)
		go func() {
			for agent.Err() == nil && t.Context().Err() == nil {
				runtime.Gosched()
			}
			_ = agent.Close()
		}()
		_ = world.Write(t.Context(), websocket.MessageBinary, []byte("AWPF"))
		if _, _, err := world.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusProtocolError {
			t.Fatal(err)
		}
	}
}

func TestSetpointsNeverBlockOnAFrozenWorld(t *testing.T) {
	world, agent := rawWorld(t)
	sender, err := agent.Sender(t.Context(), setpoints)
	if err != nil {
		t.Fatal(err)
	}
	const count = 50_000 // 50 MB, far beyond the kernel's buffers
	frame := wire.Frame{Payload: make([]byte, 1000)}
	for frame.Seq = 1; frame.Seq <= count; frame.Seq++ {
		if err := sender.Send(context.Background(), &frame); err != nil {
			t.Fatal(err)
		}
	}
	arrived := 0
	for frame.Seq = 0; frame.Seq != count; arrived++ {
		_, message, err := world.Read(t.Context())
		if err = errors.Join(err, wire.DecodeFrame(message, &frame)); err != nil {
			t.Fatal(err)
		}
	}
	if arrived > count/4 {
		t.Errorf("%d of %d old setpoints were queued", arrived, count)
	}
}

func TestAgentReturnsEveryPingWithOrWithoutCommands(t *testing.T) {
	world, agent := rawWorld(t)
	go func() {
		for err := error(nil); err == nil; {
			_, _, err = world.Read(t.Context())
		}
	}()
	sender, err := agent.Sender(t.Context(), setpoints)
	for i := 0; i < 300 && err == nil; i++ {
		if size := []int{0, 64, 20_000}[i%3]; size > 0 {
			err = sender.Send(t.Context(), &wire.Frame{Seq: uint64(i), Payload: make([]byte, size)})
		}
		err = errors.Join(err, world.Ping(t.Context()))
	}
	if err != nil {
		t.Fatal(err)
	}
}
