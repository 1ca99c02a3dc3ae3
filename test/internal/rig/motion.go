package rig

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/role"
)

// CruiseRadps is the joints' top speed in SlowRobot.
const CruiseRadps = 0.05

// SlowRobot is Robot with joints so slow that a policy cruises for most of a minute.
func SlowRobot(t testing.TB) string {
	return Robot(t, "max_velocity_radps = 2.5", "max_velocity_radps = 0.05")
}

const policyRole = "cruising-policy"

// Play runs the rig's child processes. A package that uses StartPolicy calls it first in TestMain.
func Play() { role.Play(policyRole, cruise) }

// StartPolicy starts a process that streams a distant target for the first joint,
// over shm, until its action ends. It then exits with the reason in its output.
func (i *Instance) StartPolicy() *Process { return i.StartSlowPolicy(0) }

// StartSlowPolicy is StartPolicy for one that answers each state when it is so old.
func (i *Instance) StartSlowPolicy(delay time.Duration) *Process {
	return i.StartPolicyOf(client.PositionControl, delay)
}

// StartPolicyOf is StartSlowPolicy for any kind of command. Under a pose or a twist the joints may stay below CruiseRadps.
func (i *Instance) StartPolicyOf(control client.Control, delay time.Duration) *Process {
	cmd := role.Command(policyRole, delay.String(), string(control))
	cmd.Env = i.environment(cmd.Env)
	return Spawn(i.t, cmd)
}

func cruise(args []string) error {
	delay, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	ctx := context.Background()
	session, err := client.Connect(ctx, client.Options{Binding: "shm", Patience: Patience})
	if err != nil {
		return err
	}
	defer session.Close()
	arm, err := session.Arm(ctx, "")
	if err != nil {
		return err
	}
	var state client.JointState
	if err := arm.Read(ctx, &state); err != nil {
		return err
	}
	control := client.Control(args[1])
	vector := cruisingVector(control, &state)
	servo, err := arm.ServoWith(ctx, client.ServoOptions{Control: control})
	for err == nil {
		if control == client.ImpedanceControl {
			err = servo.SendImpedance(client.Impedance{Position: state.Position, Velocity: vector, Stiffness: []float64{0}, Damping: []float64{2}})
		} else {
			err = servo.Send(vector)
		}
		if err == nil {
			err = arm.Read(ctx, &state)
		}
		for session.Now() < state.MonoTimeNS+int64(delay) { // a sleep is too coarse
		}
	}
	return err
}

// cruisingVector turns the first joint, or moves the tool sideways. For an impedance it is the velocities.
func cruisingVector(control client.Control, state *client.JointState) []float64 {
	direction, tool := 1.0, state.ToolPosition
	if state.Position[0] > 1 {
		direction = -1
	}
	switch control {
	case client.PositionControl:
		return slices.Concat([]float64{2.5 * direction}, state.Position[1:])
	case client.PoseControl:
		sin, cos := math.Sincos(direction / 2)
		return slices.Concat([]float64{cos*tool[0] - sin*tool[1], sin*tool[0] + cos*tool[1], tool[2]}, state.ToolOrientation[:])
	case client.TwistControl:
		return []float64{-direction * CruiseRadps * tool[1], direction * CruiseRadps * tool[0], 0, 0, 0, direction * CruiseRadps}
	}
	return slices.Concat([]float64{direction * CruiseRadps}, make([]float64, len(state.Position)-1))
}

// Speed is that of a write's fastest joint.
func Speed(write sim.Write) (fastest float64) {
	for _, velocity := range write.Velocity {
		fastest = max(fastest, math.Abs(velocity))
	}
	return fastest
}

// AwaitWrite returns the first write from cursor on that satisfies a condition.
func AwaitWrite(t testing.TB, panel *sim.Panel, cursor uint64, what string, holds func(sim.Write) bool) (found sim.Write) {
	t.Helper()
	Eventually(t, what, func() bool {
		var writes []sim.Write
		writes, cursor = panel.Writes(cursor)
		i := slices.IndexFunc(writes, holds)
		if i >= 0 {
			found = writes[i]
		}
		return i >= 0
	})
	return found
}

// AwaitCruise waits until the driver is commanded at CruiseRadps.
func AwaitCruise(t testing.TB, panel *sim.Panel) sim.Write {
	t.Helper()
	return AwaitWrite(t, panel, panel.Written(), "the arm to cruise", func(w sim.Write) bool { return Speed(w) > 0.999*CruiseRadps })
}

// AwaitRest waits until the driver is commanded to stand.
func AwaitRest(t testing.TB, panel *sim.Panel) sim.Write {
	t.Helper()
	return AwaitWrite(t, panel, panel.Written(), "the arm to stand", func(w sim.Write) bool { return Speed(w) == 0 })
}

// StaysAt fails unless all writes since cursor, and 200 more, hold a position.
func StaysAt(t testing.TB, panel *sim.Panel, cursor uint64, position []float64) {
	t.Helper()
	left := panel.Written() - cursor + 200
	AwaitWrite(t, panel, cursor, "more ticks", func(w sim.Write) bool {
		if !slices.Equal(w.Position, position) {
			t.Fatalf("the arm moved from %v to %v", position, w.Position)
		}
		left--
		return left == 0
	})
}

// TicksBetween counts the ticks that the servo ran after sinceNS, up to a write that came after cursor.
// A stall of the whole machine adds none, so a test may bound this where it may not bound a time.
func TicksBetween(panel *sim.Panel, cursor uint64, sinceNS int64, last sim.Write) (ticks int) {
	writes, _ := panel.Writes(cursor)
	for _, w := range writes {
		if w.TimeNS > sinceNS && w.TimeNS <= last.TimeNS {
			ticks++
		}
	}
	return ticks
}
