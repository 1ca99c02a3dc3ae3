package link

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/panda"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestAPandaFollowsPosesAroundACircleAndPressesOnATable(t *testing.T) {
	t.Parallel()
	const radiusM, pressN, steadySamples = 0.05, 5, 2 * panda.RateHz
	centre, script, simulator := [3]float64{0.5, 0, 0.2}, inCheckout("test/link/testdata/poses.py"), panda.Start(t)
	readFile(t, script) // for go test's cache
	// A simulator that waits for a CPU seems to lag and then to leap, which the arm's default limits would stop.
	instance := rig.Start(t, rig.Options{Config: simulator.Config(`gripper.joints = ["panda_finger_joint1"]
limits = { max_following_error_rad = 3, tolerance_rad = 1, max_tool_speed_mps = 10 }`) + simulator.Wrist() + rig.Tolerant + "require_basis = false\n"})
	release(t, instance)
	cmd := instance.Command(testenv.Python(t, "python"), script)
	input := rig.Must(cmd.StdinPipe())(t)
	policy := rig.Spawn(t, cmd)
	// reach gives the samples since the last stage, and lets the policy go on.
	reach := func(stage string, settle int) []panda.Sample {
		awaitOutput(t, policy, stage)
		samples := simulator.Take()
		enough := len(samples) + settle
		rig.Eventually(t, "the arm to settle", func() bool { samples = append(samples, simulator.Take()...); return len(samples) >= enough })
		fmt.Fprintln(input)
		return samples
	}

	reach("at the circle", panda.RateHz/4)
	lap := reach("around", panda.RateHz/4)
	var widest, turned float64
	angle := func(s panda.Sample) float64 { return math.Atan2(s.Tool[1]-centre[1], s.Tool[0]-centre[0]) }
	for i, s := range lap {
		widest = max(widest, math.Hypot(math.Hypot(s.Tool[0]-centre[0], s.Tool[1]-centre[1])-radiusM, s.Tool[2]-centre[2]))
		turned += math.Remainder(angle(s)-angle(lap[max(i-1, 0)]), 2*math.Pi)
	}
	if widest > 0.003 || math.Abs(turned-2*math.Pi) > 0.06 {
		t.Errorf("MuJoCo's tool went %.3f rad around, up to %.2f mm off the circle", turned, 1e3*widest)
	}

	reach("above the table", panda.RateHz/2)
	var forces []float64
	rig.Eventually(t, "2 s after the force has built up", func() bool {
		for _, s := range simulator.Take() {
			if len(forces) > 0 || s.OnTableN > 0.98*pressN {
				forces = append(forces, s.OnTableN)
			}
		}
		return len(forces) > steadySamples+panda.RateHz/2
	})
	fmt.Fprintln(input)
	rig.Check(t, policy.Wait())
	var read float64
	_, report, _ := strings.Cut(policy.Output.String(), "the sensor reads")
	rig.Must(fmt.Sscan(report, &read))(t)
	steady := forces[len(forces)-steadySamples:]
	least, most := slices.Min(steady), slices.Max(steady)
	if least < 0.95*pressN || most > 1.05*pressN || math.Abs(read-pressN) > 0.05*pressN || slices.Max(forces) > 2*pressN {
		t.Error("the press is not steady")
	}
	t.Logf("%.2f mm off the circle; on the table %.3f to %.3f N after a peak of %.2f N, read as %.3f N", 1e3*widest, least, most, slices.Max(forces), read)
}
