package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// The guard steers by the inner margins and vetoes by the outer ones. What is left between
// those and the limits covers the path between the samples of a brake.
const (
	steerMargin, vetoMargin = 0.002, 0.001 // metres inside the box
	steerSpeed, vetoSpeed   = 0.92, 0.96   // of the tool's speed limit
	// While a joint speeds up, its rest point runs up to twice as fast as it does.
	restPointLead = 2
	// pullBack is the share of an outward step by which a tool beyond the margin is led back in.
	pullBack = 0.1
)

// brakeSamples are the shares of a brake's duration at which the tool is checked.
var brakeSamples = [...]float64{1, 0.12, 0.25, 0.4, 0.6, 0}

// toolGuard keeps the tool inside its box and under its speed limit. It holds only scratch space.
type toolGuard struct {
	tool    Tool
	box     *Box
	dt      float64
	q       vector
	columns [packed.MaxJoints][3]float64
	brakes  [packed.MaxJoints]brake
}

// linearise returns the tool's position at q, and leaves the Jacobian in columns.
func (t *toolGuard) linearise(n int) [3]float64 { return t.tool.ToolJacobian(t.q[:n], t.columns[:n]) }

// shift is how far the tool goes for a small step of the joints.
func (t *toolGuard) shift(step []float64) (sum [3]float64) {
	for i, s := range step {
		column := &t.columns[i]
		sum[0], sum[1], sum[2] = sum[0]+s*column[0], sum[1]+s*column[1], sum[2]+s*column[2]
	}
	return sum
}

// cruise is the speed along a move's line, per tick, that the tool's limit allows at a point of it.
func (t *toolGuard) cruise(g *group, m *move, along float64) float64 {
	n := len(g.Axes)
	for i := range n {
		t.q[i] = m.From[i] + m.Direction[i]*along
	}
	t.linearise(n)
	return steerSpeed * g.ToolSpeed * t.dt / length(t.shift(m.Direction[:n]))
}

// steer shortens the step from the rest point to the goal to the tool's speed, and bends it along the box's walls.
func (t *toolGuard) steer(g *group) {
	n := len(g.Axes)
	var step vector
	excess := 1.0
	for i := range n {
		t.q[i], step[i] = g.rest[i], g.goal[i]-g.rest[i]
		excess = max(excess, math.Abs(step[i])/(restPointLead*g.rates[i].v))
	}
	position := t.linearise(n)
	if g.ToolSpeed > 0 {
		allowed := steerSpeed * g.ToolSpeed
		if g.Kind == Move || g.Kind == Follow {
			allowed *= restPointLead
		}
		excess = max(excess, length(t.shift(step[:n]))/t.dt/allowed)
	}
	for i := range n {
		step[i] /= excess
	}
	if t.box != nil {
		for direction, p := range position {
			t.slide(g, step[:n], direction, p)
		}
	}
	for i := range n {
		g.goal[i] = g.rest[i] + step[i]
	}
}

// slide removes from step the least joint motion that keeps the tool, now at p, inside two opposite walls.
func (t *toolGuard) slide(g *group, step []float64, direction int, p float64) {
	shift := t.shift(step)[direction]
	low, high := t.box.Min[direction]+steerMargin, t.box.Max[direction]-steerMargin
	var correction, wall float64
	switch {
	case shift > 0 && p+shift > high:
		correction, wall = max(high-p, -pullBack*shift)-shift, high
	case shift < 0 && p+shift < low:
		correction, wall = min(low-p, -pullBack*shift)-shift, low
	default:
		return
	}
	reach := 0.0
	for i := range step {
		reach += t.columns[i][direction] * t.columns[i][direction]
	}
	if reach == 0 {
		return
	}
	for i := range step {
		step[i] += correction * t.columns[i][direction] / reach
	}
	g.restrain(Violation{ToolPosition, int32(ToolX - direction), p + shift, wall})
}

// veto keeps the accelerations only if the arm could still brake inside the tool's envelopes
// afterwards. Otherwise it tries a part of them, and then brakes, which an earlier tick found safe.
func (t *toolGuard) veto(g *group, accelerations *vector) {
	for _, share := range [...]float64{0.35, 0} {
		v, ok := t.canBrake(g, accelerations)
		if ok {
			return
		}
		g.restrain(v)
		for i, x := range g.Axes {
			braking := g.rates[i].towards(x, 0)
			accelerations[i] = braking + share*(accelerations[i]-braking)
		}
	}
}

func (t *toolGuard) canBrake(g *group, accelerations *vector) (v Violation, ok bool) {
	n, ticks := len(g.Axes), 0.0
	for i, x := range g.Axes {
		t.brakes[i].plan(g.rates[i], x.next(accelerations[i]))
		ticks = max(ticks, t.brakes[i].ticks())
	}
	var velocity vector
	var room Box
	widened := false
	if t.box != nil {
		room = t.box.grown(-vetoMargin)
	}
	for _, share := range brakeSamples {
		for i := range n {
			t.q[i], velocity[i] = t.brakes[i].at(math.Round(share * ticks))
		}
		position := t.linearise(n)
		if speed := length(t.shift(velocity[:n])) / t.dt; g.ToolSpeed > 0 && speed > vetoSpeed*g.ToolSpeed {
			return Violation{ToolSpeed, ToolX, speed, vetoSpeed * g.ToolSpeed}, false
		}
		if t.box == nil {
			continue
		}
		if v, ok = room.check(position); !ok && !widened {
			// A tool that is already outside may stay or come back.
			room.include(t.commanded(g))
			widened = true
			v, ok = room.check(position)
		}
		if !ok {
			return v, false
		}
	}
	return Violation{}, true
}

// commanded is where the last command put the tool.
func (t *toolGuard) commanded(g *group) [3]float64 {
	for i, x := range g.Axes {
		t.q[i] = x.P
	}
	return t.linearise(len(g.Axes))
}

func (b Box) grown(by float64) Box {
	for i := range b.Min {
		b.Min[i], b.Max[i] = b.Min[i]-by, b.Max[i]+by
	}
	return b
}

func (b *Box) include(position [3]float64) {
	for i, p := range position {
		b.Min[i], b.Max[i] = min(b.Min[i], p), max(b.Max[i], p)
	}
}

func length(v [3]float64) float64 { return math.Sqrt(v[0]*v[0] + v[1]*v[1] + v[2]*v[2]) }

func distance(a, b [3]float64) float64 {
	return length([3]float64{a[0] - b[0], a[1] - b[1], a[2] - b[2]})
}
