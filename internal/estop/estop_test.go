package estop

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

func listen(t *testing.T, path string) int {
	t.Helper()
	socket, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return int(socket.Fd())
}

func send(t *testing.T, path string) *Request {
	t.Helper()
	request, err := Send(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(request.Close)
	return request
}

func TestADemandIsConfirmedOnlyOnceItIsRead(t *testing.T) {
	path := filepath.Join(testenv.StateDir(t), "estop.sock")
	listen(t, path) // left behind, as by a killed instance
	socket := listen(t, path)
	if Poll(socket) {
		t.Fatal("engaged with nothing sent")
	}
	request := send(t, path)
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := request.Confirm(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("before the read: %v", err)
	}
	if !Poll(socket) || Poll(socket) {
		t.Fatal("one demand must be seen once")
	}
	if err := request.Confirm(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestAFullSocketBlocksNeitherEnd(t *testing.T) {
	path := filepath.Join(testenv.StateDir(t), "estop.sock")
	socket := listen(t, path)
	request, sent := send(t, path), 0
	for ; request.queued; sent++ {
		if err := request.send(); err != nil {
			t.Fatal(err)
		}
	}
	polls := 0
	for Poll(socket) {
		polls++
	}
	if want := (sent + maxPerPoll - 1) / maxPerPoll; polls != want {
		t.Fatalf("%d demands took %d polls, want %d", sent, polls, want)
	}
}

func TestALongPathIsExplained(t *testing.T) {
	_, err := Listen(filepath.Join(t.TempDir(), strings.Repeat("x", 110)))
	if err == nil || !strings.Contains(err.Error(), "shorter state directory") {
		t.Fatalf("got %v", err)
	}
}
