package contact

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/internal/coal"
	"github.com/awp-edge/awp-edge/test/internal/panda"
)

// The collision guard is on throughout.
func TestAPandaKeepsACubeThroughEveryStopAndPutsItDown(t *testing.T) {
	t.Parallel()
	const squeezeM, restingM, liftedM = 0.01, 0.02, 0.12
	simulator, robot := panda.Start(t), coal.Panda(t)
	// The fingers are among the arm's joints, so each stop is theirs too.
	// A simulator that waits for a CPU seems to lag and then to leap, which the arm's default limits would stop.
	r := start(t, simulator.Config(`rest = [0, 0, 0, -2.2, 0, 2.2, 0.785, 0.04]
[arm.limits]
max_following_error_m = 0.01
max_following_error_rad = 3
tolerance_rad = 1
max_tool_speed_mps = 10`+fmt.Sprintf("\n[arm.collision]\nshapes = %q\n%s\n", robot.Shapes, robot.Checks)+
		`allow = [["panda_leftfinger", "table"], ["panda_rightfinger", "table"]]
`)+coal.Table, panda.RateHz)
	await := func(what string, holds func(panda.Sample) bool) (last panda.Sample) {
		t.Helper()
		r.until(what, func() bool {
			samples := simulator.Take()
			if len(samples) > 0 {
				last = samples[len(samples)-1]
			}
			return len(samples) > 0 && holds(last)
		})
		return last
	}
	reach := func(x, y, z float64) panda.Sample {
		t.Helper()
		p := [3]float64{x, y, z}
		r.do("move_to_pose", params{"pose": params{"frame": "base", "p_m": p, "q": []float64{1, 0, 0, 0}}, "max_velocity_mps": 0.25})
		return await("MuJoCo's tool to arrive", func(s panda.Sample) bool { return distance(s.Tool, p) < 0.002 })
	}
	pose := func(turn, finger float64) []float64 {
		r.pass(0)
		q := slices.Clone(r.state.Applied)
		q[0], q[7] = q[0]+turn, finger
		return q
	}

	cube := await("the simulator", func(panda.Sample) bool { return true }).Cube
	reach(cube[0], cube[1], liftedM)
	reach(cube[0], cube[1], restingM)
	r.move(pose(0, 0)...)
	near(t, "the height of the lifted cube", reach(cube[0], cube[1], liftedM).Cube[2], liftedM, 0.005)

	for _, s := range []stop{cancel, watchdog, eStop} {
		from := r.state.Applied[0]
		r.interrupt(s, pose(0.1, 0), pose(1, 0), func() bool { return r.state.Applied[0] > from+0.05 })
		r.resume()
		samples := simulator.Take()
		least, most, slip := math.Inf(1), 0.0, 0.0
		for _, sample := range samples {
			least, most = min(least, sample.OnCubeN/2), max(most, sample.OnCubeN/2)
			slip = max(slip, distance(sample.Cube, sample.Tool))
		}
		t.Logf("through the %s, %d samples: %.1f to %.1f N a finger, and the cube within %.1f mm of the tool", s.name, len(samples), least, most, 1e3*slip)
		const gripN = squeezeM * panda.FingerNPerM
		near(t, "the lightest grip", least, gripN, 0.3*gripN)
		near(t, "the hardest grip", most, gripN, 0.3*gripN)
		near(t, "the cube's distance from the tool", slip, 0, 0.005)
	}

	place := [3]float64{0.45, 0.15, restingM}
	reach(place[0], place[1], liftedM)
	reach(place[0], place[1], restingM)
	r.move(pose(0, 0.04)...)
	last := reach(place[0], place[1], liftedM)
	near(t, "the cube's distance from its place", distance(last.Cube, place), 0, 0.005)
	near(t, "the force on the cube", last.OnCubeN, 0, 0)
}

func distance(a, b [3]float64) float64 {
	return math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2])
}
