package collision

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

func randomShape(random *rand.Rand, form Form) solid {
	some := func(size float64) kinematics.Vec3 {
		return kinematics.Vec3{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}.Scale(size)
	}
	s := Shape{Form: form, Pose: kinematics.Pose{Position: some(0.2), Rotation: kinematics.FromVector(some(2))}, Radius: 0.1 * random.Float64()}
	if random.IntN(4) == 0 { // parallel faces are the hard case
		s.Pose.Rotation = kinematics.Identity
	}
	for i := range s.Half {
		s.Half[i] = 0.2 * random.Float64()
	}
	return solidOf(&s)
}

// slowDistance minimises the distance from b over a, by Frank and Wolfe's method with an exact search.
func slowDistance(a, b *solid) float64 {
	point := a.origin
	for range 3000 {
		var slope vec
		for _, axis := range []vec{{x: 1}, {y: 1}, {z: 1}} {
			slope = slope.plus(b.from(point.plus(-1e-7, axis))-b.from(point.plus(1e-7, axis)), axis)
		}
		way, low, high := a.support(slope).sub(point), 0.0, 1.0
		for range 30 {
			if third := (high - low) / 3; b.from(point.add(way.times(low+third))) < b.from(point.add(way.times(high-third))) {
				high -= third
			} else {
				low += third
			}
		}
		if point = point.add(way.times(low)); low == 0 {
			break
		}
	}
	return b.from(point) - a.skin
}

func TestDistancesAreTightAndNeverTooLarge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 19))
	for i := range 480 {
		a, b := randomShape(random, Form(i%3)), randomShape(random, Form(i/3%4))
		got, slow := between(&a, &b), slowDistance(&a, &b)
		if apart := slow > 1e-3; got.Metres > slow+1e-9 && (apart || got.Metres > 1e-9) || apart && got.Metres < slow-1e-3 {
			t.Errorf("case %d: %v, and by descent %v", i, got.Metres, slow)
		}
		a.origin = a.origin.add(got.normal.times(0.01))
		if moved := between(&a, &b).Metres - got.Metres; math.Abs(moved-0.01) > 2e-3 && (got.Metres > 0 || moved < 0.008) {
			t.Errorf("case %d: 10 mm along the normal gain %v from %v", i, moved, got.Metres)
		}
	}
}
