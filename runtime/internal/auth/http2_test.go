package auth

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

func TestHTTP2ConnectionsComeWholeAndOnlyKeptOnesOutlastAStorm(t *testing.T) {
	const opening = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nmore"
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := Listen(config.Network{Listen: "127.0.0.1:0"})
	must(err)
	defer server.Close()
	server.listener.limit = 2
	diverted := server.HTTP2()
	go func() { _ = server.Serve(http.NotFoundHandler()) }()
	connect := func() (client, taken net.Conn) {
		client, err := net.Dial("tcp", server.Addr().String())
		must(err)
		must(client.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = io.WriteString(client, opening)
		taken, err = diverted.Accept()
		must(err)
		t.Cleanup(func() { _, _ = client.Close(), taken.Close() })
		if got, _ := io.ReadAll(io.LimitReader(taken, int64(len(opening)))); string(got) != opening {
			t.Fatalf("the connection began with %q", got)
		}
		return client, taken
	}
	_, agent := connect()
	call, endCall := context.WithCancel(t.Context())
	defer endCall()
	server.Keep(call, agent.RemoteAddr())
	stranger, _ := connect()
	connect()
	if _, err := stranger.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the stranger's connection gave %v", err)
	}
	_, err = agent.Write([]byte{0})
	must(err)

	endCall()
	for deadline := time.Now().Add(time.Minute); err == nil; _, err = agent.Write(nil) {
		if connect(); time.Now().After(deadline) {
			t.Fatal("a connection is still kept after its call")
		}
	}
}
