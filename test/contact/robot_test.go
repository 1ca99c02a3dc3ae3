// Package contact tests the real binary against linked arms that sag, lag, wrap their angles and touch things.
package contact

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/plant"
	"github.com/awp-edge/awp-edge/test/internal/controller"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// safety is tolerant of a loaded machine, but for a command watchdog that tests wait for.
const safety = `
[safety]
lease_ms = 5000
servo_hang_ms = 30000
command_watchdog_ms = 1000
heartbeat_ms = 5000
session_watchdog_ms = 10000
reconnect_window_ms = 10000
require_basis = false
`

const stiffness = 10

// ideal is a joint that follows at once.
func ideal(name string, position float64) controller.Joint {
	return controller.Joint{Name: name, Joint: plant.Joint{Stiffness: stiffness, Position: position}}
}

// heavy is a joint that sags, and is 0.1 s late.
func heavy(name string, position, sag float64) controller.Joint {
	joint := ideal(name, position)
	joint.Weight, joint.DelayS, joint.LagS = sag*stiffness, 0.05, 0.05
	return joint
}

// linkedArm begins a configuration. The URDF is a file of testdata, or "builtin".
func linkedArm(t *testing.T, urdf string) string {
	if urdf != "builtin" {
		urdf = rig.Must(filepath.Abs(filepath.Join("testdata", urdf)))(t)
	}
	return fmt.Sprintf("[[arm]]\ndriver = \"link\"\nurdf = %q\n", urdf)
}

// robot is a released instance, and a policy that holds all its embodiments.
type robot struct {
	t           *testing.T
	instance    *rig.Instance
	rateHz      float64
	embodiments []string

	session *client.Session
	arm     *client.Arm
	state   client.JointState
}

// serve runs an arm of plant joints. Settings continue its [[arm]] table.
func serve(t *testing.T, urdf, settings string, joints ...controller.Joint) (*robot, *controller.Controller) {
	c := controller.Start(t, joints...)
	return start(t, linkedArm(t, urdf)+settings+"\n"+c.Options(), controller.RateHz), c
}

func start(t *testing.T, config string, rateHz float64) *robot {
	r := &robot{t: t, instance: rig.Start(t, rig.Options{Config: config + safety}), rateHz: rateHz}
	observer := r.instance.Connect(client.Options{Observer: true})
	for _, embodiment := range observer.Manifest().Embodiments {
		r.embodiments = append(r.embodiments, embodiment.ID)
	}
	rig.Check(t, observer.Close())
	r.connect()
	r.release()
	r.pass(0.5) // a heavy joint sags from where it is taken over
	return r
}

func (r *robot) connect() {
	r.session = r.instance.Connect(client.Options{Binding: "shm", Embodiments: r.embodiments})
	r.arm = rig.Must(r.session.Arm(rig.Context(r.t), ""))(r.t)
}

// release tries until the controller is there and the arm at rest.
func (r *robot) release() {
	r.t.Helper()
	rig.Eventually(r.t, "the e-stop's release", func() bool {
		r.session.KeepAlive()
		return r.instance.Command(rig.Binary(r.t), "estop", "--release").Run() == nil
	})
	r.until("the release to show", func() bool { return !r.state.EStopped })
}

// until reads states until one meets a condition.
func (r *robot) until(what string, holds func() bool) {
	r.t.Helper()
	for ctx := rig.Context(r.t); ; {
		if err := r.arm.Read(ctx, &r.state); err != nil || ctx.Err() != nil {
			r.t.Fatalf("waiting for %s: %v, at %+v", what, err, r.state)
		}
		if holds() {
			return
		}
	}
}

// after is a condition for until that holds once the servo has ticked for at least so long.
func (r *robot) after(seconds float64) func() bool {
	ticks := seconds * r.rateHz
	return func() bool { ticks--; return ticks <= 0 }
}

func (r *robot) pass(seconds float64) {
	r.t.Helper()
	r.until("time to pass", r.after(seconds))
}

// settle waits until the command has stood still for longer than a stop waits for a late joint.
func (r *robot) settle() {
	r.t.Helper()
	still := r.after(0.5)
	r.until("the command to stand still", func() bool {
		if r.state.Moving {
			still = r.after(0.5)
		}
		return still()
	})
}

type params = map[string]any

func (r *robot) submit(actionType string, p params) *client.Action {
	r.t.Helper()
	return rig.Must(r.session.Submit(rig.Context(r.t), client.Request{Type: actionType, Params: p, BasisNS: client.NoBasis}))(r.t)
}

// do runs an action that must complete.
func (r *robot) do(actionType string, p params) {
	r.t.Helper()
	rig.Check(r.t, r.submit(actionType, p).Wait(rig.Context(r.t)))
}

func (r *robot) move(target ...float64) {
	r.t.Helper()
	r.do("move_joints", params{"q_rad": target, "speed_scale": 1})
}

func (r *robot) servo() *client.Servo {
	r.t.Helper()
	r.pass(0) // for a fresh basis
	return rig.Must(r.arm.Servo(rig.Context(r.t)))(r.t)
}

// stream sends a target until a condition holds. The stream must last.
func (r *robot) stream(servo *client.Servo, target []float64, done func() bool) {
	r.t.Helper()
	r.until("a stream to get there", func() bool {
		r.t.Helper()
		rig.Check(r.t, servo.Send(target))
		return done()
	})
}

func near(t *testing.T, what string, got, want, margin float64) {
	t.Helper()
	if !(math.Abs(got-want) <= margin) {
		t.Fatalf("%s is %.4f, not within %g of %.4f", what, got, margin, want)
	}
}

// stayed fails if a joint has left a position since its Mark.
func stayed(t *testing.T, when string, j *controller.Joint, position, margin float64) {
	t.Helper()
	if j.Lowest < position-margin || j.Highest > position+margin {
		t.Fatalf("%s, %s went between %.4f and %.4f, and should have stayed at %.4f", when, j.Name, j.Lowest, j.Highest, position)
	}
}
