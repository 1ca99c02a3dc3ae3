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
var brakeSamples = [...]float64{0, 0.1, 0.23, 0.4, 0.63, 1}

// vetoShares are what a guard keeps of the accelerations after each refusal.
var vetoShares = [...]float64{0.35, 0}

// closeLook is the share of the speed limit above which a brake is also checked between its samples.
const closeLook = 0.6

// Above coarsePeriod, in seconds, the Jacobian changes too much within a tick to give the tool's speed.
const coarsePeriod = 0.003

// jacobian is scratch space for a tool's kinematics.
type jacobian struct {
	Tool
	q       vector
	columns [packed.MaxJoints][3]float64
}

// linearise returns the tool's position at q, and leaves the Jacobian in columns.
func (t *jacobian) linearise(n int) [3]float64 { return t.ToolJacobian(t.q[:n], t.columns[:n]) }

// shift is how far the tool goes for a small step of the joints.
func (t *jacobian) shift(step []float64) (sum [3]float64) {
	for i, s := range step {
		column := &t.columns[i]
		sum[0], sum[1], sum[2] = sum[0]+s*column[0], sum[1]+s*column[1], sum[2]+s*column[2]
	}
	return sum
}

// toolGuard keeps a group's tool inside its box and under its speed limit. It holds only scratch space.
type toolGuard struct {
	*jacobian
	g       *group
	earlier [packed.MaxJoints][3]float64 // the columns of the probe before
	brakes  [packed.MaxJoints]brake
	// room is where the brakes may take the tool. Once widened, it includes where the tool is.
	room    Box
	widened bool
}

func newToolGuards(c *Controller) (all []guard) {
	for _, g := range c.groups {
		if g.Tool != nil {
			all = append(all, &toolGuard{jacobian: &g.tool, g: g})
		}
	}
	return all
}

func (t *toolGuard) idle() bool { return !t.g.seeking || t.g.ToolBox == nil && t.g.ToolSpeed == 0 }

// steer shortens the step from the rest point to the goal to the tool's speed, and bends it along the box's walls.
func (t *toolGuard) steer() {
	if t.idle() {
		return
	}
	g, n := t.g, len(t.g.Axes)
	var step vector
	excess := 1.0
	for i := range n {
		t.q[i], step[i] = g.rest[i], g.goal[i]-g.rest[i]
		excess = max(excess, math.Abs(step[i])/(restPointLead*g.rates[i].v))
	}
	position := t.linearise(n)
	if g.ToolSpeed > 0 {
		allowed := steerSpeed * g.ToolSpeed
		if g.leading {
			allowed *= restPointLead
		}
		if tooFast := length(t.shift(step[:n])) / g.dt / allowed; tooFast > excess {
			excess, g.guardedBy = tooFast, ToolSpeed
		}
	}
	for i := range n {
		step[i] /= excess
	}
	if g.ToolBox != nil {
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
	low, high := g.ToolBox.Min[direction]+steerMargin, g.ToolBox.Max[direction]-steerMargin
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
func (t *toolGuard) veto() (altered bool) {
	for _, share := range vetoShares {
		if t.idle() {
			break
		}
		v, ok := t.canBrake(t.g)
		if ok {
			return altered
		}
		t.g.restrain(v)
		t.g.cut(share)
		altered = true
	}
	return false
}

func (t *toolGuard) canBrake(g *group) (v Violation, ok bool) {
	ticks := 0.0
	for i, x := range g.Axes {
		t.brakes[i].plan(g.rates[i], x.next(g.acceleration[i]))
		ticks = max(ticks, t.brakes[i].ticks())
	}
	if g.ToolBox != nil {
		t.room, t.widened = g.ToolBox.grown(-vetoMargin), false
	}
	n, last := len(g.Axes), sample{}
	for i, share := range brakeSamples {
		copy(t.earlier[:n], t.columns[:n])
		next, v := t.probe(g, math.Round(share*ticks))
		if v.Envelope == NoEnvelope && i > 0 && g.ToolSpeed > 0 && max(next.speed, last.speed) > closeLook*g.ToolSpeed {
			v = t.between(g, brakeSamples[i-1]*ticks, share*ticks)
		}
		if v.Envelope == NoEnvelope && i > 0 && g.ToolBox != nil && !g.FirstRules {
			v = t.turns(g, &last, &next)
		}
		if v.Envelope != NoEnvelope {
			return v, false
		}
		last = next
	}
	return v, true
}

// between checks the tool's speed between two probes, with their Jacobians interpolated.
// It peaks sharply there when one of two joints that cancel each other stops first.
func (t *toolGuard) between(g *group, from, to float64) Violation {
	for _, share := range [...]float64{0.25, 0.5, 0.75} {
		tick := math.Round(from + share*(to-from))
		var sum [3]float64
		for i := range g.Axes {
			_, velocity := t.brakes[i].at(tick)
			for k := range sum {
				sum[k] += velocity * (t.earlier[i][k] + share*(t.columns[i][k]-t.earlier[i][k]))
			}
		}
		if speed := length(sum) / g.dt; speed > vetoSpeed*g.ToolSpeed {
			return Violation{ToolSpeed, ToolX, speed, vetoSpeed * g.ToolSpeed}
		}
	}
	return Violation{}
}

// turns checks the tool where it turns round between two probes, if it could reach a wall there.
func (t *toolGuard) turns(g *group, from, to *sample) (v Violation) {
	for k, step := range from.step {
		if v.Envelope != NoEnvelope || step*to.step[k] >= 0 {
			continue
		}
		ticks := (to.tick - from.tick) * step / (step - to.step[k])
		if reach := from.position[k] + step*ticks; reach < t.room.Min[k] || reach > t.room.Max[k] {
			for i := range g.Axes {
				t.q[i], _ = t.brakes[i].at(math.Round(from.tick + ticks))
			}
			position, _ := t.ToolPose(t.q[:len(g.Axes)])
			v = t.inRoom(g, position)
		}
	}
	return v
}

// sample is the tool at one whole tick of the planned brakes.
type sample struct {
	tick, speed    float64
	position, step [3]float64
}

func (t *toolGuard) probe(g *group, tick float64) (s sample, v Violation) {
	n := len(g.Axes)
	var velocity vector
	for i := range n {
		t.q[i], velocity[i] = t.brakes[i].at(tick)
	}
	s.tick, s.position = tick, t.linearise(n)
	s.step = t.shift(velocity[:n])
	s.speed = length(s.step) / g.dt
	if g.dt > coarsePeriod {
		for i := range n {
			t.q[i] -= velocity[i]
		}
		before, _ := t.ToolPose(t.q[:n])
		s.speed = distance(before, s.position) / g.dt
	}
	if g.ToolSpeed > 0 && s.speed > vetoSpeed*g.ToolSpeed {
		return s, Violation{ToolSpeed, ToolX, s.speed, vetoSpeed * g.ToolSpeed}
	}
	if g.ToolBox != nil {
		v = t.inRoom(g, s.position)
	}
	return s, v
}

func (t *toolGuard) inRoom(g *group, position [3]float64) Violation {
	v, ok := t.room.check(position)
	if !ok && !t.widened {
		// A tool that is already outside may stay or come back.
		t.room.include(t.commanded(g))
		t.widened = true
		v, _ = t.room.check(position)
	}
	return v
}

// commanded is where the last command put the tool.
func (t *toolGuard) commanded(g *group) [3]float64 {
	for i, x := range g.Axes {
		t.q[i] = x.P
	}
	position, _ := t.ToolPose(t.q[:len(g.Axes)])
	return position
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
