package motion

import "math"

const (
	// A group that gains less than stallGain on its last point in stallSeconds is held off by an envelope.
	stallSeconds = 0.5
	stallGain    = 1e-5
	onTarget     = 1e-9
	// nearTarget is what the margin inside the tool's box may cost a target on its wall.
	nearTarget = 0.01
)

// arrival decides when a Move or Follow whose time is up has ended.
type arrival struct {
	Nearest float64
	Stalled int // ticks since Nearest was set, that one included
	Awaited int // ticks since the command arrived
}

// judge looks at the command first, and at the joints once that has arrived.
func (a *arrival) judge(g *group, target *vector) Cause {
	patience := g.ticks(stallSeconds)
	distance, heading := 0.0, 0.0
	for i, x := range g.Axes {
		if !g.Joints[i].grasps() || !g.blocked(i) {
			distance = max(distance, math.Abs(target[i]-x.P))
			heading += math.Abs(target[i] - g.rest[i])
		}
	}
	if a.Stalled == 0 || heading < a.Nearest-stallGain || heading <= onTarget {
		a.Nearest, a.Stalled = heading, 0
	}
	a.Stalled++
	switch {
	case distance <= onTarget && g.still(), a.Stalled > patience && distance <= nearTarget:
		a.Awaited++
		return measureArrival(g, target, a.Awaited > 10*patience)
	case a.Stalled > patience && (g.Tally.Envelope == ToolPosition || g.Tally.Envelope == Clearance):
		return OutOfEnvelope
	case a.Stalled > 10*patience:
		return OutOfEnvelope
	}
	return 0
}

// measureArrival wants each joint within its tolerance of the target, or else pressing on what it grasps.
func measureArrival(g *group, target *vector, overdue bool) Cause {
	verdict := Completed
	for i := range g.Joints {
		l, miss := &g.Joints[i], math.Abs(target[i]-g.state.Position[i])
		switch {
		case l.Tolerance == 0 || miss <= l.Tolerance:
		case !g.standing(i) && !overdue:
			verdict = 0
		case !l.grasps():
			g.note(Violation{TargetDistance, int32(i), miss, l.Tolerance})
			return FellShort
		}
	}
	return verdict
}
