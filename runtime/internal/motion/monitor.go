package motion

import "math"

// What a reading may exceed a limit by, and for how long, before it is a breach and not noise.
const (
	breachSeconds  = 0.02
	minBreachTicks = 3
	rangeTolerance = 0.005 // of the joint's range, if that is more than its tolerance
	speedTolerance = 1.25  // times the limit
	boxTolerance   = 0.01  // metres
	// The tool's speed is measured over this long, and this many metres are forgiven.
	toolWindowSeconds, toolWindowTolerance = 0.1, 0.005
)

// monitor holds the history of the measured motion since the group was last idle.
type monitor struct {
	Breached int // readings in a row
	// The tool was at WindowStart at WindowNS, if Windowed.
	Windowed    bool
	WindowStart [3]float64
	WindowNS    int64
	// Start is the first measured pose, and ToolStart its tool position.
	Start     vector
	ToolStart [3]float64
}

// breached takes a fresh reading, and notes the envelope that the measured motion has left, if any.
func (g *group) breached(nowNS int64) bool {
	if !g.active() || g.Seat.busy() {
		return false
	}
	m := &g.Monitor
	if !m.Windowed {
		*m = monitor{
			Windowed: true, WindowStart: g.state.ToolPosition, WindowNS: nowNS,
			Start: g.state.Position, ToolStart: g.state.ToolPosition,
		}
	}
	v, ok := g.checkJoints()
	if ok && g.ToolBox != nil {
		room := *g.ToolBox
		room.include(m.ToolStart)
		room = room.grown(boxTolerance)
		v, ok = room.check(g.state.ToolPosition)
	}
	if m.Breached++; ok {
		m.Breached = 0
	}
	breach := m.Breached >= max(minBreachTicks, g.ticks(breachSeconds))
	if seconds := float64(nowNS-m.WindowNS) / 1e9; seconds >= toolWindowSeconds {
		way, limit := distance(m.WindowStart, g.state.ToolPosition), g.MaxToolSpeed
		m.WindowStart, m.WindowNS = g.state.ToolPosition, nowNS
		if limit > 0 && way > speedTolerance*limit*seconds+toolWindowTolerance && ok {
			v, breach = Violation{ToolSpeed, ToolX, way / seconds, limit}, true
		}
	}
	if breach {
		g.note(v)
	}
	return breach
}

func (g *group) checkJoints() (v Violation, ok bool) {
	for i := range g.Joints {
		l, joint := &g.Joints[i], int32(i)
		position, speed := g.state.Position[i], math.Abs(g.state.Velocity[i])
		lag, start, tolerance := math.Abs(position-g.Axes[i].P), g.Monitor.Start[i], max(l.Tolerance, rangeTolerance*(l.Max-l.Min))
		switch {
		case !l.grasps() && l.MaxFollowingError > 0 && lag > l.MaxFollowingError:
			return Violation{FollowingError, joint, lag, l.MaxFollowingError}, false
		case position > max(l.Max, start)+tolerance || position < min(l.Min, start)-tolerance:
			return Violation{JointPosition, joint, position, clamp(position, l.Min, l.Max)}, false
		case !l.grasps() && speed > speedTolerance*l.MaxVelocity: // fingers snap shut when their object slips
			return Violation{JointVelocity, joint, speed, l.MaxVelocity}, false
		}
	}
	return v, true
}
