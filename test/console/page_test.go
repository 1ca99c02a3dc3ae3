// Package console_test opens the console and the browser client in a real Chromium.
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
	*chromium.Page
	t *testing.T
}

func link(instance *rig.Instance, flags ...string) string {
	return strings.TrimSpace(instance.Run(append([]string{"console"}, flags...)...))
}

// open fails the test at its end if a script has thrown or the page has broken its own policy.
func open(t *testing.T, url string) console {
	page := chromium.Open(t, url)
	page.Resize(1440, 800, 1)
	t.Cleanup(func() {
		if problems := page.Problems(); len(problems) > 0 {
			t.Errorf("the page had problems: %s", problems)
		}
	})
	return console{page, t}
}

// says waits until a visible element holds a text.
func (c console) says(selector, text string) {
	c.t.Helper()
	c.Await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text))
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
