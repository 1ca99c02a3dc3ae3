package kinematics_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

func TestServoLoopMethodsAllocateNothing(t *testing.T) {
	a, positions, columns := builtinArm(t), make([]float64, 8), make([][3]float64, 8)
	if allocations := testing.AllocsPerRun(10, func() {
		a.ToolPose(positions)
		a.ToolJacobian(positions, columns)
	}); allocations != 0 {
		t.Errorf("%g allocations", allocations)
	}
}

func TestQuaternionsSurviveHalfTurns(t *testing.T) {
	for _, want := range [][4]float64{{0, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0.6, 0, 0.8, 0}, {-0.8, 0, 0, 0.6}} {
		if got := kinematics.FromQuaternion(want).Quaternion(); floats.Distance(got[:], want[:], 2) > 1e-12 {
			t.Errorf("%v came back as %v", want, got)
		}
	}
}

func TestSolveStaysNearItsSeed(t *testing.T) {
	a := builtinArm(t)
	seed := slices.Clone(urdf.BuiltinRest)
	slices.Reverse(seed)
	target := a.Tool(seed)
	target.Position[1] += 0.01
	positions, err := a.Solve(target, seed)
	if err != nil || floats.Distance(positions, seed, 2) > 0.1 || positions[0] != seed[0] {
		t.Errorf("from %v to %v: %v", seed, positions, err)
	}
}

func TestContinuousJointIsNotWoundBack(t *testing.T) {
	a, seed := everyJoint(t), []float64{0.5, 0.3, 100, 0.1}
	positions, err := a.Solve(a.Tool([]float64{0.5, 0.3, 0, 0.1}), seed)
	if err != nil || math.Abs(positions[2]-32*math.Pi) > 1e-4 {
		t.Errorf("got %v: %v", positions, err)
	}
}

func TestUnderactuatedArmMeetsThePositionInAnyOrientation(t *testing.T) {
	a, random := loadArm(t, "../urdf/builtin.urdf", "forearm"), rand.New(rand.NewPCG(4, 4))
	for range 20 {
		target := kinematics.Pose{Position: a.Tool(a.random(random)).Position, Rotation: kinematics.Identity}
		positions, err := a.Solve(target, a.random(random))
		if err != nil {
			t.Fatal(err)
		}
		if metres, _ := apart(a.Tool(positions), target); metres > kinematics.PositionTolerance {
			t.Fatalf("%g m away", metres)
		}
	}
}

func TestPositionInsideTheArmIsRefused(t *testing.T) {
	a := loadArm(t, "../urdf/builtin.urdf", "wrist")
	_, err := a.Solve(kinematics.Pose{Position: kinematics.Vec3{0, 0, 0.16}, Rotation: kinematics.Identity}, make([]float64, 8))
	// With the elbow at its limit of 2.7 rad, the wrist is 0.8 m × cos(1.35) from the shoulder.
	if err == nil || !strings.Contains(err.Error(), "no nearer to the position than 175.2") {
		t.Error(err)
	}
}

func TestChainRefusesWrongNames(t *testing.T) {
	for want, config := range map[string]hal.ArmConfig{
		`no link "nose"`:                    {Tip: "nose"},
		`no actuated joint "finger_mirror"`: {Tip: "tool", Joints: []hal.Joint{{Name: "finger_mirror"}}},
		`"elbow" is listed twice`:           {Tip: "tool", Joints: []hal.Joint{{Name: "elbow"}, {Name: "elbow"}}},
	} {
		config.URDF = urdf.Builtin
		if _, err := kinematics.Load(config.URDF, config.Tip, config.Joints); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkToolJacobian(b *testing.B) {
	a, columns := builtinArm(b), make([][3]float64, 8)
	positions := a.random(rand.New(rand.NewPCG(5, 5)))
	for b.Loop() {
		a.ToolJacobian(positions, columns)
	}
}

func BenchmarkSolve(b *testing.B) {
	a, random := builtinArm(b), rand.New(rand.NewPCG(6, 6))
	for b.Loop() {
		_, _ = a.Solve(a.Tool(a.random(random)), a.random(random))
	}
}

func BenchmarkSolveOutOfReach(b *testing.B) {
	a, seed := builtinArm(b), make([]float64, 8)
	for b.Loop() {
		_, _ = a.Solve(kinematics.Pose{Position: kinematics.Vec3{0, 0, 1.1}, Rotation: kinematics.Identity}, seed)
	}
}
