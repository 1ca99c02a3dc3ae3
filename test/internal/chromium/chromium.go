// Package chromium drives a real headless Chromium for end-to-end tests. It speaks
// the DevTools protocol over a pipe, so it also works inside a network namespace.
package chromium

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var quietFlags = []string{
	"--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--no-proxy-server",
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
	// No name resolves, so that the browser's own services reach nothing.
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
}

// Browser is a Chromium that ends with the test. Use it from the test's goroutine.
type Browser struct {
	t        testing.TB
	requests *os.File
	replies  chan message
	lastID   int

	mu       sync.Mutex
	problems []string
}

type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage
}

// Start starts a browser with an empty profile, and with more flags if given.
func Start(t testing.TB, flags ...string) *Browser {
	t.Helper()
	program, profile := testenv.Tool(t, "chromium"), testenv.StateDir(t)
	flags = slices.Concat(quietFlags, flags, []string{"--user-data-dir=" + profile})
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it does not start as root otherwise
	}
	browserIn, requests, err := os.Pipe()
	rig.Check(t, err)
	replies, browserOut, err := os.Pipe()
	rig.Check(t, err)
	cmd := exec.Command(program, flags...)
	cmd.Env = append(os.Environ(), "HOME="+profile, "TMPDIR="+profile)
	cmd.ExtraFiles = []*os.File{browserIn, browserOut}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := rig.Spawn(t, cmd)
	t.Cleanup(func() {
		_ = syscall.Kill(-process.PID, syscall.SIGKILL)
		_ = requests.Close()
	})
	_, _ = browserIn.Close(), browserOut.Close()

	b := &Browser{t: t, requests: requests, replies: make(chan message, 1)}
	go b.read(replies)
	return b
}

func (b *Browser) read(pipe *os.File) {
	defer pipe.Close()
	defer close(b.replies)
	for reader := bufio.NewReader(pipe); ; {
		var m message
		text, err := reader.ReadBytes(0)
		if err != nil || json.Unmarshal(text[:len(text)-1], &m) != nil {
			return
		}
		if m.ID != 0 {
			b.replies <- m
		} else if isProblem(m) {
			b.mu.Lock()
			b.problems = append(b.problems, string(m.Params))
			b.mu.Unlock()
		}
	}
}

func isProblem(event message) bool {
	var params struct{ Entry struct{ Source string } }
	_ = json.Unmarshal(event.Params, &params)
	return event.Method == "Runtime.exceptionThrown" || event.Method == "Log.entryAdded" && params.Entry.Source == "security"
}

// Problems lists the uncaught exceptions and the breaches of a content security policy on any page.
func (b *Browser) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.problems)
}

func (b *Browser) call(session, method string, params, result any) error {
	b.t.Helper()
	b.lastID++
	request := map[string]any{"id": b.lastID, "method": method, "params": params}
	if session != "" {
		request["sessionId"] = session
	}
	rig.Must(b.requests.Write(append(rig.Must(json.Marshal(request))(b.t), 0)))(b.t)
	select {
	case reply, open := <-b.replies:
		switch {
		case !open:
			b.t.Fatalf("%s: Chromium has exited", method)
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error)
		case result != nil:
			return json.Unmarshal(reply.Result, result)
		}
	case <-time.After(rig.Patience):
		b.t.Fatalf("%s %v: Chromium did not answer", method, params)
	}
	return nil
}
