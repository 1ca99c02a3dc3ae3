package client_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/wire"
)

const simToken = "a-token-for-the-reference-world"

// startSim runs the protocol's reference world and returns its host and port.
func startSim(t *testing.T, flags ...string) string {
	t.Helper()
	sim := exec.Command(testenv.Python(t, "awp-sim"), append([]string{"serve", "--port", "0", "--no-audit", "--token", simToken}, flags...)...)
	log := must(sim.StderrPipe())(t)
	check(t, sim.Start())
	t.Cleanup(func() { _ = sim.Process.Kill(); _ = sim.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := regexp.MustCompile(`listening on ws://(\S+)`).FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return found[1]
		}
	}
	t.Fatal("awp-sim did not start")
	return ""
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) has(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}

func simOptions(t *testing.T, address string, options client.Options) (client.Options, *logBuffer) {
	log := &logBuffer{}
	options.URL, options.Token, options.StateDir, options.Log = "ws://"+address, simToken, t.TempDir(), new(zerolog.New(log))
	return options, log
}

func connect(t *testing.T, address string, options client.Options) (*client.Session, *logBuffer) {
	t.Helper()
	options, log := simOptions(t, address, options)
	session := must(client.Connect(patient(t), options))(t)
	t.Cleanup(func() { _ = session.Close() })
	return session, log
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func poseAt(x, y, z float64) map[string]any {
	return map[string]any{"pose": wire.Pose{Frame: "base", PositionM: [3]float64{x, y, z}, Q: [4]float64{0, 0, 0, 1}}}
}

// slowMove lasts as long as the reference world allows.
func slowMove(preempt wire.Preemption) client.Request {
	params := poseAt(0.3, 0.2, 0.5)
	params["max_velocity_mps"] = 0.001
	return client.Request{Type: "move_to_pose", Params: params, Preempt: preempt}
}

// cable is a TCP connection that can lose what is sent either way, and be cut.
type cable struct {
	address          string
	loseUp, loseDown atomic.Bool
	lost             atomic.Int64 // bytes
	unplugged        atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func layCable(t *testing.T, to string) *cable {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	c := &cable{address: listener.Addr().String()}
	t.Cleanup(func() { _ = listener.Close(); c.cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			c.mu.Lock()
			c.conns = append(c.conns, near, far)
			c.mu.Unlock()
			go c.carry(far, near, &c.loseUp)
			go c.carry(near, far, &c.loseDown)
		}
	}()
	return c
}

func (c *cable) carry(to, from net.Conn, lose *atomic.Bool) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || c.unplugged.Load() {
			return
		}
		if lose.Load() {
			c.lost.Add(int64(n))
		} else if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// cut ends the present connections. Later ones lose nothing.
func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.loseUp.Store(false)
	c.loseDown.Store(false)
}

func contains(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
