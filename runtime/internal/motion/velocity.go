package motion

import "math"

// velocityLaw takes a velocity for each joint, or the twist of a mobile base.
type velocityLaw struct {
	g        *group
	Velocity vector
}

func newVelocityLaw(g *group) law {
	if g.Drives != nil {
		return nil
	}
	return &velocityLaw{g: g}
}

// streamsOnly is the accept of a law that takes nothing else.
func streamsOnly(order *Order) Cause {
	if order.Kind != Stream {
		return Invalid
	}
	return 0
}

func (v *velocityLaw) accept(order Order, _ int64) Cause { return streamsOnly(&order) }

// offer slows all joints alike for one that is too fast, which keeps the direction.
func (v *velocityLaw) offer(values []float64) Verdict {
	g, verdict := v.g, Taken
	var asked vector
	var worst Violation
	if g.Drives == nil && len(values) == len(g.Joints) {
		copy(asked[:], values)
	} else if g.Drives == nil || len(values) != twistValues || !g.drive(values, &asked) {
		return Malformed
	}
	excess := speedSlack
	for i := range g.Joints {
		if speed, limit := math.Abs(asked[i]), g.Joints[i].MaxVelocity; speed > excess*limit {
			excess, worst = speed/limit, Violation{JointVelocity, int32(i), speed, limit}
		}
	}
	if worst.Envelope != NoEnvelope {
		verdict = g.outside(worst)
	} else if excess = 1; g.ToolSpeed > 0 {
		if speed := g.toolSpeed(asked[:len(g.Joints)]); speed > g.ToolSpeed*speedSlack {
			verdict = g.tooFast(speed)
		}
	}
	if verdict == Outside {
		return verdict
	}
	for i := range g.Joints {
		v.Velocity[i] = asked[i] / excess
	}
	return verdict
}

// drive takes a base's velocities from a twist, and reports whether it asks for nothing else.
func (g *group) drive(twist []float64, velocities *vector) bool {
	rest := [twistValues]float64(twist)
	for i, place := range g.Drives {
		if place >= 0 {
			velocities[i], rest[place] = rest[place], 0
		}
	}
	return rest == [twistValues]float64{}
}

func (v *velocityLaw) step(int64) {
	g := v.g
	g.leading = true
	for i, x := range g.Axes {
		if r := g.rates[i]; g.Stream.Taken > 0 {
			g.goal[i] = r.restPoint(x.next(r.towards(x, v.Velocity[i]*g.dt)))
		}
		g.state.Requested[i] = x.P
	}
}

func (*velocityLaw) outcome() Cause { return 0 }
