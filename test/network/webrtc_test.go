package network_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/chromium"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// lan gives a namespace what aiortc and Chromium need to gather a candidate: they pass over loopback.
const lan = `link add lan0 type veth peer name lan1
addr add 192.0.2.1/24 dev lan0
link set lan0 up
link set lan1 up
route add default via 192.0.2.2`

func TestAiortc(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	ip(t, lan)
	const stall = 50
	job := openJob(t, webrtc.Name, rig.Start(t, rig.Options{Config: rig.Robot(t) + patient}))
	job["stall"] = stall
	runPython(t, "aiortc_client.py", job).check(t, stall)
}

func TestChromiumOnWebRTC(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	ip(t, lan)
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	page := chromium.Open(t, site.URL)
	job := openJob(t, webrtc.Name, rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + fmt.Sprintf("[network]\nallowed_origins = [%q]\n", site.URL)}))
	var got report
	page.Eval(fmt.Sprintf("(({endpoint, token: sessionToken, channels}) => {%s\n%s\nreturn done})(%s)",
		rig.Must(os.ReadFile("testdata/chromium_webrtc.js"))(t), exampleOf(t, webrtc.Name), encode(t, job)), &got)
	got.check(t, 0)
}

// exampleOf is the JavaScript on a binding's page.
func exampleOf(t *testing.T, binding string) string {
	_, example, _ := strings.Cut(string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs/bindings", binding+".md")))(t)), "```js\n")
	example, _, _ = strings.Cut(example, "```")
	return example
}

func TestWebRTCOnEveryAddressIsReachedOnEach(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	ip(t, lan)
	server := rig.Must(webrtc.Listen(&net.UDPAddr{}, bindingtest.NewHost(), 0))(t)
	defer server.Close()
	for _, host := range []string{"127.0.0.1", "[::1]", "192.0.2.1"} {
		signaling := &httptest.Server{Listener: rig.Must(net.Listen("tcp", host+":0"))(t), Config: &http.Server{Handler: server}}
		signaling.Start()
		conn := rig.Must(webrtc.Dial(rig.Context(t), wire.StreamEndpoint{Signaling: signaling.URL}, bindings.DialOptions{SessionToken: bindingtest.Token}))(t)
		rig.Check(t, conn.Close())
		signaling.Close()
	}
}

func TestBlockedUDPFallsBackToInlineAndSaysWhy(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "[network]\nbindings = [\"webrtc\"]\n", Args: []string{"--listen", "127.0.0.1:8710"}})
	rig.Check(t, instance.Connect(client.Options{Observer: true, Binding: "webrtc"}).Close())

	ip(t, "rule add pref 10 lookup local\nrule del pref 0\nrule add pref 5 ipproto udp dport 9710 blackhole")
	ctx, session := rig.Context(t), instance.Connect(client.Options{})
	arm := rig.Must(session.Arm(ctx, "arm_01"))(t)
	var state client.JointState
	for range 10 {
		rig.Check(t, arm.Read(ctx, &state))
	}
	if session.Binding() != "inline" || !instance.Output.Has("is UDP blocked?") {
		t.Errorf("the binding is %s", session.Binding())
	}
}

// ip runs a command a line in the test's own namespace.
func ip(t *testing.T, commands string) {
	cmd := exec.Command(testenv.Tool(t, "ip"), "-batch", "-")
	cmd.Stdin = strings.NewReader(commands)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
