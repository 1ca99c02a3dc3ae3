// Package so101 runs examples/so101 against an emulated servo bus.
package so101

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/sts/ststest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var exampleDir = filepath.Join(testenv.Root(), "examples", "so101")

// example is the example's file with pairs of old and new text replaced.
func example(t *testing.T, replacements ...string) string {
	text := string(rig.Must(os.ReadFile(filepath.Join(exampleDir, "robot.toml")))(t))
	for pair := range slices.Chunk(append(replacements, `"so101.urdf"`, fmt.Sprintf("%q", filepath.Join(exampleDir, "so101.urdf"))), 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the example has no %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// releasedLimits turn the example into the one of the first release, which owners have copied.
var releasedLimits = []string{
	"max_velocity_radps = 2.0", "max_velocity_radps = 3.0", "max_acceleration_radps2 = 7.5", "max_acceleration_radps2 = 25.0",
	"max_following_error_rad = 0.65", "max_following_error_rad = 0.5",
	"max_acceleration_radps2 = 6.0", "", "max_squeeze_rad = 0.15", "max_following_error_rad = 2.0",
}

type bench struct {
	*ststest.Bus
	*rig.Instance
	t               *testing.T
	calibrationRoot string
}

func newBench(t *testing.T) *bench {
	bus, calibration := ststest.StartSO101(t)
	return &bench{Bus: bus, t: t, calibrationRoot: filepath.Join(calibration, "../../..")}
}

// config has a simulated camera, and a rate and timeouts that a loaded machine can keep.
func (b *bench) config(replacements ...string) string {
	return example(b.t, append([]string{
		`"/dev/ttyACM0"`, fmt.Sprintf("%q\nrate_hz = 20", b.Port), "my_follower", "follower",
		`"v4l2"`, `"sim"`, "device =", "# device =", "width = 640", "width = 160", "height = 480", "height = 120",
		"[safety]\ncommand_watchdog_ms = 500", rig.Tolerant,
	}, replacements...)...)
}

func (b *bench) env() []string { return []string{"HF_LEROBOT_CALIBRATION=" + b.calibrationRoot} }

func (b *bench) start(replacements ...string) *bench {
	b.Instance = rig.Start(b.t, rig.Options{Config: b.config(replacements...), Env: b.env()})
	return b
}

// release tries until the servo has a good reading, and again if a stalled machine then loses the readings.
func (b *bench) release() {
	rig.Eventually(b.t, "the release and torque", func() bool {
		return b.Command(rig.Binary(b.t), "estop", "--release").Run() == nil && b.Servo(5).Holding()
	})
}

func (b *bench) status() (document status.Document) {
	rig.Check(b.t, json.Unmarshal([]byte(b.Run("status", "--json")), &document))
	return document
}

func (b *bench) awaitFault(text string) {
	b.t.Helper()
	rig.Eventually(b.t, "a fault with "+text, func() bool { return strings.Contains(b.status().Arms[0].Fault, text) })
}

// killServo returns once another servo process runs.
func (b *bench) killServo() {
	rig.Check(b.t, syscall.Kill(b.status().Arms[0].PID, syscall.SIGKILL))
	rig.Eventually(b.t, "a new servo", func() bool { return b.Output.Has("restarted the servo") })
}

type arm struct {
	*client.Arm
	session *client.Session
	t       *testing.T
	state   client.JointState
}

func connect(t *testing.T, instance *rig.Instance) *arm {
	session := instance.Connect(client.Options{})
	return &arm{Arm: rig.Must(session.Arm(rig.Context(t), ""))(t), session: session, t: t}
}

func (a *arm) await(what string, holds func(*client.JointState) bool) {
	a.t.Helper()
	rig.Eventually(a.t, what, func() bool {
		rig.Check(a.t, a.Read(rig.Context(a.t), &a.state))
		return holds(&a.state)
	})
}

// pass lets at least so many ticks go by.
func (a *arm) pass(ticks int) {
	a.t.Helper()
	for range ticks {
		rig.Check(a.t, a.Read(rig.Context(a.t), &a.state))
	}
}

func (a *arm) stream() *client.Servo {
	a.t.Helper()
	a.pass(1) // for a fresh basis
	return rig.Must(a.Servo(rig.Context(a.t)))(a.t)
}

func (a *arm) move(speedScale float64, to ...float64) *client.Action {
	a.t.Helper()
	a.await("the release", func(s *client.JointState) bool { return !s.EStopped })
	params := map[string]any{"q_rad": to, "speed_scale": speedScale}
	return rig.Must(a.session.Submit(rig.Context(a.t), client.Request{Type: "move_joints", Params: params}))(a.t)
}
