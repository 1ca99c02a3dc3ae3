package control

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/wire"
)

// child is the parent's view of a runtime on stdio.
type child struct {
	stdin  io.WriteCloser
	stdout *bufio.Reader
	conn   *Conn
	ended  chan error
}

func startChild(t *testing.T, f *fixture) child {
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	ended := make(chan error, 1)
	go func() { ended <- f.ServeStdio(in, out) }()
	return child{stdin, bufio.NewReader(stdout), bindingtest.Await(t, "Connected", f.connected), ended}
}

func (c child) expect(t *testing.T, want string) {
	t.Helper()
	if got, err := c.stdout.ReadString('\n'); got != want+"\n" {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}

func TestStdio(t *testing.T) {
	f := newFixture(t, Options{}).start(false)
	noneLeft := bindingtest.CheckLeaks(t)
	c := startChild(t, f)
	if c.conn.Role != auth.Agent {
		t.Errorf("the parent is %v", c.conn.Role)
	}
	f.Post(func() { c.conn.Send([]byte("{\n}")) })
	c.expect(t, "{ }")
	writer, frame := c.conn.NewFrameWriter(wire.LatestWins), wire.Frame{Payload: make([]byte, 1000)}
	for range 3 {
		must(t, errors.Join(writer.Ready(t.Context()), writer.Write(t.Context(), &frame)))
		c.expect(t, string(wire.AppendInlineFrame(nil, "obs.frame", &frame)))
	}

	_, err := io.WriteString(c.stdin, "\ufeffone\r\n\n  \ntwo\nno line end")
	must(t, errors.Join(err, c.stdin.Close()))
	for _, want := range []string{"one", "two", "no line end"} {
		c.expect(t, want)
	}
	must(t, bindingtest.Await(t, "the end", c.ended))
	must(t, bindingtest.Await(t, "Closed", f.closed))
	noneLeft()
}

func TestStdioRefusesALongLine(t *testing.T) {
	c := startChild(t, newFixture(t, Options{MaxMessageBytes: 100}).start(false))
	go io.WriteString(c.stdin, strings.Repeat("x", 1000)) //nolint:errcheck // it is cut off
	if err := bindingtest.Await(t, "the end", c.ended); err == nil || !strings.Contains(err.Error(), "longer than 100 bytes") {
		t.Errorf("ended with %v", err)
	}
}

func TestStdioDropsAParentThatNeverReads(t *testing.T) {
	c := startChild(t, newFixture(t, Options{MaxQueuedBytes: 100_000}).start(false))
	for line := strings.Repeat("x", 10_000) + "\n"; ; {
		if _, err := io.WriteString(c.stdin, line); err != nil {
			break
		}
	}
	if err := bindingtest.Await(t, "the end", c.ended); !errors.Is(err, ErrNotReading) {
		t.Errorf("ended with %v", err)
	}
}
