package control

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

// fixture is a running thread on a loopback port. It echoes, unless a test sets a hook before start.
type fixture struct {
	*Thread
	t           testing.TB
	address     string
	tls         *tls.Config
	connected   chan *Conn
	closed      chan error
	onConnected func(*Conn)
	onMessage   func(*Conn, []byte)
	onTimer     func(nowNS int64) int64
}

func newFixture(t testing.TB, options Options) *fixture {
	thread, err := New(options)
	must(t, err)
	f := &fixture{Thread: thread, t: t, connected: make(chan *Conn, 4096), closed: make(chan error, 4096)}
	f.onConnected = func(c *Conn) { f.connected <- c }
	f.onMessage = (*Conn).Send
	f.onTimer = func(int64) int64 { return 0 }
	return f
}

func (f *fixture) Connected(c *Conn, _ int64)               { f.onConnected(c) }
func (f *fixture) Message(c *Conn, message []byte, _ int64) { f.onMessage(c, message) }
func (f *fixture) Closed(_ *Conn, cause error, _ int64)     { f.closed <- cause }
func (f *fixture) Timer(nowNS int64) int64                  { return f.onTimer(nowNS) }

func (f *fixture) start(secure bool) *fixture {
	network := config.Network{Listen: "127.0.0.1:0"}
	if secure {
		id := bindingtest.NewIdentity(f.t)
		network.CertFile, network.KeyFile, f.tls = id.CertFile, id.KeyFile, &tls.Config{RootCAs: id.Pool, ServerName: "127.0.0.1"}
	}
	server, err := auth.Listen(network)
	must(f.t, err)
	credentials, err := auth.NewCredentials(auth.Tokens{Observer: "observer", Agent: bindingtest.Token, Operator: "operator"})
	must(f.t, err)
	f.address = server.Addr().String()
	f.Start(f)
	go server.Serve(f.HTTPHandler(credentials)) //nolint:errcheck // dialling shows a failure
	f.t.Cleanup(func() { _ = server.Close(); f.Stop() })
	return f
}

func plainAndSecure(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Run("plain", func(t *testing.T) { test(t, false) })
	t.Run("TLS", func(t *testing.T) { test(t, true) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) tryDial(token string) (*websocket.Conn, *http.Response, error) {
	scheme := "ws://"
	if f.tls != nil {
		scheme = "wss://"
	}
	conn, response, err := websocket.Dial(context.Background(), scheme+f.address, &websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: &http.Transport{TLSClientConfig: f.tls}},
		Subprotocols: []string{"awp.bearer." + token, "awp"},
	})
	if err == nil {
		conn.SetReadLimit(-1)
		f.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response, err
}

func (f *fixture) dial() *websocket.Conn {
	f.t.Helper()
	conn, _, err := f.tryDial(bindingtest.Token)
	must(f.t, err)
	return conn
}

func read(t testing.TB, conn *websocket.Conn) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, message, err := conn.Read(ctx)
	return string(message), err
}

func echo(t testing.TB, conn *websocket.Conn, message string) {
	t.Helper()
	must(t, conn.Write(t.Context(), websocket.MessageText, []byte(message)))
	if got, err := read(t, conn); got != message {
		t.Fatalf("sent %.20q, got %.20q, %v", message, got, err)
	}
}

// rawPeer writes whatever bytes a test likes.
type rawPeer struct {
	net.Conn
	in     *bufio.Reader
	frames wsframe.Reader
}

// dribble splits every write, so that TLS records too arrive in pieces.
type dribble struct{ net.Conn }

func (d dribble) Write(p []byte) (int, error) {
	if _, err := d.Conn.Write(p[:len(p)/2]); err != nil {
		return 0, err
	}
	time.Sleep(200 * time.Microsecond)
	_, err := d.Conn.Write(p[len(p)/2:])
	return len(p), err
}

// dialRaw sends early together with the request.
func (f *fixture) dialRaw(early []byte, split bool) *rawPeer {
	conn, err := net.Dial("tcp", f.address)
	must(f.t, err)
	must(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	f.t.Cleanup(func() { _ = conn.Close() })
	peer := &rawPeer{Conn: conn, frames: wsframe.Reader{MaxMessageBytes: 1 << 30}}
	if split {
		peer.Conn = dribble{conn}
	}
	if f.tls != nil {
		peer.Conn = tls.Client(peer.Conn, f.tls)
	}
	peer.in = bufio.NewReader(peer.Conn)
	_, err = fmt.Fprintf(peer, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"+
		"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nAuthorization: Bearer %s\r\n\r\n%s", bindingtest.Token, early)
	must(f.t, err)
	_, err = http.ReadResponse(peer.in, nil)
	must(f.t, err)
	return peer
}

func (p *rawPeer) next(t testing.TB) wsframe.Message {
	t.Helper()
	for {
		message, whole, err := p.frames.Next()
		if must(t, err); whole {
			return message
		}
		must(t, p.frames.Fill(p.in))
	}
}

// clientFrame is masked with zeros.
func clientFrame(first byte, payload string) []byte {
	frame := append(wsframe.AppendHeader(nil, 0, len(payload)), 0, 0, 0, 0)
	frame[0], frame[1] = first, frame[1]|0x80
	return append(frame, payload...)
}
