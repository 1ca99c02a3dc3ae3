package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

const (
	// The tool is screened at so many points only, to keep the tick. Its guard holds for all.
	screenedPoints = 256
	// Points are at most this far from the chunk's start.
	maxChunkSeconds = 1e6
)

// MinStepSeconds is the least time between two points of a chunk.
const MinStepSeconds = 1e-6

// chunk follows timed points. Its goal is the rest point of the chunk's own motion,
// so a chunk inside the limits is followed without lag.
type chunk struct {
	Curve curve
	// Low and High bound each row and all later ones. Goals stay between them,
	// so the group brakes onto the last point instead of running past it.
	Low, High []float64
	// Clock is in the segment that starts at row Segment.
	Segment      int
	Clock, Began float64 // seconds, like Times
	StartNS      int64
	// Fade is how long the disagreement at the start may last.
	Fade  float64
	Fades fades
}

func newChunk(joints int) chunk {
	rows := MostPoints(joints) + 1
	room := func() []float64 { return make([]float64, 0, rows*joints) }
	return chunk{Curve: curve{Times: make([]float64, 0, rows), Positions: room()}, Low: room(), High: room()}
}

func validChunk(order *Order, joints int) bool {
	points := len(order.Times)
	if points == 0 || points > MostPoints(joints) || len(order.Positions) != points*joints || !finite(order.Positions...) {
		return false
	}
	for i, t := range order.Times {
		if !(math.Abs(t) <= maxChunkSeconds) || i > 0 && t-order.Times[i-1] < MinStepSeconds {
			return false
		}
	}
	return true
}

func (t *chunk) load(g *group, order *Order, target *vector, nowNS int64) Cause {
	n := len(g.Axes)
	if !validChunk(order, n) {
		return Invalid
	}
	t.StartNS, t.Curve.Linear, t.Curve.Last = order.StartNS, order.Linear, len(order.Times)
	t.Clock, t.Fade = t.elapsed(nowNS), replaceSeconds
	if order.Blend {
		t.Fade = blendSeconds
	}
	if order.StartNS != 0 && order.Times[t.Curve.Last-1] < t.Clock {
		return Expired
	}
	values := (t.Curve.Last + 1) * n
	t.Curve.Times, t.Curve.Positions = append(t.Curve.Times[:1], order.Times...), t.Curve.Positions[:values]
	t.Low, t.High = t.Low[:values], t.High[:values]
	checker := g.Checker
	for i, at := range order.Times {
		row := order.Positions[i*n:][:n]
		g.confine(t.Curve.Positions[(i+1)*n:], row)
		if i == screenedPoints {
			checker.ToolBox = nil
		}
		if at < t.Clock && i+1 < t.Curve.Last {
			continue
		}
		v, ok := checker.Target(row)
		if ok && i > 0 {
			v, ok = checker.jointSpeeds(order.Positions[(i-1)*n:], row, at-order.Times[i-1])
		}
		if !ok {
			g.outside(v)
		}
	}
	if order.Slowed {
		g.Tally.Clamped++
	}
	if g.Tally.Clamped > 0 && g.Reject {
		return OutOfEnvelope
	}
	copy(target[:n], t.Curve.Positions[t.Curve.Last*n:])
	return 0
}

func (t *chunk) elapsed(nowNS int64) float64 {
	if t.StartNS == 0 {
		return 0
	}
	return (float64(nowNS) - float64(t.StartNS)) / 1e9
}

func (t *chunk) begin(g *group, target *vector) {
	n, dt := len(g.Axes), g.dt
	t.Curve.First, t.Began = 1, t.Clock
	if t.Curve.approached(t.Clock, !g.still(), t.Fade) {
		t.Curve.First, t.Curve.Times[0] = 0, t.Clock
		for i, x := range g.Axes {
			t.Curve.Positions[i], t.Curve.Entry[i] = x.P, x.V/dt
		}
	}
	t.Segment = t.Curve.First
	copy(t.Low[t.Curve.Last*n:], target[:n])
	copy(t.High[t.Curve.Last*n:], target[:n])
	for i := t.Curve.Last*n - 1; i >= t.Curve.First*n; i-- {
		t.Low[i], t.High[i] = min(t.Curve.Positions[i], t.Low[i+n]), max(t.Curve.Positions[i], t.High[i+n])
	}
	t.Fade = min(t.Fade, t.Curve.Times[t.Curve.Last]-t.Clock)
}

func (t *chunk) done() bool { return t.Segment == t.Curve.Last }

func (t *chunk) aim(g *group, target *vector, nowNS int64) {
	dt, before := g.dt, t.Clock
	// The clock counts ticks, so that wake-up jitter does not reach the goal. A timed chunk catches up after missed ones.
	if elapsed := t.elapsed(nowNS); t.StartNS != 0 && elapsed-t.Clock > 2*dt {
		t.Clock = elapsed
	}
	if !g.Begun {
		t.begin(g, target)
		t.sample(g, target)
		t.Fades.add(g, t.Fade, t.Curve.First == 1)
		before = t.Clock
	}
	t.Clock += dt
	t.sample(g, target)
	t.Fades.apply(g, t.Clock-before)
	g.Tally.Fraction = clamp((t.Clock-t.Began)/max(t.Curve.Times[t.Curve.Last]-t.Began, dt), 0, 1)
	g.state.Status |= statusIf(g.Tally.Clamped > 0, packed.Clamped)
}

// sample sets the request and the goal for Clock.
func (t *chunk) sample(g *group, target *vector) {
	for t.Segment < t.Curve.Last && t.Curve.Times[t.Segment+1] <= t.Clock {
		t.Segment++
	}
	n, k, dt := len(g.Axes), t.Segment, g.dt
	if t.done() {
		g.goal, g.state.Requested = *target, *target
		return
	}
	for i, r := range g.rates {
		x := t.Curve.at(k, i, n, t.Clock-t.Curve.Times[k])
		position, velocity, acceleration := x.P, x.V, x.A
		g.state.Requested[i] = position
		// The first difference lies half a tick back.
		wanted := axis{position, clamp((velocity-acceleration*dt/2)*dt, -r.v, r.v), clamp(acceleration*dt*dt, -r.a, r.a)}
		g.goal[i] = clamp(r.restPoint(wanted), min(position, t.Low[(k+1)*n+i]), max(position, t.High[(k+1)*n+i]))
	}
}
