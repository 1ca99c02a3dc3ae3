package motion

// A glide lasts a little longer than the usual gap, so a late setpoint finds it still moving.
const glideStretch = 1.25

// positionLaw takes joint positions: as a stream, as one Move, or as a chunk to Follow.
type positionLaw struct {
	g *group
	// Target is the latest setpoint, or the last point.
	Target vector
	// Tracking streams have the Tracker. Another's Goal glides to Target, in GlideTicks, and never goes beyond it.
	Tracking   bool
	Tracker    tracker
	Goal       vector
	GlideTicks float64
	Move       move
	Chunk      chunk
	Arrival    arrival
}

func newPositionLaw(g *group) law {
	if !g.Placed() {
		return nil
	}
	return &positionLaw{g: g, Chunk: newChunk(len(g.Joints)), Tracker: tracker{Joints: make([]estimate, len(g.Joints))}}
}

func (p *positionLaw) accept(order Order, nowNS int64) Cause {
	p.Arrival, p.Tracking = arrival{}, order.Track
	switch order.Kind {
	case Move:
		return p.Move.load(p.g, &order, &p.Target)
	case Follow:
		return p.Chunk.load(p.g, &order, &p.Target, nowNS)
	}
	return 0
}

// offer takes positions, which velocities may follow. Only tracking has a use for those.
func (p *positionLaw) offer(values []float64) Verdict {
	g, n := p.g, len(p.g.Axes)
	if len(values) != n && len(values) != 2*n {
		return Malformed
	}
	positions := values[:n]
	verdict := g.screen(positions)
	if verdict == Taken && g.ToolSpeed > 0 {
		tool, _ := g.Tool.ToolPose(positions)
		verdict = g.paced(tool)
	}
	if verdict.Applied() {
		g.confine(p.Target[:], positions)
		copy(g.state.Requested[:], positions)
		if p.Tracking {
			p.Tracker.take(g, g.Joints, p.Target[:n], values[n:])
		} else if g.Stream.Taken == 0 {
			p.Goal = p.Target
		}
	}
	return verdict
}

func (p *positionLaw) step(nowNS int64) {
	g := p.g
	g.leading = g.Kind != Stream
	switch {
	case g.Kind == Move:
		p.Move.aim(g, &p.Target)
	case g.Kind == Follow:
		p.Chunk.aim(g, &p.Target, nowNS)
	case g.Stream.Taken == 0:
	case p.Tracking:
		p.Tracker.aim(g)
	default:
		p.glide()
	}
}

func (p *positionLaw) glide() {
	g := p.g
	if g.Stream.Unseen {
		g.Stream.Unseen, p.GlideTicks = false, glideStretch*g.Stream.Gap/g.dt
	}
	for i := range g.Axes {
		if p.GlideTicks < 2 {
			p.Goal[i] = p.Target[i]
		} else {
			p.Goal[i] += (p.Target[i] - p.Goal[i]) / p.GlideTicks
		}
		g.goal[i] = p.Goal[i]
	}
	p.GlideTicks--
}

func (p *positionLaw) outcome() Cause {
	if g := p.g; g.Kind == Move && p.Move.done() || g.Kind == Follow && p.Chunk.done() {
		return p.Arrival.judge(g, &p.Target)
	}
	return 0
}
