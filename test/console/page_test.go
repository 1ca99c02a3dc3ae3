// Package console_test opens the console and the browser client in real browsers.
// The tests take turns, since a few browsers that draw in software starve a small machine.
package console_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/chromium"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/test/internal/tab"
)

// patient lets a silent agent's approval wait for a browser on a loaded machine.
const patient = `
[safety]
lease_ms = 10000
servo_hang_ms = 30000
command_watchdog_ms = 10000
heartbeat_ms = 60000
session_watchdog_ms = 600000
reconnect_window_ms = 600000
approval_timeout_ms = 600000
`

// noWebRTC keeps the browser on loopback. Only a test in a network namespace may offer it WebRTC.
const noWebRTC = `
[network]
bindings = ["shm", "ws"]
`

type console struct {
	tab.Tab
	tab.Driver
	t *testing.T
}

func link(instance *rig.Instance, flags ...string) string {
	return strings.TrimSpace(instance.Run(append([]string{"console"}, flags...)...))
}

func open(t *testing.T, url string, flags ...string) console {
	return attend(t, chromium.Open(t, url, flags...))
}

// attend fails the test at its end if a script has thrown or the page has broken its own policy.
func attend(t *testing.T, page tab.Driver) console {
	page.Resize(1440, 800)
	t.Cleanup(func() {
		if problems := page.Problems(); len(problems) > 0 {
			t.Errorf("the page had problems: %s", problems)
		}
	})
	return console{tab.New(t, page), page, t}
}

func (c console) chromium() *chromium.Page { return c.Driver.(*chromium.Page) }

// release makes both clicks, and makes them again if a stalled machine let the second lapse.
func (c console) release() {
	c.t.Helper()
	c.Eval(`(window.released = false, document.getElementById("release-confirm").addEventListener("click", () => (window.released = true)))`, nil)
	rig.Eventually(c.t, "two clicks in time", func() (done bool) {
		var at struct{ X, Y int }
		c.Click("#release-ask")
		c.Eval(`(({x, y}) => ({x: Math.round(x + 9), y: Math.round(y + 9)}))(document.getElementById("release-confirm").getBoundingClientRect())`, &at)
		c.Press(at.X, at.Y)
		c.Eval(`released`, &done)
		return done
	})
}

// lacks waits until no visible element holds a text.
func (c console) lacks(selector, text string) {
	c.t.Helper()
	c.Await("!" + holds(selector, text))
}

func holds(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// says waits until a visible element holds a text.
func (c console) says(selector, text string) {
	c.t.Helper()
	c.Await(holds(selector, text))
}

// agrees waits until an expression holds, in which status is a fresh answer of /status.
func (c console) agrees(expression string) {
	c.t.Helper()
	c.Await(`fetch("/status", {headers: {Authorization: "Bearer " + sessionStorage.token}}).then((reply) => reply.json()).then((status) => ` + expression + `)`)
}

// explains waits until the page gives every embodiment the very words of /status, while a condition holds of that.
func (c console) explains(condition string) {
	c.t.Helper()
	c.agrees(fmt.Sprintf(`{
		const lines = [...document.querySelectorAll("#reason p")].map((line) => line.textContent.match(/^(.*?): (.*)$/s));
		const shown = lines.flatMap(([, names, text]) => names.split(", ").map((name) => name + ": " + text));
		const told = status.why.map(({embodiment, text}) => embodiment + ": " + text);
		return shown.sort().join() === told.sort().join() && (%s);
	}`, condition))
}

// changes waits until an expression has had three values, of which the first may be a blank.
func (c console) changes(expression string) {
	c.t.Helper()
	c.Eval(`window.seen = new Set()`, nil)
	c.Await(`seen.add(` + expression + `).size >= 3`)
}

const (
	picture    = `document.querySelector("canvas").toDataURL()`
	firstJoint = `document.querySelector(".joint b").textContent`
)

// sway streams a motion of every joint. The channel gets the error that ends it.
func sway(t *testing.T, session *client.Session) <-chan error {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	arm := rig.Must(session.Arm(ctx, ""))(t)
	var state client.JointState
	rig.Check(t, arm.Read(ctx, &state))
	centre, target, startNS := slices.Clone(state.Position), slices.Clone(state.Position), state.MonoTimeNS
	servo := rig.Must(arm.Servo(ctx))(t)
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			seconds := float64(state.MonoTimeNS-startNS) / 1e9
			for i := range target {
				wave := math.Sin((0.9 + 0.23*float64(i)) * seconds)
				if i == len(target)-1 {
					wave = math.Round(wave) // steps, which the limiter must turn into ramps
				}
				target[i] = centre[i] + 0.3*wave
			}
			if err = servo.Send(target); err == nil {
				err = arm.Read(ctx, &state)
			}
		}
		ended <- err
	}()
	return ended
}
