package motion

import "math"

// What a reading may exceed a limit by, and for how long, before it is a breach and not noise.
const (
	breachSeconds  = 0.02
	minBreachTicks = 3
	rangeTolerance = 0.005 // of the joint's range
	speedTolerance = 1.25  // times the limit
	boxTolerance   = 0.01  // metres
	// The tool's speed is measured over this long, and this many metres are forgiven.
	toolWindowSeconds, toolWindowTolerance = 0.1, 0.005
	// A gripper held back for this long has met an object.
	gripSeconds = 0.1
	// The command moves to the measured pose if they differ by this share of the following error's limit.
	// Less is taken for sag: chasing that would lower the arm a little with every action.
	seatShare = 0.5
	// A joint that nears its command at this share of its velocity limit is only late, and is left to arrive.
	catchUpShare = 0.05
)

// monitor holds the history of the measured motion in one epoch.
type monitor struct {
	Breached, Blocked int // readings in a row
	// The tool was at WindowStart at WindowNS, if Windowed.
	Windowed    bool
	WindowStart [3]float64
	WindowNS    int64
	// Start is the first measured pose, and ToolStart its tool position.
	Start     vector
	ToolStart [3]float64
}

// watch ends the epoch if the measured motion has left the envelopes.
func (c *Controller) watch(g *group, nowNS int64) {
	if !g.active() || g.Reseat || g.Seating {
		return
	}
	m := &g.Monitor
	if !m.Windowed {
		*m = monitor{
			Windowed: true, WindowStart: g.state.ToolPosition, WindowNS: nowNS,
			Start: g.state.Position, ToolStart: g.state.ToolPosition,
		}
	}
	if g.id == GripperGroup && g.Kind != Stream && m.Blocked >= c.ticks(gripSeconds) {
		c.end(g, Completed, nowNS)
		return
	}
	v, ok := g.checkJoints()
	if ok && g.id == ArmGroup && c.guard.box != nil {
		room := *c.guard.box
		room.include(m.ToolStart)
		room = room.grown(boxTolerance)
		v, ok = room.check(g.state.ToolPosition)
	}
	if m.Breached++; ok {
		m.Breached = 0
	}
	breach := m.Breached >= max(minBreachTicks, c.ticks(breachSeconds))
	if seconds := float64(nowNS-m.WindowNS) / 1e9; seconds >= toolWindowSeconds && g.id == ArmGroup {
		way, limit := distance(m.WindowStart, g.state.ToolPosition), c.checker.Limits.MaxToolSpeed
		m.WindowStart, m.WindowNS = g.state.ToolPosition, nowNS
		if limit > 0 && way > speedTolerance*limit*seconds+toolWindowTolerance && ok {
			v, breach = Violation{ToolSpeed, ToolX, way / seconds, limit}, true
		}
	}
	if breach {
		g.note(v)
		c.end(g, MeasuredBreach, nowNS)
		g.Reseat = g.id == ArmGroup // do not strain against whatever is in the way
	}
}

func (g *group) checkJoints() (v Violation, ok bool) {
	for i := range g.limits {
		l, joint := &g.limits[i], int32(g.first+i)
		position, speed := g.state.Position[i], math.Abs(g.state.Velocity[i])
		lag, start, tolerance := math.Abs(position-g.Axes[i].P), g.Monitor.Start[i], rangeTolerance*(l.Max-l.Min)
		switch {
		case g.id == ArmGroup && l.MaxFollowingError > 0 && lag > l.MaxFollowingError:
			return Violation{FollowingError, joint, lag, l.MaxFollowingError}, false
		case position > max(l.Max, start)+tolerance || position < min(l.Min, start)-tolerance:
			return Violation{JointPosition, joint, position, clamp(position, l.Min, l.Max)}, false
		case speed > speedTolerance*l.MaxVelocity:
			return Violation{JointVelocity, joint, speed, l.MaxVelocity}, false
		}
	}
	return v, true
}

// limitSqueeze stops a gripper's joint from pressing on once it lags by its following error.
func (g *group) limitSqueeze() {
	blocked := false
	for i, x := range g.Axes {
		lag, limit := x.P-g.state.Position[i], g.limits[i].MaxFollowingError
		if limit > 0 && math.Abs(lag) > limit && lag*(g.goal[i]-g.rest[i]) > 0 {
			g.goal[i], blocked = g.rest[i], true
		}
	}
	if g.Monitor.Blocked++; !blocked {
		g.Monitor.Blocked = 0
	}
}

// seat glides the command to where the arm really is, and reports whether that is this tick's goal.
func (g *group) seat() bool {
	if g.Reseat && g.still() {
		g.Reseat, g.Seating = false, false
		for i, x := range g.Axes {
			g.Seat[i] = x.P
			l, lag := &g.limits[i], x.P-g.state.Position[i]
			catchingUp := g.state.Velocity[i]*math.Copysign(1, lag) > catchUpShare*l.MaxVelocity
			if l.MaxFollowingError > 0 && math.Abs(lag) > seatShare*l.MaxFollowingError && !catchingUp {
				g.Seat[i], g.Seating = g.state.Position[i], true
			}
		}
	} else if g.Seating && g.seated() {
		g.Seating = false
	}
	if g.Seating {
		g.goal = g.Seat
	}
	return g.Seating
}

// seated reports whether the glide has all but stopped, on its goal or against an envelope.
func (g *group) seated() bool {
	for i, x := range g.Axes {
		if r := g.rates[i]; math.Abs(x.V) > 1e-3*min(r.v, r.j) || math.Abs(x.A) > 1e-3*min(r.v, r.j) {
			return false
		}
	}
	return true
}
