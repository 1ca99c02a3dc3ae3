package console_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// ownPage is a user's page of another origin, with the client imported from the runtime.
func ownPage(t *testing.T, config string) (*rig.Instance, console) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html><img></html>") }))
	t.Cleanup(site.Close)
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + fmt.Sprintf("[network]\nallowed_origins = [%q]\n%s", site.URL, config)})
	c := open(t, site.URL)
	c.Eval(fmt.Sprintf(`window.url = %q; window.token = %q; window.base = url.replace("ws", "http");
		window.until = async (holds) => { while (!holds()) await new Promise((resolve) => setTimeout(resolve, 10)); };
		import(base + "/client/awp.js").then((module) => (window.awp = module))`, instance.URL, instance.Token()), nil)
	return instance, c
}

// drive reads a picture of many packets and a reliable channel, and moves a joint with setpoints.
const drive = `(async (binding) => {
	const newest = {};
	let settled;
	const session = await awp.connect({
		url, token, embodiment: "arm_01", bindings: [binding], timeoutMs: 30000, subscribe: [{channel: "joints", rate_hz: 100}],
		onBinding: () => (settled = true), onFrame: (channel, frame) => (newest[channel] = frame),
	});
	await until(() => (session.keepAlive(), settled));
	await session.subscribe([{channel: "camera"}, {channel: "arm_state"}]);
	await until(() => (session.keepAlive(), newest.joints && newest.camera && newest.arm_state));
	const joints = () => awp.decodeJoints(newest.joints.payload), target = joints().applied;
	target[0] += 0.1;
	await session.call("action.submit", {action_id: "nudge", type: "servo_packed", params: {}});
	await until(() => (session.send("servo_arm_packed", new Float64Array(target)), Math.abs(joints().position[0] - target[0]) < 1e-3));
	await until(() => (session.keepAlive(), JSON.parse(new TextDecoder().decode(newest.arm_state.payload)).phase === "moving"));
	const report = {binding: session.binding, fallbacks: JSON.stringify(session.fallbacks), pictureBytes: newest.camera.payload.length};
	await session.close();
	return report;
})(%q)`

func drivesOver(t *testing.T, instance *rig.Instance, c console, binding string) {
	type report struct {
		Binding, Fallbacks string
		PictureBytes       int
	}
	var got report
	panel := instance.Panel("arm_01")
	from := panel.Position()[0]
	c.Eval(fmt.Sprintf(drive, binding), &got)
	if want := (report{binding, "[]", 160 * 120 * 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if moved := panel.Position()[0] - from; math.Abs(moved-0.1) > 0.01 {
		t.Errorf("over %s the joint moved by %v, want 0.1", binding, moved)
	}
}

func TestClientInAUsersPage(t *testing.T) {
	instance, c := ownPage(t, `bindings = ["webtransport", "ws"]`)
	for _, binding := range []string{"webtransport", "ws", "inline"} {
		drivesOver(t, instance, c, binding)
	}

	decodesTheSuitesFrameVectors(t, c)

	c.Eval(`(async () => {
		const transports = [];
		window.WebTransport = class extends WebTransport {
			constructor(...args) { super(...args); transports.push(this); }
		};
		let frames = 0, attached = 0;
		const session = await awp.connect({url, token, timeoutMs: 30000, subscribe: [{channel: "proprio"}], onFrame: () => frames++, onBinding: () => attached++});
		await until(() => attached === 1);
		transports[0].close(); // a lost stream is replaced, in the same session
		await until(() => attached === 2);
		frames = 0;
		await until(() => frames > 10);
		await session.close();
	})()`, nil)

	var fallbacks []string
	c.Eval(`new Promise(async (resolve) => {
		const withHash = WebTransport;
		window.WebTransport = function (address) { return new withHash(address); }; // a browser that ignores certificate hashes
		await awp.connect({url, token, timeoutMs: 30000, onBinding: (binding, fallbacks) => resolve([...fallbacks.map((f) => f.binding + ": " + f.reason), binding])});
	})`, &fallbacks)
	if len(fallbacks) != 3 || !strings.HasPrefix(fallbacks[0], "webtransport: ") || !slices.Equal(fallbacks[1:], []string{"webrtc: the world does not offer it", "ws"}) {
		t.Errorf("fell back as %q", fallbacks)
	}

	var refusals []string
	c.Eval(`Promise.all([{token: "wrong"}, {embodiment: "leg"}].map((wrong) => awp.connect({url, token, ...wrong}).catch((error) => error.message)))`, &refusals)
	if !strings.Contains(refusals[0], "refused the token") || !strings.Contains(refusals[1], `there is no embodiment "leg"`) {
		t.Errorf("refused with %q", refusals)
	}

	_, example, _ := strings.Cut(string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs/browser-client.md")))(t)), "```js\n")
	example, _, _ = strings.Cut(example, "```")
	example = strings.ReplaceAll(example, "127.0.0.1:8710", strings.TrimPrefix(instance.URL, "ws://"))
	c.Eval(fmt.Sprintf(`import(URL.createObjectURL(new Blob([%q], {type: "text/javascript"})))`, example), nil)
	c.Await(`document.images[0].naturalWidth === 160 && document.title.endsWith(" rad")`)
}

func TestWebRTC(t *testing.T) {
	testenv.Tool(t, "chromium")
	if !netns.Isolate(t) {
		return
	}
	netns.NewLink(t) // Chromium gathers no candidate on loopback, nor without a default route
	rig.Check(t, exec.Command(testenv.Tool(t, "ip"), "route", "add", "default", "via", netns.Far).Run())
	instance, c := ownPage(t, `bindings = ["shm", "webrtc", "ws"]`)
	drivesOver(t, instance, c, "webrtc")

	c.Navigate(link(instance))
	c.says("#link", "live over webrtc")
	sway(t, instance.Connect(client.Options{}))
	c.changes(firstJoint)
	c.changes(picture)
}

func TestIdlePageDoesNotFeedTheWatchdog(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + "[safety]\nservo_hang_ms = 30000\nlease_ms = 5000\nheartbeat_ms = 20000\nsession_watchdog_ms = 1000\n" + noWebRTC})
	c := open(t, strings.Replace(instance.URL, "ws", "http", 1))
	c.Eval(fmt.Sprintf(`import("/client/awp.js").then(({connect}) => connect({
		url: %q, token: %q, embodiment: "arm_01", timeoutMs: 30000, onNotification: (method, {event}) => (window[event] = true),
	}))`, instance.URL, instance.Token()), nil)
	c.Await(`window.safe_state_entered`)
}

func decodesTheSuitesFrameVectors(t *testing.T, c console) {
	vectors, _ := filepath.Glob(filepath.Join(testenv.Python(t, "awp-conformance"), "../../lib/*/site-packages/awp_conformance/_spec/frames.json"))
	if len(vectors) == 0 {
		t.Fatal("the installed suite has no frames.json")
	}
	var failures []string
	c.Eval(fmt.Sprintf(`import(base + "/client/frame.js").then(({decodeFrame}) => (%s).vectors.map(({name, hex, expect, expect_error}) => {
		try {
			const frame = decodeFrame(Uint8Array.fromHex(hex));
			const want = {...expect, flags: expect?.flags & ~4}, got = {...frame, payload_hex: frame.payload.toHex()};
			const fields = ["channel_id", "seq", "ts_mono_ns", "flags", "tick", "ts_sim_ns", "ts_send_ns", "payload_hex"];
			return fields.every((field) => got[field] === (want[field] ?? undefined)) ? "" : name + ": " + JSON.stringify(got);
		} catch (error) {
			return error.message.startsWith(expect_error) ? "" : name + ": " + error.message;
		}
	}))`, rig.Must(os.ReadFile(vectors[0]))(t)), &failures)
	if len(failures) == 0 || strings.Join(failures, "") != "" {
		t.Errorf("the suite's frame vectors: %q", failures)
	}
}
