package planner_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
)

// demoPoints are where the protocol's scripted agent sends the tool.
var demoPoints = []kinematics.Vec3{{0.3, 0.2, 0.5}, {-0.2, 0.1, 0.3}, {0, -0.3, 0.45}, {0, 0, 0.4}}

func upright(position kinematics.Vec3) kinematics.Pose {
	return kinematics.Pose{Position: position, Rotation: kinematics.Identity}
}

type rig struct {
	*planner.Planner
	config.Arm
	Limits motion.Limits
	chain  *kinematics.Chain
	groups []motion.Checker
}

func newRig(t testing.TB, toml string) rig {
	t.Helper()
	drivers := hal.Drivers{Arms: map[string]hal.ArmDriver{"sim": sim.ArmDriver{}}, Cameras: map[string]hal.CameraDriver{"sim": sim.CameraDriver{}}}
	robot, err := config.Parse("robot.toml", []byte(toml), drivers, false)
	if err != nil {
		t.Fatal(err)
	}
	r := rig{Arm: robot.Arms[0]}
	if r.chain, r.groups, err = r.Kinematics(); err != nil {
		t.Fatal(err)
	}
	r.Limits = r.Groups[0].Limits
	r.Planner = planner.New(r.chain, r.Limits, config.Part(&r.Groups[0], r.Device.Rest))
	return r
}

func (r rig) randomPose(random *rand.Rand) kinematics.Pose {
	var positions []float64
	for _, joint := range r.Device.Joints {
		positions = append(positions, joint.Min+random.Float64()*(joint.Max-joint.Min))
	}
	return r.chain.Tool(positions)
}

// verify checks a plan against every limit, and returns where it ends.
func (r rig) verify(t *testing.T, from []float64, target kinematics.Pose, plan planner.Plan, toolSpeed float64) []float64 {
	t.Helper()
	joints := len(r.Limits.Joints)
	if len(plan.Times) > motion.MaxPoints || len(plan.Positions) != joints*len(plan.Times) {
		t.Fatalf("%d times, %d positions", len(plan.Times), len(plan.Positions))
	}
	start := r.chain.Tool(from).Position
	line := target.Position.Sub(start)
	before, velocity, acceleration, dt := from, make([]float64, joints), make([]float64, joints), plan.Times[0]
	for positions := range slices.Chunk(plan.Positions, joints) {
		for j, limit := range r.Limits.Joints[:joints] {
			v := (positions[j] - before[j]) / dt
			a := (v - velocity[j]) / dt
			jerk := (a - acceleration[j]) / dt
			if !(positions[j] >= limit.Min && positions[j] <= limit.Max) || math.Abs(v) > limit.MaxVelocity || math.Abs(a) > limit.MaxAcceleration || math.Abs(jerk) > limit.MaxJerk {
				t.Fatalf("joint %d at %g: velocity %g, acceleration %g, jerk %g", j, positions[j], v, a, jerk)
			}
			velocity[j], acceleration[j] = v, a
		}
		tool := r.chain.Tool(positions).Position
		if speed := tool.Sub(r.chain.Tool(before).Position).Norm() / dt; speed > toolSpeed {
			t.Fatalf("the tool moves at %g m/s", speed)
		}
		if plan.Straight && tool.Sub(start).Cross(line).Norm() > 1e-4*line.Norm()+1e-12 {
			t.Fatalf("%v is off the line from %v to %v", tool, start, target.Position)
		}
		for axis := 0; r.Limits.ToolBox != nil && axis < 3; axis++ {
			if tool[axis] < r.Limits.ToolBox.Min[axis]-1e-4 || tool[axis] > r.Limits.ToolBox.Max[axis]+1e-4 {
				t.Fatalf("%v is outside the box", tool)
			}
		}
		before = positions
	}
	end := r.chain.Tool(before)
	if metres, radians := end.Position.Sub(target.Position).Norm(), end.Rotation.TurnTo(target.Rotation).Norm(); metres > 1e-5 || math.Abs(radians-plan.OrientationMiss) > 1e-9 {
		t.Fatalf("the plan ends %g m and %g rad away", metres, radians)
	}
	return before
}

func TestBuiltinArmToursTheDemoPointsStraightAndBriskly(t *testing.T) {
	r, random := newRig(t, config.BuiltinTOML), rand.New(rand.NewPCG(1, 1))
	positions, longest := r.Device.Rest, 0.0
	for move := range 100 {
		target := upright(demoPoints[random.IntN(4)])
		switch {
		case move < 4:
			positions, target = r.Device.Rest, upright(demoPoints[move])
		case move < 40:
			target = upright(demoPoints[move%4]) // round and round, which must not wind a joint up
		}
		plan, err := r.MoveToPose(positions, target, 0)
		if err != nil {
			t.Fatal(err)
		}
		seconds := plan.Times[len(plan.Times)-1]
		if longest = max(longest, seconds); !plan.Straight || seconds > 3 || plan.OrientationMiss > 1e-4 {
			t.Errorf("move %d from %.2f to %v: straight %v, %.2f s", move, positions, target.Position, plan.Straight, seconds)
		}
		positions = r.verify(t, positions, target, plan, r.Limits.MaxToolSpeed)
	}
	t.Logf("the longest move takes %.2f s", longest)
}

func TestPlansToRandomPosesKeepEveryLimit(t *testing.T) {
	r, random := newRig(t, config.BuiltinTOML), rand.New(rand.NewPCG(2, 2))
	positions, kinds := r.Device.Rest, map[bool]int{}
	for range 100 {
		target := r.randomPose(random)
		plan, err := r.MoveToPose(positions, target, 0.4)
		if refusal := new(planner.Refusal); errors.As(err, &refusal) && refusal.OutOfBox {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		positions = r.verify(t, positions, target, plan, 0.4)
		kinds[plan.Straight]++
	}
	if t.Logf("straight or not: %v", kinds); kinds[true] < 20 || kinds[false] == 0 {
		t.Error("both kinds of path should occur")
	}
}

func TestArmWithFewJointsMeetsThePosition(t *testing.T) {
	r := newRig(t, "[[arm]]\ndriver = 'sim'\nurdf = 'builtin'\ntip = 'forearm'")
	target := upright(kinematics.Vec3{0.3, 0.2, 0.4})
	plan, err := r.MoveToPose(r.Device.Rest, target, 0)
	if err != nil {
		t.Fatal(err)
	}
	end := r.verify(t, r.Device.Rest, target, plan, r.Limits.MaxToolSpeed)
	if !plan.Straight || plan.OrientationMiss < 0.01 || !slices.Equal(end[5:], r.Device.Rest[5:]) {
		t.Errorf("straight %v, missing by %g rad, at %v", plan.Straight, plan.OrientationMiss, end)
	}

	// Allocations count the solver's steps on any machine.
	admitting := testing.AllocsPerRun(1, func() { err = r.Reachable(target, r.Device.Rest) })
	solving := testing.AllocsPerRun(1, func() { _, _ = r.chain.Solve(target, r.Device.Rest) })
	if err != nil || admitting > solving/10 {
		t.Errorf("admission gave %v after %v allocations, and solving takes %v", err, admitting, solving)
	}
	if r.Reachable(upright(kinematics.Vec3{0.7, 0.7, 1}), r.Device.Rest) == nil {
		t.Error("a position out of reach was admitted")
	}
}

func TestRefusalsGiveTheReason(t *testing.T) {
	r := newRig(t, config.BuiltinTOML)
	for _, test := range []struct {
		position kinematics.Vec3
		outOfBox bool
		reason   string
	}{
		{kinematics.Vec3{0.9, 0, 0.4}, true, "outside the tool's box"},
		{kinematics.Vec3{0.7, 0.7, 1}, false, "beyond its reach"},
		{kinematics.Vec3{0, 0, 1.1}, false, "orientation"},
		{kinematics.Vec3{math.NaN(), 0, 0}, false, "not finite"},
	} {
		_, planErr := r.MoveToPose(r.Device.Rest, upright(test.position), 0)
		for _, err := range []error{planErr, r.Reachable(upright(test.position), r.Device.Rest)} {
			var refusal *planner.Refusal
			if !errors.As(err, &refusal) || refusal.OutOfBox != test.outOfBox || !strings.Contains(refusal.Reason, test.reason) {
				t.Errorf("%v: %#v", test.position, err)
			}
		}
	}
}

func BenchmarkMoveToPose(b *testing.B) {
	r := newRig(b, config.BuiltinTOML)
	for b.Loop() {
		if _, err := r.MoveToPose(r.Device.Rest, upright(demoPoints[1]), 0); err != nil {
			b.Fatal(err)
		}
	}
}
