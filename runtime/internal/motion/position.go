package motion

import "github.com/awp-edge/awp-edge/internal/packed"

// A glide lasts a little longer than the usual gap, so a late setpoint finds it still moving.
const glideStretch = 1.25

// positionLaw takes joint positions: as a stream, as one Move, or as a chunk to Follow.
type positionLaw struct {
	g *group
	// Target is the latest setpoint, or the last point.
	Target vector
	// A stream's Goal glides to Target, in GlideTicks, and never goes beyond it.
	Goal       vector
	GlideTicks float64
	Move       move
	Chunk      chunk
	Arrival    arrival
}

func newPositionLaw(g *group) law { return &positionLaw{g: g, Chunk: newChunk(len(g.Joints))} }

func (p *positionLaw) accept(order Order, nowNS int64) Cause {
	p.Arrival = arrival{}
	switch order.Kind {
	case Move:
		return p.Move.load(p.g, &order, &p.Target)
	case Follow:
		return p.Chunk.load(p.g, &order, &p.Target, nowNS)
	}
	return 0
}

func (p *positionLaw) offer(positions []float64) Verdict {
	g := p.g
	if len(positions) != len(g.Axes) {
		return Malformed
	}
	verdict := g.screen(positions)
	if verdict.Applied() {
		g.confine(p.Target[:], positions)
		copy(g.state.Requested[:], positions)
		if g.Tally.Applied == 0 {
			p.Goal = p.Target
		}
	}
	return verdict
}

func (p *positionLaw) step(nowNS int64) {
	switch g := p.g; {
	case g.Kind == Move:
		p.Move.aim(g, &p.Target)
	case g.Kind == Follow:
		p.Chunk.aim(g, &p.Target, nowNS)
	case g.Tally.Applied > 0:
		p.glide()
	}
}

func (p *positionLaw) glide() {
	g := p.g
	if g.Stream.Unseen {
		g.Stream.Unseen, p.GlideTicks = false, glideStretch*g.Stream.Gap/g.dt
	}
	g.state.Status |= statusIf(g.Stream.Clamped, packed.Clamped)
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
