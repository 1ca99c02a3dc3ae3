package kinematics

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// How near a solution comes to its target.
const (
	PositionTolerance = 1e-5 // metres
	AngleTolerance    = 1e-4 // radians
)

const (
	// The weights of orientation: as one goal of two, and as a wish once the position is met.
	poseWeight, wishWeight = 0.2, 0.003
	// maxStarts bounds Solve's work, and enoughSolutions its search for a near one.
	maxStarts, enoughSolutions = 150, 4
)

// Underactuated reports whether too few joints move the tool to set its orientation freely.
func (c *Chain) Underactuated() bool { return len(c.moving) < 6 }

// Track makes the least change to positions that brings the tool to target, as along
// a path, and reports whether it arrived.
func (c *Chain) Track(target Pose, positions []float64) bool {
	d := c.newDescent(target, len(positions))
	d.run(positions, poseWeight)
	metres, radians := d.miss(positions)
	return metres <= PositionTolerance && radians <= AngleTolerance
}

// TrackPosition is Track for any orientation.
func (c *Chain) TrackPosition(target Vec3, positions []float64) bool {
	d := c.newDescent(Pose{target, Identity}, len(positions))
	d.run(positions, 0)
	metres, _ := d.miss(positions)
	return metres <= PositionTolerance
}

// Solve finds joint positions within the limits, and near seed, that put the tool at
// target. An Underactuated arm meets the position and takes the nearest orientation
// that it can. The result depends on the arguments alone, and the work is bounded.
// The error says why the pose is out of reach.
func (c *Chain) Solve(target Pose, seed []float64) ([]float64, error) {
	d := c.newDescent(target, len(seed))
	if metres, radians := d.miss(seed); math.IsNaN(metres + radians) {
		return nil, errors.New("the pose or the joint positions are not finite")
	}
	if distance, reach := c.reach(target.Position); distance > reach+PositionTolerance {
		return nil, fmt.Errorf("the position is %.4g m from the arm's first joint, beyond its reach of %.3f m", distance, reach)
	}
	if solution := d.search(seed); solution != nil {
		return solution, nil
	}
	closest, metres, radians := d.searchPositionFirst(seed)
	switch {
	case metres > PositionTolerance:
		return nil, fmt.Errorf("within its joint limits, the arm gets no nearer to the position than %.2f mm", metres*1000)
	case radians > AngleTolerance && !c.Underactuated():
		return nil, fmt.Errorf("the arm reaches the position, but its orientation there stays %.2f° from the one asked for", radians*180/math.Pi)
	}
	return closest, nil
}

// reach compares a point's distance from the first joint with the most that the tool's can be.
func (c *Chain) reach(point Vec3) (distance, reach float64) {
	reach = c.tool.Position.Norm()
	for i, s := range c.steps {
		if i == 0 {
			point = point.Sub(s.origin.Position)
		} else {
			reach += s.origin.Position.Norm()
		}
		if joint := c.joints[s.index]; s.prismatic {
			reach += max(math.Abs(s.scale*joint.Min+s.offset), math.Abs(s.scale*joint.Max+s.offset))
		}
	}
	return point.Norm(), reach
}

// starts yields seed and then a fixed series of poses spread over the joints' ranges.
func (c *Chain) starts(seed []float64, count int) iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		for n, start := 0, slices.Clone(seed); n < count && yield(n, start); n++ {
			start = slices.Clone(seed)
			for _, j := range c.moving {
				low, high := c.joints[j].Min, c.joints[j].Max
				if math.IsInf(high-low, 0) {
					low, high = seed[j]-math.Pi, seed[j]+math.Pi
				}
				start[j] = low + random.Float64()*(high-low)
			}
		}
	}
}

// search returns an exact solution, or nil.
func (d *descent) search(seed []float64) (nearest []float64) {
	found := 0
	for n, positions := range d.starts(seed, maxStarts) {
		d.run(positions, poseWeight)
		if metres, radians := d.miss(positions); metres > PositionTolerance || radians > AngleTolerance {
			continue
		}
		d.unwind(positions, seed)
		if nearest == nil || floats.Distance(positions, seed, 2) < floats.Distance(nearest, seed, 2) {
			nearest = positions
		}
		if found++; n == 0 || found == enoughSolutions {
			break
		}
	}
	return nearest
}

// searchPositionFirst gets as near to the position as it can, and then to the orientation.
func (d *descent) searchPositionFirst(seed []float64) (closest []float64, metres, radians float64) {
	// A radian of joint travel is worth this much orientation, so that the arm does not
	// flip over for a small gain.
	const travelCost = 0.1
	var least float64
	for n, positions := range d.starts(seed, maxStarts/5) {
		d.run(positions, poseWeight)
		d.run(positions, wishWeight)
		d.run(positions, 0)
		d.unwind(positions, seed)
		m, r := d.miss(positions)
		cost := r + travelCost*floats.Distance(positions, seed, 2)
		if n == 0 || (metres > PositionTolerance && m < metres) || (m <= PositionTolerance && cost < least) {
			closest, metres, radians, least = positions, m, r, cost
		}
	}
	return closest, metres, radians
}

// unwind takes whole turns out of each joint's way from seed, where the limits allow.
func (c *Chain) unwind(positions, seed []float64) {
	for _, j := range c.moving {
		periodic := !slices.ContainsFunc(c.steps, func(s step) bool {
			return s.index == j && (s.prismatic || s.scale != math.Round(s.scale))
		})
		if nearer := seed[j] + math.Remainder(positions[j]-seed[j], 2*math.Pi); periodic && c.clamp(j, nearer) == nearer {
			positions[j] = nearer
		}
	}
}
