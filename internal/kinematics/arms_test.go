package kinematics_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

type arm struct {
	*kinematics.Chain
	path   string
	joints []hal.Joint
}

// loadArm orders the joints backwards, to show that the order is the caller's.
func loadArm(t testing.TB, path, tip string) arm {
	t.Helper()
	data, err := urdf.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	model, err := urdf.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	a := arm{path: path}
	for _, name := range slices.Backward(model.Actuated()) {
		a.joints = append(a.joints, hal.Joint{Name: name, Min: model.Joint(name).Lower, Max: model.Joint(name).Upper})
	}
	if a.Chain, err = kinematics.Load(data, tip, a.joints); err != nil {
		t.Fatal(err)
	}
	return a
}

func builtinArm(t testing.TB) arm { return loadArm(t, "../urdf/builtin.urdf", "tool") }
func everyJoint(t testing.TB) arm { return loadArm(t, "testdata/every_joint.urdf", "tool") }

func (a arm) random(random *rand.Rand) []float64 {
	positions := make([]float64, len(a.joints))
	for i, joint := range a.joints {
		low, high := max(joint.Min, -7), min(joint.Max, 7)
		positions[i] = low + random.Float64()*(high-low)
	}
	return positions
}

// forEachArm runs a test on our own files, on published ones, and on each FILE=TIP in
// the colon-separated list $AWP_EDGE_TEST_URDFS.
func forEachArm(t *testing.T, test func(*testing.T, arm)) {
	t.Run("builtin", func(t *testing.T) { test(t, builtinArm(t)) })
	t.Run("every_joint", func(t *testing.T) { test(t, everyJoint(t)) })
	for file, tip := range map[string]string{"ur_description/urdf/ur5_robot.urdf": "tool0", "panda_description/urdf/panda.urdf": "panda_hand_tcp"} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			paths, _ := filepath.Glob(filepath.Join(testenv.Root(), ".cache/venv/lib/*/site-packages/cmeel.prefix/share/example-robot-data/robots", file))
			if len(paths) == 0 {
				testenv.Skip(t, "example-robot-data is missing: scripts/test installs it")
			}
			test(t, loadArm(t, paths[0], tip))
		})
	}
	for _, extra := range filepath.SplitList(os.Getenv("AWP_EDGE_TEST_URDFS")) {
		path, tip, _ := strings.Cut(extra, "=")
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, loadArm(t, path, tip)) })
	}
}

func apart(a, b kinematics.Pose) (metres, radians float64) {
	return a.Position.Sub(b.Position).Norm(), a.Rotation.TurnTo(b.Rotation).Norm()
}

func askPinocchio(t *testing.T, a arm, samples [][]float64) (poses []map[string]kinematics.Pose) {
	named := make([]map[string]float64, len(samples))
	for i, positions := range samples {
		named[i] = map[string]float64{}
		for j, joint := range a.joints {
			named[i][joint.Name] = positions[j]
		}
	}
	question, _ := json.Marshal(named)
	command := exec.Command(testenv.Python(t, "python"), "testdata/pinocchio_poses.py", a.path)
	command.Stdin, command.Stderr = bytes.NewReader(question), t.Output()
	answer, err := command.Output()
	if err == nil {
		err = json.Unmarshal(answer, &poses)
	}
	if err != nil || len(poses) != len(samples) {
		t.Fatalf("Pinocchio gave %d poses: %v", len(poses), err)
	}
	return poses
}

func TestForwardKinematicsAgreeWithPinocchio(t *testing.T) {
	forEachArm(t, func(t *testing.T, a arm) {
		random, samples := rand.New(rand.NewPCG(1, 1)), make([][]float64, 100)
		for i := range samples {
			samples[i] = a.random(random)
		}
		ours, worst := make([]kinematics.Pose, len(a.Frames())), 0.0
		for i, theirs := range askPinocchio(t, a, samples) {
			compare := func(link string, pose kinematics.Pose) {
				want, present := theirs[link]
				metres, radians := apart(pose, want)
				if worst = max(worst, metres); !present || !(metres < 1e-6 && radians < 1e-6) {
					t.Fatalf("link %s at %v: %g m and %g rad from Pinocchio's", link, samples[i], metres, radians)
				}
			}
			a.LinkPoses(samples[i], ours)
			for link, frame := range a.Frames() {
				compare(frame.Name, ours[link])
			}
			position, orientation := a.ToolPose(samples[i])
			compare(a.Frames()[a.Tip()].Name, kinematics.Pose{Position: position, Rotation: kinematics.FromQuaternion(orientation)})
		}
		t.Logf("largest difference: %.1e m", worst)
	})
}

func TestInverseKinematicsSolveReachablePoses(t *testing.T) {
	forEachArm(t, func(t *testing.T, a arm) {
		random, solved := rand.New(rand.NewPCG(2, 2)), 0
		for range 1000 {
			target := a.Tool(a.random(random))
			positions, err := a.Solve(target, a.random(random))
			if err != nil {
				continue
			}
			for i, joint := range a.joints {
				if !(positions[i] >= joint.Min && positions[i] <= joint.Max) {
					t.Fatalf("joint %s is at %g", joint.Name, positions[i])
				}
			}
			if metres, radians := apart(a.Tool(positions), target); metres <= 1e-5 && radians <= 1e-4 {
				solved++
			}
		}
		if t.Logf("solved %d of 1000", solved); solved < 990 {
			t.Fail()
		}
	})
}

func TestJacobianIsTheDerivativeOfThePose(t *testing.T) {
	forEachArm(t, func(t *testing.T, a arm) {
		const nudge = 1e-7
		positions := a.random(rand.New(rand.NewPCG(3, 3)))
		linear, angular := make([][3]float64, len(positions)), make([][3]float64, len(positions))
		a.Jacobian(make([]float64, len(positions)), linear, angular) // leaves values that must not count
		pose := a.Jacobian(positions, linear, angular)
		for j := range positions {
			moved := slices.Clone(positions)
			moved[j] += nudge
			after := a.Tool(moved)
			shift, turn := after.Position.Sub(pose.Position).Scale(1/nudge), pose.Rotation.TurnTo(after.Rotation).Scale(1/nudge)
			if !(math.Max(shift.Sub(linear[j]).Norm(), turn.Sub(angular[j]).Norm()) < 1e-5) {
				t.Errorf("joint %d: got %v and %v, want %v and %v", j, linear[j], angular[j], shift, turn)
			}
		}
	})
}
