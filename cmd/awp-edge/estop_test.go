package main

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
)

func runEStop(dir statedir.Dir, args ...string) (string, error) {
	var out bytes.Buffer
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs(append([]string{"estop", "--state-dir", string(dir)}, args...))
	err := root.Execute()
	return out.String(), err
}

func TestEStopReachesEveryArmEvenIfOneIsDead(t *testing.T) {
	dir := statedir.Dir(testenv.StateDir(t))
	if _, err := runEStop(dir); err == nil || !strings.Contains(err.Error(), "no instance is running") {
		t.Fatalf("with no instance: %v", err)
	}
	if err := os.Mkdir(dir.Agent(), 0o700); err != nil {
		t.Fatal(err)
	}
	var sockets [2]*os.File
	for arm := range sockets {
		var err error
		if sockets[arm], err = estop.Listen(dir.EStopSocket(arm)); err != nil {
			t.Fatal(err)
		}
		defer sockets[arm].Close()
	}
	_ = sockets[0].Close()

	result := make(chan error)
	go func() { _, err := runEStop(dir); result <- err }()
	for deadline := time.Now().Add(30 * time.Second); !estop.Poll(int(sockets[1].Fd())); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the live arm heard nothing")
		}
	}
	if err := <-result; err == nil || !strings.Contains(err.Error(), "did not reach arm 0") {
		t.Fatalf("got %v", err)
	}
}

func TestEStopReleaseRelaysTheGatewaysAnswer(t *testing.T) {
	dir := statedir.Dir(testenv.StateDir(t))
	if _, err := runEStop(dir, "--release"); err == nil || !strings.Contains(err.Error(), "no answer from a gateway") {
		t.Fatalf("with no gateway: %v", err)
	}
	if err := os.Mkdir(dir.Operator(), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", dir.OperatorSocket())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var cleared atomic.Bool
	routes := http.NewServeMux()
	routes.HandleFunc("POST /estop/release", func(w http.ResponseWriter, _ *http.Request) {
		if !cleared.Swap(true) {
			http.Error(w, `{"error": "joint 3 is too hot"}`, http.StatusConflict)
		}
	})
	go func() { _ = http.Serve(listener, routes) }()

	if _, err := runEStop(dir, "--release"); err == nil || !strings.HasSuffix(err.Error(), "stays engaged: joint 3 is too hot") {
		t.Fatalf("with a fault: %v", err)
	}
	if out, err := runEStop(dir, "--release", "--json"); err != nil || !strings.Contains(out, `"engaged": false`) {
		t.Fatalf("got %q, %v", out, err)
	}
}
