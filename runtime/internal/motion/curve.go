package motion

import "math"

// curve joins timed points with straight lines, or with a cubic that stays between them.
type curve struct {
	// Row 0 is kept free for the pose from which points that lie wholly ahead are approached.
	Times     []float64
	Positions []float64
	// The rows in use are First to Last.
	First, Last int
	Linear      bool
	// Entry is the velocity at row 0.
	Entry vector
}

// approached reports whether row 0 is needed. A moving group joins points that start soon as if they had already begun.
func (t *curve) approached(clock float64, moving bool, fade float64) bool {
	wait := t.Times[1] - clock
	return wait >= MinStepSeconds && (!moving || wait > fade/2 || t.Last == 1)
}

// lasts reports whether enough is left of the segment after a row to make a step of it.
func (t *curve) lasts(row int, clock float64) bool { return t.Times[row+1]-clock >= MinStepSeconds }

// at is a joint's motion s seconds after a row, per second. Before the first row it goes straight.
func (t *curve) at(row, joint, n int, s float64) axis {
	position, velocity := t.Positions[row*n+joint], t.slope(row, joint, n)
	if t.Linear || s < 0 {
		return axis{position + velocity*s, velocity, 0}
	}
	span, from, to := t.Times[row+1]-t.Times[row], t.tangent(row, joint, n), t.tangent(row+1, joint, n)
	square, cube := (3*velocity-2*from-to)/span, (from+to-2*velocity)/(span*span)
	return axis{position + s*(from+s*(square+s*cube)), from + s*(2*square+3*s*cube), 2*square + 6*s*cube}
}

func (t *curve) slope(row, joint, n int) float64 {
	return (t.Positions[(row+1)*n+joint] - t.Positions[row*n+joint]) / (t.Times[row+1] - t.Times[row])
}

// tangent is the cubic's velocity at a row, bounded so that the curve stays between its points.
func (t *curve) tangent(row, joint, n int) float64 {
	switch row {
	case 0:
		bound := 3 * t.slope(row, joint, n)
		return clamp(t.Entry[joint], min(0, bound), max(0, bound))
	case t.Last:
		return 0
	case t.First:
		return t.slope(row, joint, n)
	}
	before, after := t.slope(row-1, joint, n), t.slope(row, joint, n)
	if before*after <= 0 {
		return 0
	}
	weight := (t.Times[row+1] - t.Times[row]) / (t.Times[row+1] - t.Times[row-1])
	bound := 3 * min(math.Abs(before), math.Abs(after))
	return clamp(weight*before+(1-weight)*after, -bound, bound)
}
