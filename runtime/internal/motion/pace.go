package motion

// paceJitterSeconds is how much time a stream may save up, so that a late setpoint does not make the next one too fast.
const paceJitterSeconds = 0.05

// pace follows the speed that a stream of targets asks of the tool.
type pace struct {
	// Tool is where the last target put it, and NS when that was issued. Begun is set once there is one.
	Begun bool
	Tool  [3]float64
	NS    int64
	// Saved is the time, in seconds, that the targets so far have left unused.
	Saved float64
}

// paced is the verdict on a stream's next target for the tool. The first asks for no speed.
func (g *group) paced(tool [3]float64) Verdict {
	p, verdict := &g.Stream.Pace, Taken
	issuedNS := max(g.Stream.IssuedNS, p.NS)
	saved := paceJitterSeconds
	if p.Begun {
		way, seconds := distance(p.Tool, tool), float64(issuedNS-p.NS)/1e9
		if saved = p.Saved + seconds - way/(g.ToolSpeed*speedSlack); saved < 0 {
			verdict = g.tooFast(way / max(seconds, g.dt))
		}
	}
	if verdict.Applied() {
		*p = pace{true, tool, issuedNS, clamp(saved, 0, paceJitterSeconds)}
	}
	return verdict
}

// tooFast tallies a setpoint that asks more than the tool's speed limit. Unless it is refused, the guard slows it.
func (g *group) tooFast(speed float64) Verdict {
	if g.outside(Violation{ToolSpeed, ToolX, speed, g.ToolSpeed}); g.RejectFast {
		return Outside
	}
	return TakenClamped
}

// toolSpeed is what these velocities of the joints give the tool, where it is commanded to be.
func (g *group) toolSpeed(velocities []float64) float64 {
	for i, x := range g.Axes {
		g.tool.q[i] = x.P
	}
	g.tool.linearise(len(g.Axes))
	return length(g.tool.shift(velocities))
}
