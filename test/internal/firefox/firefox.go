// Package firefox drives a real headless Firefox for end-to-end tests, over WebDriver BiDi.
package firefox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// Program is Debian's name for it.
const Program = "firefox-esr"

type object = map[string]any

// Page is the one tab of a Firefox that ends with the test. It implements tab.Driver.
type Page struct {
	t        testing.TB
	conn     *websocket.Conn
	context  string
	lastID   int
	problems []string
}

var (
	listening = regexp.MustCompile(`WebDriver BiDi listening on (ws://\S+)`)
	// Firefox reports a WebSocket that fails, or that the page gives up, as it does an exception.
	lostSocket = regexp.MustCompile(`connection to (the server at )?wss?://`)
)

// Open starts a browser with an empty profile, which accepts any certificate, and loads a page.
// Firefox has no switch for all of its own traffic, so call this inside netns.Isolate.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	if slices.ContainsFunc(rig.Must(net.Interfaces())(t), func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Name != "lo" && i.Name != "wire" }) {
		t.Fatal("Firefox runs only in a test's own network namespace")
	}
	profile := testenv.StateDir(t)
	cmd := exec.Command(testenv.Tool(t, Program), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + profile, "TMPDIR=" + profile} // and no proxy
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := rig.Spawn(t, cmd)
	t.Cleanup(func() { _ = syscall.Kill(-process.PID, syscall.SIGKILL) })
	rig.Eventually(t, "Firefox to start", func() bool { return listening.MatchString(process.Output.String()) })
	conn, _, err := websocket.Dial(rig.Context(t), listening.FindStringSubmatch(process.Output.String())[1]+"/session", nil)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)

	p := &Page{t: t, conn: conn}
	rig.Check(t, p.call("session.new", object{"capabilities": object{"alwaysMatch": object{"acceptInsecureCerts": true}}}, nil))
	rig.Check(t, p.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil))
	var created struct{ Context string }
	rig.Check(t, p.call("browsingContext.create", object{"type": "tab"}, &created))
	p.context = created.Context
	p.Navigate(url)
	return p
}

// call also takes in the events that come before its answer.
func (p *Page) call(method string, params object, result any) error {
	p.t.Helper()
	p.lastID++
	ctx := rig.Context(p.t)
	rig.Check(p.t, wsjson.Write(ctx, p.conn, object{"id": p.lastID, "method": method, "params": params}))
	for {
		var m struct {
			ID             int
			Error, Message string
			Params         struct{ Type, Level, Text string }
			Result         json.RawMessage
		}
		rig.Check(p.t, wsjson.Read(ctx, p.conn, &m))
		switch {
		case m.Params.Type == "javascript" && m.Params.Level == "error" && !lostSocket.MatchString(m.Params.Text):
			p.problems = append(p.problems, m.Params.Text)
		case m.ID != p.lastID:
		case m.Error != "":
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

// Problems lists the uncaught exceptions up to the last call.
func (p *Page) Problems() []string { return p.problems }

// Navigate returns once the page has loaded.
func (p *Page) Navigate(url string) {
	p.t.Helper()
	rig.Check(p.t, p.call("browsingContext.navigate", object{"context": p.context, "url": url, "wait": "complete"}, nil))
}

// Run takes one expression. Its value travels as JSON, since the protocol's own form spells out every type.
func (p *Page) Run(script string, result any) error {
	p.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	params := object{"expression": "Promise.resolve(" + script + ").then(JSON.stringify)", "awaitPromise": true, "target": object{"context": p.context}}
	switch err := p.call("script.evaluate", params, &reply); {
	case err != nil:
		return err
	case reply.ExceptionDetails != nil:
		return errors.New(reply.ExceptionDetails.Text)
	case result == nil:
		return nil
	}
	return json.Unmarshal([]byte(reply.Result.Value), result)
}

// Press clicks the mouse at a point of the window.
func (p *Page) Press(x, y int) {
	p.t.Helper()
	steps := []object{{"type": "pointerMove", "x": x, "y": y}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}}
	rig.Check(p.t, p.call("input.performActions", object{"context": p.context, "actions": []object{{"type": "pointer", "id": "mouse", "actions": steps}}}, nil))
}

// Resize sets the window's size in CSS pixels.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	rig.Check(p.t, p.call("browsingContext.setViewport", object{"context": p.context, "viewport": object{"width": width, "height": height}}, nil))
}

// Screenshot is a PNG of the window.
func (p *Page) Screenshot() []byte {
	p.t.Helper()
	var shot struct{ Data []byte }
	rig.Check(p.t, p.call("browsingContext.captureScreenshot", object{"context": p.context}, &shot))
	return shot.Data
}
