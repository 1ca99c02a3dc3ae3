package release

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// swings runs a policy, which must turn the first joint and end well.
func swings(t *testing.T, says, program string, args ...string) {
	instance := rig.Start(t, rig.Options{Config: frozenText(t, "robot.toml") + rig.Tolerant})
	arm := instance.Panel("arm_01")
	policy := rig.Spawn(t, instance.Command(program, args...))
	turned := func(w sim.Write) bool { return math.Abs(w.Position[0]) > 0.1 }
	swung := rig.AwaitWrite(t, arm, 0, "the swing", func(w sim.Write) bool { return turned(w) || policy.Exited() })
	if err := policy.Wait(); err != nil || !turned(swung) || !policy.Output.Has(says) {
		t.Errorf("the policy ended with %v after the arm reached %v, and should have said %q", err, swung.Position, says)
	}
}

func TestPythonPoliciesRun(t *testing.T) {
	for file, says := range map[string]string{"policy.py": "over shm", "chunked_policy.py": "shoulder_yaw at"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			swings(t, says, python(t), frozen(t, "source/examples/"+file))
		})
	}
}

func TestGoPolicyRuns(t *testing.T) {
	t.Parallel()
	wave := filepath.Join(t.TempDir(), "wave")
	output(t, "go", "build", "-o", wave, frozen(t, "source/examples/go/wave/main.go"))
	swings(t, "over shm", wave)
}

// The release's library tests the layout of a link, and today's tests the C interface.
func TestControllerAndCameraRun(t *testing.T) {
	released := frozen(t, "source/client/c")
	for name, c := range map[string][2]string{
		"as released": {released}, "as the clock": {released, "\nclock = 'controller'"}, "built again": {filepath.Join(testenv.Root(), "client/c")},
	} {
		library, options := c[0], c[1]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			armLink, cameraLink := linkName(t, "arm"), linkName(t, "camera")
			rig.Spawn(t, exec.Command(compile(t, "controller", library), armLink, "60000"))
			rig.Spawn(t, exec.Command(compile(t, "camera", library), cameraLink))
			config := strings.NewReplacer("/awp-edge.arm_01", armLink, "/awp-edge.camera", cameraLink, "timeout_ms = 50", "timeout_ms = 60000"+options,
				"[arm.gripper]", "[arm.limits]\nmax_velocity_radps = 0.2\n[arm.gripper]", // so that a starved controller keeps up
			).Replace(frozenText(t, "source/examples/controller/robot.toml"))
			instance := rig.Start(t, rig.Options{Config: config + rig.Tolerant})
			rig.Eventually(t, "the e-stop's release", func() bool { return instance.Command(rig.Binary(t), "estop", "--release").Run() == nil })

			ctx, session := rig.Context(t), instance.Connect(client.Options{})
			var picture client.Frame
			rig.Check(t, rig.Must(session.Camera(ctx, "camera"))(t).Read(ctx, &picture))
			if pixels := picture.Payload; len(pixels) != 3*640*480 || pixels[0] == 0 || slices.Min(pixels) != slices.Max(pixels) {
				t.Errorf("the picture has %d bytes, from %d to %d; want one grey", len(pixels), slices.Min(pixels), slices.Max(pixels))
			}

			target := []float64{0.01, -0.42, 0.03, 1.84, -0.05, 1.68, 0.07} // each joint by its own amount
			move := rig.Must(session.Submit(ctx, client.Request{Type: "move_joints", Params: map[string]any{"q_rad": target}}))(t)
			rig.Check(t, move.Wait(ctx))
			arm, near := rig.Must(session.Arm(ctx, ""))(t), func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
			for state := new(client.JointState); !slices.EqualFunc(state.Position, target, near); {
				if err := arm.Read(ctx, state); err != nil {
					t.Fatalf("the controller reports %v, not %v: %v", state.Position, target, err)
				}
			}
		})
	}
}

func compile(t *testing.T, example, library string) string {
	program := filepath.Join(t.TempDir(), example)
	args := []string{"-I", library, "-o", program, frozen(t, "source/examples/controller/"+example+".c")}
	output(t, testenv.Tool(t, "cc"), slices.Concat(args, rig.Must(filepath.Glob(library+"/awp_*.c"))(t), []string{"-lm"})...)
	return program
}

func linkName(t *testing.T, device string) string {
	name := fmt.Sprintf("/awp-edge-test.%d.%s.%s", os.Getpid(), filepath.Base(t.Name()), device)
	t.Cleanup(func() { _, _ = shm.Unlink(name), shm.Unlink(name+".pool") })
	return name
}
