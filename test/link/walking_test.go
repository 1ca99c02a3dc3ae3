package link

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// stride is a row of the trace of examples/g1/simulate.py.
type stride struct {
	tickNS                             int64
	timeS, x, y, z, stiffness, damping float64
}

// readStrides adds the rows that have come since the last call.
func readStrides(t *testing.T, file string, all *[]stride) {
	lines := strings.Split(readFile(t, file), "\n")
	for _, line := range lines[len(*all) : len(lines)-1] {
		var s stride
		rig.Must(fmt.Sscanf(line, "%d,%g,%g,%g,%g,%g,%g", &s.tickNS, &s.timeS, &s.x, &s.y, &s.z, &s.stiffness, &s.damping))(t)
		*all = append(*all, s)
	}
}

// The G1's example runs with a quadruped and a gait of our own.
func TestLegsWalkUntilTheirPolicyIsLostAndThenGoToDamping(t *testing.T) {
	const walkS, watchdogMS, ticksPerMS = 4, 2000, 0.5
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			python, folder, legs, imu := testenv.Python(t, "python"), t.TempDir(), newName(t), newName(t)
			scene, trace := filepath.Join(folder, "scene.xml"), filepath.Join(folder, "trace.csv")
			describe, trot := inCheckout("test/link/testdata/quadruped/describe.py"), inCheckout("test/link/testdata/quadruped/trot.py")
			simulate := inCheckout("examples/g1/simulate.py")
			for _, script := range []string{describe, trot, simulate, inCheckout("examples/g1/walk.py")} {
				readFile(t, script) // for go test's cache
			}
			rig.Check(t, rig.Spawn(t, exec.Command(python, describe, folder)).Wait())
			simulator := rig.Spawn(t, exec.Command(python, simulate, scene, "--link", legs, "--imu", imu, "--timeout", "60", "--trace", trace))
			config := example(t, "g1", "/awp-edge.legs", legs, "/awp-edge.imu", imu, "g1_12dof.urdf", filepath.Join(folder, "legs.urdf"),
				"_ms = 250", "_ms = 60000", "hold_damping_nms_per_rad = 2", "hold_damping_nms_per_rad = 0.25")
			instance := rig.Start(t, rig.Options{Config: strings.Replace(config, "command_watchdog_ms = 5000", fmt.Sprint("command_watchdog_ms = ", watchdogMS), 1)})
			policy := func(args ...string) *rig.Process {
				cmd := instance.Command(python, append([]string{trot}, args...)...)
				cmd.Env = append(cmd.Env, "PYTHONPATH="+filepath.Dir(simulate))
				return rig.Spawn(t, cmd)
			}
			var directM float64
			direct := policy(fmt.Sprint(walkS), scene)
			rig.Check(t, direct.Wait())
			rig.Must(fmt.Sscan(direct.Output.String(), &directM))(t)
			awaitOutput(t, simulator, "estop --release")
			release(t, instance)

			walker := policy("60")
			var lostNS int64
			var all []stride
			await := func(what string, holds func(stride) bool) (found stride) {
				rig.Eventually(t, what, func() bool {
					if lostNS == 0 && walker.Exited() {
						t.Fatal("the policy has ended")
					}
					readStrides(t, trace, &all)
					i := slices.IndexFunc(all, holds)
					if i >= 0 {
						found = all[i]
					}
					return i >= 0
				})
				return found
			}
			end := await("the walk", func(s stride) bool { return s.timeS >= walkS })
			walker.Signal(signal)
			lostNS = rt.Now()
			defer func() { _ = syscall.Kill(walker.PID, syscall.SIGKILL) }()
			// A loaded machine makes the gait stumble, so the distance is only held to a half.
			if walked := math.Hypot(end.x, end.y); walked < directM/2 || walked > 1.5*directM || end.y < 0.03*end.x || end.z < 0.2 || end.stiffness == 0 {
				t.Errorf("it walked to %+v, against %.2f m directly and to the left", end, directM)
			}

			sunk, stiffTicks := await("the robot to sink", func(s stride) bool { return s.tickNS > lostNS && s.z < 0.2 }), map[int64]bool{}
			for _, s := range all {
				if s.tickNS > lostNS && s.stiffness > 0 {
					stiffTicks[s.tickNS] = true
				}
			}
			if len(stiffTicks) > watchdogMS*ticksPerMS+10 || sunk.stiffness != 0 || sunk.damping != 0.25 {
				t.Errorf("after %d stiff ticks it sank with %+v", len(stiffTicks), sunk)
			}
			t.Logf("%.3f m against %.3f m directly; damping after %d ticks", math.Hypot(end.x, end.y), directM, len(stiffTicks))
		})
	}
}
