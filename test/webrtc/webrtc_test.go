// Package webrtc_test has clients on other WebRTC libraries talk to the real runtime. The test holds the
// session. The client gets a job: read a picture of many pieces, and move the first joint by 0.1 rad
// with setpoints until the joint state shows it. It reports what it has seen.
package webrtc_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/chromium"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// pictureBytes is more than the largest window.
	pictureBytes = 400 * 300 * 3
	// pause is for how many joint states a client may hold back the camera's receipts.
	pause = 50
	// lan gives the namespace what these clients need to gather a candidate: they pass over loopback.
	lan = `link add lan0 type veth peer name lan1
addr add 192.0.2.1/24 dev lan0
link set lan0 up
link set lan1 up
route add default via 192.0.2.2`
)

type report struct {
	PictureBytes      int  `json:"picture_bytes"`
	StatesWhilePaused int  `json:"states_while_paused"`
	Resyncs           int  `json:"resyncs"`
	Moved             bool `json:"moved"`
}

func startJob(t *testing.T, config string) string {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t, "width = 640", "width = 400", "height = 480", "height = 300") + config + `
[safety]
lease_ms = 5000
servo_hang_ms = 30000
command_watchdog_ms = 10000
heartbeat_ms = 30000
session_watchdog_ms = 60000
reconnect_window_ms = 60000
`})
	agent := instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01", Subscribe: []wire.Subscription{{Channel: "proprio"}, {Channel: "camera"}, {Channel: "arm_state"}}})
	rig.Check(t, agent.Call(wire.MethodSubmit, wire.Submit{ActionID: "job", Type: "servo", Params: json.RawMessage(`{"control":"position"}`)}, nil))
	go func() {
		for err := error(nil); err == nil; {
			_, _, err = agent.Read(t.Context())
		}
	}()
	return string(rig.Must(json.Marshal(map[string]any{
		"signaling": agent.Endpoint("webrtc").Signaling, "token": agent.Ready.SessionToken, "pause": pause,
		"proprio": agent.ChannelID("proprio"), "camera": agent.ChannelID("camera"), "servo": agent.ChannelID("servo_arm"),
	}))(t))
}

func TestAiortc(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t, "python")
	if !netns.Isolate(t) {
		return
	}
	ip(t, lan)
	client := exec.CommandContext(rig.Context(t), python, "testdata/aiortc_client.py", startJob(t, ""))
	client.Stderr = t.Output()
	var got report
	rig.Check(t, json.Unmarshal(rig.Must(client.Output())(t), &got))
	if want := (report{PictureBytes: pictureBytes, StatesWhilePaused: pause, Resyncs: 3, Moved: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// TestChromium runs the very example of the binding's page.
func TestChromium(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	ip(t, lan)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html></html>") }))
	defer site.Close()
	page := chromium.Open(t, site.URL)
	_, example, _ := strings.Cut(string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs/bindings/webrtc.md")))(t)), "```js\n")
	example, _, _ = strings.Cut(example, "```")
	job := startJob(t, fmt.Sprintf("[network]\nallowed_origins = [%q]\n", site.URL))
	var got report
	page.Eval(fmt.Sprintf("(job => {%s\n%s\nreturn done})(%s)", rig.Must(os.ReadFile("testdata/chromium_client.js"))(t), example, job), &got)
	if want := (report{PictureBytes: pictureBytes, Resyncs: 3, Moved: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
