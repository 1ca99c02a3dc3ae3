package motion

import "cmp"

// twistLaw takes the tool's velocity in frame base: linear, then angular. It moves the target of a poseLaw.
type twistLaw struct {
	Pose  poseLaw
	Twist twist
}

func newTwistLaw(g *group) law {
	if g.Drives != nil {
		return &velocityLaw{g: g}
	}
	if newPoseLaw(g) == nil {
		return nil
	}
	return &twistLaw{Pose: poseLaw{g: g}}
}

func (t *twistLaw) accept(order Order, _ int64) Cause { return streamsOnly(&order) }

func (t *twistLaw) offer(values []float64) Verdict {
	if len(values) != twistValues {
		return Malformed
	}
	g, asked, verdict := t.Pose.g, twist(values), Taken
	for k, value := range asked {
		asked[k] = clamp(value, -farthest, farthest)
	}
	speed, limit := asked.shift().Norm(), cmp.Or(g.ToolSpeed, freeToolSpeed)
	if speed > limit*speedSlack {
		if verdict = g.outside(Violation{ToolSpeed, ToolX, speed, limit}); verdict == Outside {
			return verdict
		}
	}
	t.Twist = asked.scaled(min(1, limit/speed, maxTurnRate/asked.turn().Norm()))
	return verdict
}

func (t *twistLaw) step(int64) {
	p, g := &t.Pose, t.Pose.g
	pose := p.locate()
	if g.Stream.Taken == 0 || !g.Begun && g.Succeeds == 0 {
		p.Target = pose
	}
	if g.Stream.Taken == 0 {
		return
	}
	aim := t.Twist.scaled(g.dt).from(p.Target)
	for k, wall := range g.inside(aim.Position) {
		// A tool that is already outside may stay or come back.
		if asked, now := aim.Position[k], pose.Position[k]; asked != wall && (asked-wall)*(asked-now) > 0 {
			aim.Position[k] = clamp(now, min(wall, asked), max(wall, asked))
			g.restrain(Violation{ToolPosition, int32(ToolX - k), asked, wall})
		}
	}
	// What the arm could not do is forgotten, beyond one tick's way, so nothing is owed when it can again.
	p.Target = p.approach(pose, aim, 1).from(pose)
	g.goal, p.Goal = p.Solution, p.Solution
}

func (*twistLaw) outcome() Cause { return 0 }
