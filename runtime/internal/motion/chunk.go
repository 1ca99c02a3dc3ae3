package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

const (
	// How long a new chunk takes to absorb its disagreement with the running motion.
	replaceSeconds = 0.2
	blendSeconds   = 0.5
	// Points are at most this far from the chunk's start.
	maxChunkSeconds = 1e6
)

// MinStepSeconds is the least time between two points of a chunk.
const MinStepSeconds = 1e-6

// chunk follows timed points. Its goal is the rest point of the chunk's own motion,
// so a chunk inside the limits is followed without lag.
type chunk struct {
	// Row 0 is kept free for the pose from which a chunk that lies wholly ahead is approached.
	Times     []float64
	Positions []float64
	// Low and High bound each row and all later ones. Goals stay between them,
	// so the group brakes onto the last point instead of running past it.
	Low, High []float64
	// The rows in use are First to Last. Clock is in the segment that starts at row Segment.
	First, Segment, Last int
	Clock, Began         float64 // seconds, like Times
	StartNS              int64
	Linear               bool
	// Entry is the velocity at row 0.
	Entry vector
	// Offset is the disagreement at the start. It fades over Fade seconds.
	Offset vector
	Fade   float64
}

func newChunk(joints int) chunk {
	const rows = MaxPoints + 1
	return chunk{
		Times: make([]float64, rows), Positions: make([]float64, rows*joints),
		Low: make([]float64, rows*joints), High: make([]float64, rows*joints),
	}
}

func validChunk(order *Order, joints int) bool {
	points := len(order.Times)
	if points == 0 || points > MaxPoints || len(order.Positions) != points*joints || !finite(order.Positions...) {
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
	t.StartNS, t.Linear, t.Last = order.StartNS, order.Linear, len(order.Times)
	t.Clock, t.Fade = t.elapsed(nowNS), replaceSeconds
	if order.Blend {
		t.Fade = blendSeconds
	}
	if order.StartNS != 0 && order.Times[t.Last-1] < t.Clock {
		return Expired
	}
	copy(t.Times[1:], order.Times)
	for i, at := range order.Times {
		row := order.Positions[i*n:][:n]
		g.confine(t.Positions[(i+1)*n:], row)
		if at < t.Clock && i+1 < t.Last || g.screen(row) != Taken || i == 0 {
			continue
		}
		if v, ok := g.jointSpeeds(order.Positions[(i-1)*n:], row, at-order.Times[i-1]); !ok {
			g.outside(v)
		}
	}
	if g.Tally.Clamped > 0 && g.Reject {
		return OutOfEnvelope
	}
	copy(target[:n], t.Positions[t.Last*n:])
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
	t.First, t.Began = 1, t.Clock
	// A moving group joins a chunk that starts soon as if it had already begun.
	if wait := t.Times[1] - t.Clock; wait >= MinStepSeconds && (g.still() || wait > t.Fade/2 || t.Last == 1) {
		t.First, t.Times[0] = 0, t.Clock
		for i, x := range g.Axes {
			t.Positions[i], t.Entry[i] = x.P, x.V/dt
		}
	}
	t.Segment = t.First
	copy(t.Low[t.Last*n:], target[:n])
	copy(t.High[t.Last*n:], target[:n])
	for i := t.Last*n - 1; i >= t.First*n; i-- {
		t.Low[i], t.High[i] = min(t.Positions[i], t.Low[i+n]), max(t.Positions[i], t.High[i+n])
	}
	t.Fade = min(t.Fade, t.Times[t.Last]-t.Clock)
}

func (t *chunk) done() bool { return t.Segment == t.Last }

func (t *chunk) aim(g *group, target *vector, nowNS int64) {
	dt := g.dt
	// The clock counts ticks, so that wake-up jitter does not reach the goal. A timed chunk catches up after missed ones.
	if elapsed := t.elapsed(nowNS); t.StartNS != 0 && elapsed-t.Clock > 2*dt {
		t.Clock = elapsed
	}
	if !g.Begun {
		t.begin(g, target)
		t.sample(g, target)
		for i, x := range g.Axes {
			t.Offset[i] = 0
			if !x.still() || t.First == 1 {
				t.Offset[i] = g.rest[i] - g.goal[i]
			}
		}
	}
	t.Clock += dt
	t.sample(g, target)
	if age := t.Clock - t.Began; age < t.Fade {
		u := age / t.Fade
		for i := range g.Axes {
			g.goal[i] += t.Offset[i] * (1 - u*u*(3-2*u))
		}
	}
	g.Tally.Fraction = clamp((t.Clock-t.Began)/max(t.Times[t.Last]-t.Began, dt), 0, 1)
	g.state.Status |= statusIf(g.Tally.Clamped > 0, packed.Clamped)
}

// sample sets the request and the goal for Clock.
func (t *chunk) sample(g *group, target *vector) {
	for t.Segment < t.Last && t.Times[t.Segment+1] <= t.Clock {
		t.Segment++
	}
	n, k, dt := len(g.Axes), t.Segment, g.dt
	if t.done() {
		g.goal, g.state.Requested = *target, *target
		return
	}
	span := t.Times[k+1] - t.Times[k]
	s := t.Clock - t.Times[k]
	for i, r := range g.rates {
		position, velocity, acceleration := t.Positions[k*n+i], t.slope(k, i, n), 0.0
		if t.Linear || s < 0 {
			position += velocity * s
		} else {
			from, to := t.tangent(k, i, n), t.tangent(k+1, i, n)
			square, cube := (3*velocity-2*from-to)/span, (from+to-2*velocity)/(span*span)
			position += s * (from + s*(square+s*cube))
			velocity, acceleration = from+s*(2*square+3*s*cube), 2*square+6*s*cube
		}
		g.state.Requested[i] = position
		// The first difference lies half a tick back.
		wanted := axis{position, clamp((velocity-acceleration*dt/2)*dt, -r.v, r.v), clamp(acceleration*dt*dt, -r.a, r.a)}
		g.goal[i] = clamp(r.restPoint(wanted), min(position, t.Low[(k+1)*n+i]), max(position, t.High[(k+1)*n+i]))
	}
}

func (t *chunk) slope(row, joint, n int) float64 {
	return (t.Positions[(row+1)*n+joint] - t.Positions[row*n+joint]) / (t.Times[row+1] - t.Times[row])
}

// tangent is the cubic's velocity at a row, bounded so that the curve stays between its points.
func (t *chunk) tangent(row, joint, n int) float64 {
	switch row {
	case 0:
		bound := 3 * t.slope(row, joint, n)
		return clamp(t.Entry[joint], min(0, bound), max(0, bound))
	case t.Last:
		return 0
	case t.First:
		return t.slope(row, joint, n)
	}
	before, after := t.slope(row-1, joint, n), t.slope(row, joint, n)
	if before*after <= 0 {
		return 0
	}
	weight := (t.Times[row+1] - t.Times[row]) / (t.Times[row+1] - t.Times[row-1])
	bound := 3 * min(math.Abs(before), math.Abs(after))
	return clamp(weight*before+(1-weight)*after, -bound, bound)
}
