package network_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/chromium"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// A foreign client's job is to read a picture, and to move the first joint by 0.1 rad with setpoints.
type report struct {
	PictureBytes       int   `json:"picture_bytes"`
	Resyncs            []int `json:"resyncs"`
	StatesWhileStalled int   `json:"states_while_stalled"`
	Moved              bool  `json:"moved"`
}

// patient lets a client that sends no heartbeat take its time.
const patient = `
[safety]
lease_ms = 5000
servo_hang_ms = 30000
command_watchdog_ms = 10000
heartbeat_ms = 30000
session_watchdog_ms = 60000
reconnect_window_ms = 60000
`

func (r report) check(t *testing.T, statesWhileStalled int) {
	t.Helper()
	if r.PictureBytes != 160*120*3 || len(r.Resyncs) != 3 || r.StatesWhileStalled != statesWhileStalled || !r.Moved {
		t.Errorf("the client reports %+v", r)
	}
}

func encode(t *testing.T, value any) string { return string(rig.Must(json.Marshal(value))(t)) }

// openJob holds a session, and returns what a client needs to join it by a binding.
func openJob(t *testing.T, binding string, instance *rig.Instance) map[string]any {
	agent := instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01", Subscribe: []wire.Subscription{{Channel: "proprio"}, {Channel: "camera"}, {Channel: "arm_state"}}})
	rig.Check(t, agent.Call(wire.MethodSubmit, wire.Submit{ActionID: "job", Type: "servo", Params: json.RawMessage(`{"control":"position"}`)}, nil))
	go func() {
		for err := error(nil); err == nil; {
			_, _, err = agent.Read(t.Context())
		}
	}()
	channels := map[string]uint16{}
	for _, grant := range agent.Ready.Granted.Channels {
		channels[grant.Channel] = grant.ChannelID
	}
	return map[string]any{"endpoint": agent.Endpoint(binding), "token": agent.Ready.SessionToken, "channels": channels}
}

func runPython(t *testing.T, script string, order map[string]any) (got report) {
	cmd := exec.CommandContext(rig.Context(t), testenv.Python(t, "python"), "-B", filepath.Join("testdata", script), encode(t, order))
	cmd.Stderr = t.Output()
	rig.Check(t, json.Unmarshal(rig.Must(cmd.Output())(t), &got))
	return got
}

func TestAioquic(t *testing.T) {
	t.Parallel()
	if netns.Isolate(t) {
		runPython(t, "aioquic_client.py", openJob(t, "webtransport", rig.Start(t, rig.Options{Config: rig.Robot(t) + patient}))).check(t, 0)
	}
}

func TestGrpcio(t *testing.T) {
	t.Parallel()
	identity := bindingtest.NewIdentity(t)
	for name, table := range map[string]string{
		"plain": "", "TLS": fmt.Sprintf("[network]\ncert_file = %q\nkey_file = %q\n", identity.CertFile, identity.KeyFile),
	} {
		t.Run(name, func(t *testing.T) {
			instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + table})
			runPython(t, "grpcio_client.py", map[string]any{
				"url": grpcURL(instance), "token": instance.Token(), "authority": string(rig.Must(os.ReadFile(identity.CertFile))(t)),
				"proto_dir": filepath.Join(testenv.Root(), "bindings/grpc"),
			}).check(t, 0)
		})
	}
}

func grpcURL(instance *rig.Instance) string { return "grpc" + strings.TrimPrefix(instance.URL, "ws") }

// TestChromium connects with the very example of the binding's page.
func TestChromium(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	blank := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html></html>") })
	allowed, foreign := httptest.NewServer(blank), httptest.NewServer(blank)
	defer allowed.Close()
	defer foreign.Close()
	browser := chromium.Start(t)
	page, foreignPage := browser.Open(allowed.URL), browser.Open(foreign.URL)
	_, example, _ := strings.Cut(string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs/bindings/webtransport.md")))(t)), "```js\n")
	example, _, _ = strings.Cut(example, "```")
	job := openJob(t, "webtransport", rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + fmt.Sprintf("[network]\nallowed_origins = [%q]\n", allowed.URL)}))
	const stall = 100
	script := func(rest []byte) string {
		return fmt.Sprintf("(async ({endpoint, token: sessionToken, channels}, stall) => {%s\n%s})(%s, %d)", example, rest, encode(t, job), stall)
	}
	var refusal string
	if foreignPage.Eval(script([]byte("return answer"))+".catch(error => error.name)", &refusal); refusal != "WebTransportError" {
		t.Errorf("a page of another origin got %q", refusal)
	}
	var got report
	page.Eval(script(rig.Must(os.ReadFile("testdata/chromium_client.js"))(t)), &got)
	got.check(t, stall)
}

// TestGoClient crosses the bindings with the control bindings, under mutual TLS and in lockstep too.
func TestGoClient(t *testing.T) {
	t.Parallel()
	table, settings := secured(t, true)
	for _, mode := range []string{"streaming", "lockstep"} {
		instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + table, Args: []string{"--mode", mode}})
		for _, way := range [][2]string{{instance.URL, "webtransport"}, {instance.URL, "grpc"}, {grpcURL(instance), "grpc"}, {grpcURL(instance), "shm"}, {grpcURL(instance), "inline"}} {
			ctx, session := rig.Context(t), instance.Connect(client.Options{URL: way[0], Binding: way[1], TLS: settings})
			camera := rig.Must(session.Channel(ctx, "camera"))(t)
			if mode == "lockstep" {
				rig.Must(session.Tick(ctx, 3))(t)
			}
			var picture client.Frame
			if rig.Check(t, camera.Read(ctx, &picture)); camera.Binding() != way[1] || len(picture.Payload) != 160*120*3 {
				t.Errorf("%s, %v: %d bytes came by %s", mode, way, len(picture.Payload), camera.Binding())
			}
			picture.Release()
			rig.Check(t, session.Close())
		}
		uncertified := client.Options{URL: grpcURL(instance), Token: instance.Token(), TLS: &tls.Config{RootCAs: settings.RootCAs}}
		if _, err := client.Connect(rig.Context(t), uncertified); err == nil {
			t.Error("gRPC admitted a client with no certificate")
		}
	}
}

func TestAChannelReturnsUnderANewID(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	for _, binding := range networkBindings {
		ctx, session := rig.Context(t), instance.Connect(client.Options{Observer: true, Binding: binding})
		for range 3 {
			for _, name := range []string{"camera", "joints", "arm_state"} {
				channel := rig.Must(session.Channel(ctx, name))(t)
				rig.Check(t, channel.Read(ctx, new(client.Frame)))
				rig.Check(t, channel.Close(ctx))
			}
		}
		rig.Check(t, session.Close())
	}
}

func TestInstancesOnNeighbouringPortsOfferEveryBinding(t *testing.T) {
	t.Parallel()
	if !netns.Isolate(t) {
		return
	}
	for _, port := range []string{"8710", "8711"} {
		instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant, Args: []string{"--listen", net.JoinHostPort("127.0.0.1", port)}})
		agent := instance.Raw(wire.SessionOpen{Mode: wire.Streaming})
		var offered []string
		for _, endpoint := range agent.Ready.StreamEndpoints {
			offered = append(offered, endpoint.Binding)
		}
		got := fmt.Sprint(offered, " ", agent.Endpoint("webtransport").URL, " ", agent.Endpoint("grpc").URL)
		if want := fmt.Sprintf("[shm webtransport webrtc grpc ws inline] https://127.0.0.1:%s/stream grpc://127.0.0.1:%[1]s", port); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
