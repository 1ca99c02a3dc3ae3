// Package kinds tests each kind of command, and groups of embodiments, through the real binary and the Go client.
package kinds

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const tolerant = `
[safety]
lease_ms = 5000
servo_hang_ms = 30000
command_watchdog_ms = 5000
heartbeat_ms = 10000
session_watchdog_ms = 20000
reconnect_window_ms = 20000
require_basis = false
`

// slowTicks lets many instances share a core.
const slowTicks = "[arm.options]\nrate_hz = 250\n"

func builtinArm(t *testing.T, settings, options string) string {
	return rig.Robot(t, `tip = "tool"`, "tip = \"tool\"\n"+settings+"\n"+slowTicks+options)
}

// robot is an instance, and a policy that holds some of its embodiments as one arm.
type robot struct {
	t        *testing.T
	instance *rig.Instance
	session  *client.Session
	lockstep bool
	arm      *client.Arm
	state    client.JointState
}

// inEachWay runs a test on shm, on ws and in lockstep.
func inEachWay(t *testing.T, test func(t *testing.T, way string)) {
	t.Parallel()
	for _, way := range []string{"shm", "ws", "lockstep"} {
		t.Run(way, func(t *testing.T) { t.Parallel(); test(t, way) })
	}
}

func start(t *testing.T, way, config string, ids ...string) *robot {
	r, options := &robot{t: t, lockstep: way == "lockstep"}, rig.Options{Config: config + tolerant}
	if r.lockstep {
		options.Args, way = []string{"--mode", "lockstep"}, ""
	}
	r.instance = rig.Start(t, options)
	r.session = r.instance.Connect(client.Options{Binding: way, Embodiments: ids, Subscribe: []string{"joints_full"}})
	r.arm = rig.Must(r.session.Group(rig.Context(t), ids...))(t)
	r.until(func() bool { return true })
	return r
}

// until reads one state after another until a condition holds.
func (r *robot) until(holds func() bool) {
	r.t.Helper()
	for ctx := rig.Context(r.t); ; {
		if r.lockstep {
			rig.Must(r.session.Tick(ctx, 1))(r.t)
		}
		if err := r.arm.Read(ctx, &r.state); err != nil || ctx.Err() != nil {
			r.t.Fatalf("%v at %+v: %s", err, r.state, r.session.Why())
		}
		if holds() {
			return
		}
	}
}

func (r *robot) servo(control client.Control) *client.Servo {
	r.t.Helper()
	return rig.Must(r.arm.ServoWith(rig.Context(r.t), client.ServoOptions{Control: control}))(r.t)
}

// stream sends a vector until a condition holds, and then stops.
func (r *robot) stream(control client.Control, vector []float64, done func() bool) {
	r.t.Helper()
	servo := r.servo(control)
	r.until(func() bool {
		r.t.Helper()
		rig.Check(r.t, servo.Send(vector))
		return done()
	})
	r.stop(servo)
}

func (r *robot) stop(servo *client.Servo) {
	r.t.Helper()
	rig.Check(r.t, servo.Cancel(rig.Context(r.t)))
	r.until(func() bool { return !r.state.Moving && !r.state.Active })
}

func (r *robot) pose() []float64 {
	return slices.Concat(r.state.ToolPosition[:], r.state.ToolOrientation[:])
}

func distance(a, b []float64) (most float64) {
	for i := range a {
		most = max(most, math.Abs(a[i]-b[i]))
	}
	return most
}

func plus(vector []float64, index int, offset float64) []float64 {
	vector = slices.Clone(vector)
	vector[index] += offset
	return vector
}

func wantNear(t *testing.T, what string, got, want []float64, margin float64) {
	t.Helper()
	if len(got) != len(want) || !(distance(got, want) <= margin) {
		t.Fatalf("%s is %.4f, not within %g of %.4f", what, got, margin, want)
	}
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want an error with %q", err, reason)
	}
}
