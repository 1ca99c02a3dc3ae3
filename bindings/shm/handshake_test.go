package shm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

func dial(t *testing.T, endpoint wire.StreamEndpoint) (bindings.Conn, error) {
	conn, err := Dial(t.Context(), endpoint, bindings.DialOptions{SessionToken: bindingtest.Token})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

// The bytes here are those of docs/bindings/shm.md.
func TestHandshakeLayout(t *testing.T) {
	world := newDirectWorld(t, 8)
	agent := dialRaw(t, serve(t, world), goodHello)
	const noCode, origin, zero = "\x00\x00\x00\x00", "\xe8\x03\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x00\x00\x00\x00\x00"
	for _, want := range []struct {
		message string
		files   int
	}{
		{"\x02\x00\x04\x00\x01\x00\x00\x00" + origin + zero + zero + "setpoints", 3},
		{"\x03\x00\x00\x00" + noCode + origin + zero + zero, 0},
		{"\x01\x00\x01\x00" + noCode + origin + "\x9c\xff\xff\xff\xff\xff\xff\xff" + "\x65" + zero[1:] + "state", 3},
	} {
		got, files := agent.next()
		if got != want.message || len(files) != want.files {
			t.Fatalf("got %q with %d files, want %q", got, len(files), want.message)
		}
		if got[4] == 1 {
			_ = shm.Send(agent.socket, []byte("AWPM"))
		}
		if got[0] == 1 {
			if _, err := shm.Map(files[0], shm.ReadWrite); err == nil {
				t.Error("a shared topic can be mapped for writing")
			}
		}
		if len(files) > 0 && (files[0].Truncate(0) == nil || files[1].Truncate(0) == nil) {
			t.Error("an agent can shrink a segment")
		}
	}
}

func TestACommandSlotIsSealedOnceItIsMapped(t *testing.T) {
	agent := dialRaw(t, serve(t, newDirectWorld(t, 8)), goodHello)
	_, files := agent.next()
	slot := must(shm.Map(files[0], shm.ReadWrite))
	defer slot.Close()
	_ = shm.Send(agent.socket, []byte("AWPM"))
	agent.next() // Ready
	if err := unix.Madvise(slot.Bytes(), unix.MADV_REMOVE); err != unix.EPERM {
		t.Errorf("discarding the slot gave %v", err)
	}
}

func TestBadHellosGetAReason(t *testing.T) {
	endpoint := serve(t, bindingtest.NewHost())
	for hello, code := range map[string]string{
		"AWPS\x01\x00\x00\x00wrong":           "\x01",
		"AWPS\x02\x00\x00\x00":                "\x02",
		"GET /":                               "\x02",
		goodHello + strings.Repeat("x", 2000): "\x02",
	} {
		if got, _ := dialRaw(t, endpoint, hello).next(); got[:8] != "\x04\x00\x00\x00"+code+"\x00\x00\x00" || len(got) == 32 {
			t.Errorf("%.20q got %q", hello, got)
		}
	}
}

func TestTalkingAfterTheHelloEndsTheConnection(t *testing.T) {
	host := bindingtest.NewHost()
	agent := dialRaw(t, serve(t, host), goodHello)
	agent.next()
	_ = shm.Send(agent.socket, []byte("more"))
	if got, _ := agent.next(); !strings.Contains(got, "nothing on the socket") {
		t.Errorf("%q", got)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	endpoint := serve(t, bindingtest.NewHost())
	var silent []rawAgent
	for range maxConnections {
		silent = append(silent, dialRaw(t, endpoint, ""))
	}
	if _, err := dial(t, endpoint); err == nil || !strings.Contains(err.Error(), "maximum") {
		t.Errorf("one connection too many: %v", err)
	}
	_ = silent[0].socket.Close()
	bindingtest.Eventually(t, "a free place", func() bool { _, err := dial(t, endpoint); return err == nil })
}

func TestLongOddPathsAndLeftovers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("é 100%?#", 20))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	path, host := filepath.Join(dir, "shm.sock"), bindingtest.NewHost()
	_ = must(listenSocket(path)).Close() // as a killed process leaves it
	server := must(Listen(path, host))
	if _, err := Listen(path, host); err == nil {
		t.Error("a live socket was replaced")
	}
	must(dial(t, server.Endpoint()))
	if err := server.Close(); err != nil || len(must(os.ReadDir(dir))) != 0 {
		t.Errorf("the socket stayed: %v", err)
	}
	if _, err := dial(t, server.Endpoint()); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
	_ = os.WriteFile(path, nil, 0o600)
	if _, err := Listen(path, host); err == nil {
		t.Error("a plain file was replaced")
	}
	if _, err := Listen(filepath.Join(dir, strings.Repeat("x", 100)), host); err == nil || !strings.Contains(err.Error(), "too long") {
		t.Error(err)
	}
}
