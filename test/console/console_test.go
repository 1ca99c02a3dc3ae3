package console_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/test/internal/chromium"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func endedBy(t *testing.T, err error, reason wire.Reason) {
	t.Helper()
	if ended, ok := errors.AsType[*client.ActionError](err); !ok || ended.Status.Reason != reason {
		t.Fatalf("the action ended with %v, want %s", err, reason)
	}
}

func TestOperatorWatchesApprovesAndStops(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + noWebRTC})
	panel := instance.Panel("arm_01")
	c := open(t, link(instance))
	c.explains(`!status.world.embodiments[0].session`)
	c.says("#link", "live over ws")
	c.says(".fallback", "Not webtransport: the world does not offer it")
	rest := panel.Position()

	policy := instance.Connect(client.Options{Name: "swayer"})
	ended := sway(t, policy)
	c.explains(`status.why[0].moving && status.why[0].text.includes("swayer")`)
	c.says("#sessions tr", "servo_arm_packedshm")
	c.says("#timings", "Picture to this page")
	c.changes(picture)
	c.changes(firstJoint)
	c.says(".joint .effort", "N·m")
	c.says(".arm:nth-child(2) h2", "gripper_01")
	for _, line := range []string{"requested", "applied", "measured"} {
		c.Await(fmt.Sprintf(`document.querySelector("path.%s").getBBox().height > 30`, line))
	}

	c.Await(`document.body.dataset.state === "moving"`)
	c.Click("#estop")
	endedBy(t, <-ended, wire.ReasonEStop)
	rig.AwaitWrite(t, panel, panel.Written(), "the driver to hear of the e-stop", func(w sim.Write) bool { return w.EStopped })
	stopped, cursor := rig.AwaitRest(t, panel), panel.Written()
	rig.StaysAt(t, panel, cursor, stopped.Position)
	c.says("#headline", "Stopped")
	c.says("#events", "E-stop engaged: pressed in the console")

	c.release()
	c.explains(`!status.world.embodiments[0].estop`)
	rig.Check(t, policy.Close())
	policy = instance.Connect(client.Options{}) // one that has read no frame has no basis to go stale
	park := rig.Must(policy.Submit(rig.Context(t), client.Request{Type: "park"}))(t)
	c.Click(".deny")
	endedBy(t, park.Wait(rig.Context(t)), wire.ReasonApprovalDenied)
	c.Await(`!document.querySelector(".deny")`)
	c.agrees(`document.getElementById("events").textContent.includes(status.world.last_refusal.text)`)
	rig.StaysAt(t, panel, panel.Written(), stopped.Position)

	park = rig.Must(policy.Submit(rig.Context(t), client.Request{Type: "park"}))(t)
	c.explains(`status.world.pending_approvals.length === 1`)
	c.Click(".approve")
	rig.Check(t, park.Wait(rig.Context(t)))
	if at := panel.Position(); !slices.EqualFunc(at, rest, func(a, b float64) bool { return math.Abs(a-b) < 0.02 }) {
		t.Errorf("parked at %v, want %v", at, rest)
	}

	c.chromium().Call("Input.dispatchKeyEvent", chromium.Params{"type": "keyDown", "key": "Escape"}, nil)
	c.says("#headline", "Stopped")
}

func TestApprovalWhereEveryActionNeedsAFreshBasis(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + "require_basis = true\n" + noWebRTC})
	c, policy := open(t, link(instance)), instance.Connect(client.Options{})
	submit := func() (park *client.Action) {
		rig.Eventually(t, "a submission in time", func() bool {
			var err error
			park, err = policy.Submit(rig.Context(t), client.Request{Type: "park", BasisNS: policy.Now()})
			return err == nil
		})
		return park
	}
	asking := submit()
	c.says(".approve", "Allow for 30 s")
	c.Click(".approve")
	endedBy(t, asking.Wait(rig.Context(t)), wire.ReasonStaleIntent)
	rig.Check(t, submit().Wait(rig.Context(t)))
}

func TestLostRobotIsUnmistakableAndComesBack(t *testing.T) {
	options := rig.Options{Config: rig.Robot(t) + patient + noWebRTC}
	instance := rig.Start(t, options)
	c := open(t, link(instance))
	c.says("#headline", "Not moving")

	camera := instance.Panel("camera")
	c.Await(`document.querySelector(".cover").hidden`)
	camera.Freeze(true)
	c.says(".cover", "s old")
	camera.Freeze(false)
	c.Await(`document.querySelector(".cover").hidden`)

	c.Eval(`import("/client/awp.js").then(async ({connect}) => {
		const session = await connect({url: "ws://" + location.host, token: sessionStorage.token, bindings: [], timeoutMs: 30000});
		const sessions = Object.getPrototypeOf(session), now = sessions.now;
		sessions.now = function () { return now.call(this) + window.delayNs; };
		window.delayNs = 100e9; // as if every frame had been that long on its way
		await session.close();
	})`, nil)
	c.Await(`/ 1\d\d s old/.test(document.querySelector(".cover").textContent)`)
	c.says(".arm .note", "is late")
	c.Eval(`delayNs = 0`, nil)

	arm := instance.Panel("arm_01")
	arm.Fault(true)
	c.says("#headline", "Fault")
	c.explains(`status.arms[0].fault`)
	c.release()
	c.says("#release-error", "It stays engaged")
	arm.Fault(false)
	c.explains(`status.arms[0].fault_cleared`)
	c.lacks("#release-error", "It stays engaged")
	c.release()
	c.says("#headline", "Not moving")

	instance.Signal(syscall.SIGSTOP) // every socket stays open
	c.says("#headline", "No contact with the robot")
	c.Click("#estop")
	c.says("#alarm", "NOT confirmed")
	instance.Signal(syscall.SIGCONT)
	c.says("#headline", "Stopped")
	c.Await(`document.getElementById("alarm").hidden`)

	instance.Signal(syscall.SIGKILL)
	c.says("#reason", "does not answer")
	options.Dir, options.Args = instance.Dir, []string{"--listen", strings.TrimPrefix(instance.URL, "ws://")}
	instance = rig.Start(t, options)
	c.says("#link", "live over ws")
	c.explains(`status.why[0].text.includes("pressed in the console")`)
	instance.Run("estop", "--release")
	c.says("#headline", "Not moving")
	instance.Run("estop")
	c.explains(`status.world.embodiments[0].estop`)
	instance.Run("estop", "--release")
	sway(t, instance.Connect(client.Options{}))
	c.changes(firstJoint)
	c.changes(picture)
}

func TestCredentialsAndAgentsText(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + noWebRTC})
	address, token, _ := strings.Cut(link(instance), "#token=")
	c := open(t, address)
	c.says("#reason", "This address has no credential")
	c.Navigate(address + "#token=wrong")
	c.says("#reason", "refused this link's credential")
	c.Await(`document.getElementById("estop").disabled`)

	const markup = `<img src=/status onerror=alert(1)><b id=injected>`
	policy := instance.Connect(client.Options{Name: markup + unseen, Task: markup + unseen + strings.Repeat("x", 20_000)})
	rig.Must(policy.Submit(rig.Context(t), client.Request{Type: "park"}))(t)
	c.Navigate(link(instance, "--observer"))
	c.forbids("#approvals", ".approve", ".deny")
	c.spellsOut("#approvals q", "#approvals .quote")
	c.fitsEveryScreen("observer")
	rig.Check(t, policy.Call(rig.Context(t), wire.MethodEStop, wire.EStop{Reason: markup + unseen}, nil))
	for _, place := range []string{"#reason", "#events", ".session .name", ".task"} {
		c.says(place, markup)
	}
	c.spellsAsTheTerminalDoes()
	c.spellsOut("#reason", "#events", ".session .name", ".task")
	c.Await(`!document.getElementById("injected") && document.images.length === 1`)
	c.Await(fits)
	c.forbids("#release", "#release-ask")

	c.Navigate(address + "#token=" + token)
	c.Await(fmt.Sprintf(`location.href === %q && (window.stale = true)`, address))
	c.chromium().Call("Page.reload", chromium.Params{}, nil)
	c.Await(`!window.stale`)
	c.says("#link", "live")
	c.release()
	c.says("#headline", "Not moving")
	c.Await(fmt.Sprintf(`performance.getEntriesByType("resource").every(({name}) => name.startsWith(%q) && !name.includes(%q))`, address, token))
	if instance.Output.Has(token) || !instance.Output.Has("awp-edge console") {
		t.Error("the log must tell how to get the link, and must not hold its credential")
	}
}

func TestHiddenTabTakesNoFrames(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + noWebRTC})
	c := open(t, link(instance))
	c.says("#sessions", "camera_jpeg")
	c.chromium().Open(strings.Replace(instance.URL, "ws", "http", 1) + "/console/icon.svg")
	c.Await(`document.hidden && !document.getElementById("sessions").textContent.includes("camera_jpeg")`)
	c.chromium().Call("Page.bringToFront", chromium.Params{}, nil)
	sway(t, instance.Connect(client.Options{}))
	c.changes(firstJoint)
	c.changes(picture)
}

func TestLockstep(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + noWebRTC, Args: []string{"--mode", "lockstep"}})
	c := open(t, link(instance))
	c.says("#link", "lockstep over ws")
	policy := instance.Connect(client.Options{})
	target := instance.Panel("arm_01").Position()[:7]
	target[0] = 0.5
	move := rig.Must(policy.Submit(rig.Context(t), client.Request{Type: "move_joints", Params: map[string]any{"q_rad": target}}))(t)
	c.explains(`status.world.sessions.some(({actions}) => actions.length > 0)`)
	for ctx := rig.Context(t); !move.Status().State.Terminal(); {
		rig.Must(policy.Tick(ctx, 1))(t)
	}
	c.Await(`Math.abs(` + firstJoint + ` - 0.5) < 0.02`)
}

func TestFilesAreServedUnderAStrictPolicy(t *testing.T) {
	base := strings.Replace(rig.Start(t, rig.Options{Config: rig.Robot(t)}).URL, "ws", "http", 1)
	for path, want := range map[string]struct {
		status int
		kind   string
	}{
		"/":                   {200, "text/html"},
		"/console/main.js":    {200, "text/javascript"},
		"/client/awp.js":      {200, "text/javascript"},
		"/client/browser.go":  {404, "text/plain"},
		"/console/missing.js": {404, "text/plain"},
	} {
		response := rig.Must(http.Get(base + path))(t)
		rig.Check(t, response.Body.Close())
		policy := response.Header.Get("Content-Security-Policy")
		if response.StatusCode != want.status || !strings.HasPrefix(response.Header.Get("Content-Type"), want.kind) ||
			!strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: %s with %v", path, response.Status, response.Header)
		}
	}
}

func TestSensorsShowTheirNumbersAndWhyTheyFail(t *testing.T) {
	const sensors = `[[sensor]]
id = "wrench"
driver = "sim"
dtype = "float32"
shape = [2]
rate_hz = 100
options.value = [1.5, -5]
[[sensor]]
id = "depth"
driver = "sim"
kind = "depth"
dtype = "uint16"
shape = [48, 64]
rate_hz = 10
`
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + sensors + patient + noWebRTC})
	c := open(t, link(instance))
	c.says(".sensor .values", "1.500 -5.000")
	c.says(".sensor + .sensor", "uint16 48 × 64")
	instance.Panel("wrench").Freeze(true)
	c.says(".sensor.stale", "Stale")

	instance.Panel("wrench").Freeze(false)
	instance.Panel("wrench").Fault(true)
	instance.Panel("camera").Fault(true)
	c.agrees(`status.sensors[0].last_error && document.querySelector(".sensor").innerText.includes(status.sensors[0].last_error)`)
	const causeOnTile = `status.cameras[0].last_error && document.querySelector(".camera").innerText.includes(status.cameras[0].last_error)`
	c.agrees(causeOnTile)
	c.chromium().Call("Page.reload", chromium.Params{}, nil) // a page that has never had a picture
	c.agrees(`!document.querySelector(".cover").textContent.includes("old") && ` + causeOnTile)
	c.fitsEveryScreen("camera")
	instance.Panel("camera").Fault(false)
	c.Await(`document.querySelector(".cover").hidden`)
}
