// Package operate tests what an operator uses: status, top, doctor, trace, the metrics and systemd's notifications.
package operate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func start(t *testing.T, args ...string) *rig.Instance {
	t.Parallel()
	return rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant, Args: args})
}

func fetch(t *testing.T, i *rig.Instance) *status.Document {
	return rig.Must(status.Fetch(rig.Context(t), i.Dir))(t)
}

// awaitStatus waits for a text, with any run of spaces as one.
func awaitStatus(t *testing.T, i *rig.Instance, want string, meanwhile func()) {
	t.Helper()
	rig.Eventually(t, "status to say "+want, func() bool {
		if meanwhile != nil {
			meanwhile()
		}
		return strings.Contains(strings.Join(strings.Fields(i.Run("status")), " "), want)
	})
}

func get(t *testing.T, i *rig.Instance, route, token string) (code int, body string) {
	request := rig.Must(http.NewRequestWithContext(rig.Context(t), http.MethodGet, "http"+strings.TrimPrefix(i.URL, "ws")+route, nil))(t)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response := rig.Must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	return response.StatusCode, string(rig.Must(io.ReadAll(response.Body))(t))
}

func awaitHealth(t *testing.T, i *rig.Instance, want int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("health to be ", want), func() bool {
		code, _ := get(t, i, "/health", "")
		return code == want
	})
}

func TestStatusSaysWhyItIsNotMoving(t *testing.T) {
	i, ctx := start(t), rig.Context(t)
	awaitStatus(t, i, "arm_01 not moving: no session has bound it", nil)
	session := i.Connect(client.Options{Name: "tester", Binding: "shm"})
	awaitStatus(t, i, "arm_01 not moving: its session has no action running", nil)

	arm := rig.Must(session.Arm(ctx, ""))(t)
	var state client.JointState
	rig.Check(t, arm.Read(ctx, &state))
	servo, target := rig.Must(arm.Servo(ctx))(t), slices.Clone(state.Position)
	awaitStatus(t, i, "but no setpoint has come on servo_arm_packed", nil)
	send := func() { rig.Check(t, servo.Send(target)) }
	target[0] += 1
	awaitStatus(t, i, "arm_01 moving: tester runs servo_packed", send)
	target[0] = 100
	awaitStatus(t, i, "its setpoints are refused: they lie outside the limits", send)
	rig.Eventually(t, "the channel's clamps and rate", func() bool {
		send()
		d := fetch(t, i)
		return d.Arms[0].SetpointsRefused > 0 && slices.ContainsFunc(d.Frames[0].Channels, func(c status.Channel) bool {
			return c.Name == "servo_arm_packed" && c.Binding == "shm" && c.Clamped > 0 && c.RateHz > 0 && c.Latency != nil
		})
	})

	i.Run("estop")
	awaitStatus(t, i, "arm_01 not moving: the e-stop is engaged", nil)
	awaitHealth(t, i, http.StatusOK)
	i.Panel("arm_01").Fault(true)
	awaitStatus(t, i, "arm_01 not moving: fault: ", nil)
	awaitHealth(t, i, http.StatusServiceUnavailable)
	i.Panel("arm_01").Fault(false)
	awaitStatus(t, i, "arm_01 not moving: the e-stop is engaged for a fault that has cleared", nil)
	i.Run("estop", "--release")
	awaitHealth(t, i, http.StatusOK)
}

func TestStatusCountsClamps(t *testing.T) {
	t.Parallel()
	i, ctx := rig.Start(t, rig.Options{Config: strings.Replace(rig.SlowRobot(t), `"reject"`, `"clamp"`, 1) + rig.Tolerant}), rig.Context(t)
	arm := rig.Must(i.Connect(client.Options{}).Arm(ctx, ""))(t)
	var state client.JointState
	rig.Check(t, arm.Read(ctx, &state))
	servo, target := rig.Must(arm.Servo(ctx))(t), append([]float64{100}, state.Position[1:]...)
	awaitStatus(t, i, "held back by the limit on", func() { rig.Check(t, servo.Send(target)) })
	rig.Eventually(t, "a clamped tick", func() bool { return fetch(t, i).Arms[0].ClampedTicks > 0 })
}

func TestAnAgentsTextStaysText(t *testing.T) {
	i := start(t)
	const name = "odd\x1b[2J\r\n\u009b\u202e"
	i.Connect(client.Options{Name: name, Task: name, Subscribe: []string{"proprio"}})
	for _, args := range [][]string{{"status"}, {"status", "--json"}, {"top", "--count=1"}, {"top", "--count=1", "--json"}} {
		text := i.Run(args...)
		if !strings.Contains(text, `odd\`) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%v printed %q", args, text)
		}
	}
	var document status.Document
	rig.Check(t, json.Unmarshal([]byte(i.Run("status", "--json")), &document))
	if got := document.World.Sessions[0].Agent.Name; got != name {
		t.Errorf("the name became %q", got)
	}
}

func TestTopRedrawsATerminal(t *testing.T) {
	i := start(t)
	cmd := i.Command(testenv.Tool(t, "script"), "-qec", `"$PROGRAM" top --count 2 --interval 50ms`, os.DevNull)
	cmd.Env = append(cmd.Env, "PROGRAM="+rig.Binary(t), "SHELL=/bin/sh")
	top := rig.Spawn(t, cmd)
	rig.Check(t, top.Wait())
	if screens := strings.Split(top.Output.String(), "\x1b[H"); len(screens) != 3 || !strings.Contains(screens[2], "per second") {
		t.Errorf("the screens are %q", screens)
	}
}

func TestMetrics(t *testing.T) {
	for mode, want := range map[string]string{"streaming": `awp_edge_servo_lateness_seconds_bucket{arm="arm_01",le="0.001"}`, "lockstep": `mode="lockstep"`} {
		t.Run(mode, func(t *testing.T) {
			i := start(t, "--mode", mode)
			i.Connect(client.Options{Binding: "ws", Subscribe: []string{"proprio"}})
			for _, route := range []string{"/metrics", "/status"} {
				if code, _ := get(t, i, route, ""); code != http.StatusUnauthorized {
					t.Errorf("%s without a token: %d", route, code)
				}
			}
			awaitHealth(t, i, http.StatusOK)
			i.Run("estop")
			var text string
			rig.Eventually(t, "the metrics to show the e-stop", func() bool {
				_, text = get(t, i, "/metrics", rig.Must(i.Dir.ReadToken(i.Dir.ObserverToken()))(t))
				return strings.Contains(text, `awp_edge_estop_engaged{embodiment="arm_01"} 1`) && strings.Contains(text, `{binding="ws",channel="proprio"`)
			})
			if problems := rig.Must(promlint.New(strings.NewReader(text)).Lint())(t); len(problems) > 0 || !strings.Contains(text, want) {
				t.Errorf("%v in\n%s", problems, text)
			}
			awaitStatus(t, i, mode, nil)
		})
	}
}

func TestCommandsSayThatNothingRuns(t *testing.T) {
	for _, command := range []string{"status", "top", "trace"} {
		output, err := exec.Command(rig.Binary(t), command, "--state-dir", testenv.StateDir(t)).CombinedOutput()
		if _, failed := errors.AsType[*exec.ExitError](err); !failed || !strings.Contains(string(output), "no instance is running") {
			t.Errorf("%s: %v: %s", command, err, output)
		}
	}
}
