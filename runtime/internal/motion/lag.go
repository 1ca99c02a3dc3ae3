package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

const (
	// A joint counts as held back once its rest point has been off its goal for this long.
	heldSeconds = 0.05
	// The lag is a mean over about this long.
	lagSeconds, maxLagSeconds = 0.2, 3600
)

// lag is how far a group's command trails what is asked of it, and why.
type lag struct {
	// Behind is the mean product of the distance to the request and the velocity. Over Speed, the mean square velocity, it is a time.
	Behind, Speed float64
	Held          [packed.MaxJoints]int // ticks off the goal, less those on it
}

// measure follows a step of an active group. g.wanted still has the law's goals.
func (l *lag) measure(g *group, nowNS int64) {
	age := 0.0
	if g.Kind == Stream {
		age = min(float64(nowNS-g.Stream.HeardNS)/1e9, g.Stream.Gap)
	}
	behind, speed := 0.0, 0.0
	for i, x := range g.Axes {
		v := x.V / g.dt
		behind, speed = behind+(g.state.Requested[i]-x.P+v*age)*v, speed+v*v
	}
	share := min(g.dt/lagSeconds, 1)
	l.Behind, l.Speed = l.Behind+share*(behind-l.Behind), l.Speed+share*(speed-l.Speed)
	if l.Speed > 1e-6 {
		g.state.LagS = clamp(l.Behind/l.Speed, 0, maxLagSeconds)
	}
	if g.Kind == Stream {
		l.mark(g)
	}
	g.markAltered()
}

// markAltered names the limits that changed what was asked of a joint. They outrank those that only make it late.
func (g *group) markAltered() {
	altered := g.Tally.Clamped > 0 && (g.Kind != Stream || g.Stream.Clamped)
	if altered && g.Tally.Joint >= 0 && g.Tally.Envelope != Clearance {
		g.state.Limits[g.Tally.Joint] = uint8(g.Tally.Envelope)
	}
	// The tally knows of one joint, and nothing of a velocity that has led to the end of a range.
	for i := range g.Joints {
		low, high := g.reach(i)
		if min(g.state.Requested[i], g.wanted[i]) < low-onTarget || max(g.state.Requested[i], g.wanted[i]) > high+onTarget {
			g.state.Limits[i] = uint8(JointPosition)
		}
	}
}

// mark names the limit that holds each joint back. Such a setpoint is late, not altered, so it is not counted as clamped.
func (l *lag) mark(g *group) {
	patience := g.ticks(heldSeconds)
	for i, x := range g.Axes {
		r, joint := g.rates[i], &g.Joints[i]
		if math.Abs(joint.confine(g.wanted[i])-g.rest[i]) > 4*r.v {
			l.Held[i] = min(l.Held[i]+1, 2*patience)
		} else {
			l.Held[i] = max(l.Held[i]-1, 0)
		}
		if l.Held[i] < patience {
			continue
		}
		limit := JointJerk
		switch {
		case g.guardedBy != NoEnvelope:
			limit = g.guardedBy
		case math.Abs(x.V) > 0.95*r.v:
			limit = JointVelocity
		case math.Abs(x.A) > 0.95*r.a:
			limit = JointAcceleration
		}
		g.state.Status, g.state.Limits[i] = g.state.Status|packed.Clamped, uint8(limit)
	}
}
