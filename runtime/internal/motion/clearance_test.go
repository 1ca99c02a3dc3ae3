package motion

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

const margin = 0.01

func boxAt(centre, half kinematics.Vec3) collision.Body {
	shape := collision.Shape{Form: collision.Box, Pose: kinematics.Pose{Position: centre, Rotation: kinematics.Identity}, Half: half}
	return collision.Body{Name: "box", Obstacle: true, Shapes: []collision.Shape{shape}}
}

// among gives each link of the built-in arm a row of capsules, and sets it among obstacles. It also returns a scene to judge by.
func among(t testing.TB, config Config, obstacles ...collision.Body) (Config, *collision.Scene) {
	config.roomy()
	chain, spec := config.arm().Tool.(*kinematics.Chain), &collision.Spec{Margin: margin}
	for frame, link := range chain.Frames() {
		if way := chain.LocalPose(frame, home()).Position; frame > 0 && way.Norm() > 0.03 {
			body := collision.Body{Name: chain.Frames()[link.Parent].Name, Frame: link.Parent}
			for part := range 5 {
				pose := kinematics.Pose{Position: way.Scale(0.1 + 0.2*float64(part)), Rotation: kinematics.Identity}
				body.Shapes = append(body.Shapes, collision.Shape{Pose: pose, Half: kinematics.Vec3{2: way.Norm() / 10}, Radius: 0.03})
			}
			spec.Bodies = append(spec.Bodies, body)
		}
	}
	spec.Bodies = append(spec.Bodies, obstacles...)
	spec.ChoosePairs(chain, func(joint int) bool { return joint == 7 }, func(_, _ *collision.Body) bool { return false })
	config.Scene = collision.NewScene(spec, chain)
	return config, collision.NewScene(spec, chain)
}

func clutter(random *rand.Rand, count int) (all []collision.Body) {
	for i := range count {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + 0.5) / float64(count))
		body := boxAt(kinematics.Vec3{0.5 * cos, 0.5 * sin, 0.9 * random.Float64()}, kinematics.Vec3{0.04, 0.04, 0.1})
		body.Shapes[0].Form, body.Shapes[0].Radius = collision.Form(i%3), 0.04
		all = append(all, body)
	}
	all[0].Shapes[0] = collision.Shape{Form: collision.Plane, Pose: kinematics.Pose{Rotation: kinematics.Identity}}
	return all
}

func nearest(scene *collision.Scene, positions []float64) float64 {
	scene.Place(positions)
	least := math.Inf(1)
	for pair := range scene.Pairs {
		least = min(least, scene.Distance(pair, 0.1, nil))
	}
	return least
}

func TestNoInputMakesContact(t *testing.T) {
	near := 0
	for seed := range *seeds / 7 {
		random := rand.New(rand.NewPCG(seed, 19))
		config, judge := among(t, allEnvelopes(t, []int{1000, 250, 50}[seed%3]), clutter(random, 8)...)
		config.arm().MaxToolSpeed = 3
		a := abuser{newRig(t, config, home()), random}
		for acts := 0; acts < 20 || len(a.sent) < 10_000; acts++ {
			a.act()
		}
		for tick, positions := range a.sent {
			metres := nearest(judge, positions)
			if metres < vetoShare*margin-1e-4 {
				t.Fatalf("seed %d, tick %d: %v m apart", seed, tick, metres)
			}
			if metres < 1.5*margin {
				near++
			}
		}
	}
	if t.Logf("%d ticks near contact", near); near < 1000 {
		t.Error("too few")
	}
}

// wallRig has a wall at y = 0.2, across the tool's way.
func wallRig(t *testing.T, rateHz int, y float64) (*rig, *collision.Scene) {
	config, judge := among(t, allEnvelopes(t, rateHz), boxAt(kinematics.Vec3{0, y + 1, 0}, kinematics.Vec3{2, 1, 2}))
	return newRig(t, config, home()), judge
}

func TestAnArmSlidesAlongAWallAndComesAway(t *testing.T) {
	for _, rate := range []int{1000, 50} {
		r, judge := wallRig(t, rate, 0.2)
		start := r.pose()
		r.streamOf(Pose, true)
		r.feed(3, 30, steady(valuesOf(twist{0, 0.3}.from(start))...), nil)
		if metres, near := nearest(judge, r.at(0)), r.State(armGroup).Near; math.Abs(metres-margin) > 0.002 || near.Pair == 0 || math.Abs(near.Metres-metres) > 0.002 {
			t.Errorf("%d Hz: it stands %v m from the wall, and says %+v", rate, metres, near)
		}
		before := r.pose().Position
		r.feed(1.5, 30, steady(valuesOf(twist{0, 0.3, 0.15}.from(start))...), nil)
		if slid := r.pose().Position[2] - before[2]; slid < 0.1 {
			t.Errorf("%d Hz: it slid %v m", rate, slid)
		}
		r.order(Order{Kind: Move, Positions: shifted()})
		r.ends(Completed)
		r.order(Order{Kind: Move, Positions: shifted(1.5)})
		if report := r.ends(OutOfEnvelope); report.Envelope != Clearance {
			t.Errorf("%d Hz: %v", rate, report.Violation())
		}
	}
}

func TestAnArmThatStartsInsideCanOnlyLeave(t *testing.T) {
	for _, depth := range []float64{0.005, 0.06} {
		config := allEnvelopes(t, 1000)
		tool, _ := config.arm().Tool.ToolPose(shifted(1))
		config, judge := among(t, config, boxAt(kinematics.Vec3{0, tool[1] + 0.03 - depth + 1, 0}, kinematics.Vec3{2, 1, 2}))
		r := newRig(t, config, append(shifted(1), 0.02))
		start := nearest(judge, r.at(0))
		r.streamOf(Position, false)
		r.feed(1, 100, steady(shifted(1.5)...), nil)
		if deepest := nearest(judge, r.at(0)); start > 0 || deepest < start-insideSlack {
			t.Errorf("from %v m to %v m", start, deepest)
		}
		r.order(Order{Kind: Move, Positions: shifted()})
		if r.ends(Completed); len(r.sent) > 4000 {
			t.Errorf("it took %d ticks to leave", len(r.sent)-1000)
		}
	}
}

func TestAnArmLeavesFromAnyDistance(t *testing.T) {
	for _, metres := range []float64{0.0026, 0.00251, 0.0024, 0.001} {
		config, judge := among(t, allEnvelopes(t, 1000), boxAt(kinematics.Vec3{0, 1.2, 0}, kinematics.Vec3{2, 1, 2}))
		pose := home()
		for gap := 1.0; gap > 1e-7; gap = nearest(judge, pose) - metres {
			pose[0] += min(gap, 0.01)
		}
		r := newRig(t, config, pose)
		r.order(Order{Kind: Move, Positions: shifted()})
		r.ends(Completed)
	}
}

func TestFarFromObstaclesTheGuardChangesNothing(t *testing.T) {
	var sent [2][][]float64
	for i, config := range []Config{allEnvelopes(t, 1000), allEnvelopes(t, 1000)} {
		if config.roomy(); i == 1 {
			config, _ = among(t, config, boxAt(kinematics.Vec3{0, 1.5, 0}, kinematics.Vec3{2, 1, 2}))
		}
		r := newRig(t, config, home())
		r.streamOf(Position, true)
		r.feed(4, 30, sweep, nil)
		sent[i] = r.sent
	}
	if !slices.EqualFunc(sent[0], sent[1], slices.Equal) {
		t.Error("the commands differ")
	}
}

func TestAPathThatStartsClearMayNotTouch(t *testing.T) {
	_, judge := wallRig(t, 1000, 0.2)
	at := func(metres float64) []float64 {
		pose := home()
		for nearest(judge, pose) > metres {
			pose[0] += 1e-4
		}
		return pose
	}
	if _, clear := judge.Path([][]float64{at(0.001), at(-0.0005)}); clear {
		t.Error("it may")
	}
}

func TestAPathIsObstructedOnlyIfItComesTooNear(t *testing.T) {
	_, judge := wallRig(t, 1000, 0.2)
	through := func(turns ...float64) (rows [][]float64) {
		for _, turn := range turns {
			rows = append(rows, append(shifted(turn), 0.02))
		}
		return rows
	}
	for want, paths := range map[bool][][][]float64{true: {through(0, 0.4, -2), through(1.2, 0)}, false: {through(0, 2.9), through(0, 0.1, 1.2), through(1, 1.5)}} {
		for _, rows := range paths {
			if _, clear := judge.Path(rows); clear != want {
				t.Errorf("%v: clear is %v", rows, clear)
			}
		}
	}
}
