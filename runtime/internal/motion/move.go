package motion

import (
	"cmp"
	"math"
)

// move goes along a straight line in joint space. One limiter of its own runs along
// the line with the tightest joint's limits, so all joints start and arrive together.
type move struct {
	From, Direction vector // Direction's largest element is 1 in size
	Length          float64
	Along           axis
	// V, A and J are the rates along the line.
	SpeedScale, V, A, J float64
}

func (m *move) load(g *group, order *Order, target *vector) Cause {
	if len(order.Positions) != len(g.Axes) || !finite(order.Positions...) || !(order.SpeedScale >= 0 && order.SpeedScale <= 1) {
		return Invalid
	}
	if g.screen(order.Positions) == Outside {
		return OutOfEnvelope
	}
	g.confine(target[:], order.Positions)
	copy(g.state.Requested[:], order.Positions)
	*m = move{SpeedScale: cmp.Or(order.SpeedScale, 1)}
	return 0
}

// begin lays the line. Motion towards the target goes on along it, and it starts where the rest would brake to.
func (m *move) begin(g *group, target *vector) {
	m.lay(g, target, func(i int) float64 { return g.Axes[i].P })
	along, square := axis{}, 0.0
	for i, x := range g.Axes {
		d := m.Direction[i]
		along.V, along.A, square = along.V+d*x.V, along.A+d*x.A, square+d*d
	}
	if along.V > 0 && !g.FirstRules {
		m.Along = axis{0, along.V / square, along.A / square}
	}
	m.lay(g, target, func(i int) float64 {
		x, d := g.Axes[i], m.Direction[i]
		return g.rates[i].restPoint(axis{x.P, x.V - d*m.Along.V, x.A - d*m.Along.A})
	})
	if m.Length <= onTarget {
		m.Along = axis{}
		return
	}
	m.V, m.A, m.J = math.Inf(1), math.Inf(1), math.Inf(1)
	for i, r := range g.rates {
		share := math.Abs(m.Direction[i])
		m.V, m.A, m.J = min(m.V, m.SpeedScale*r.v/share), min(m.A, r.a/share), min(m.J, r.j/share)
	}
}

func (m *move) lay(g *group, target *vector, from func(joint int) float64) {
	m.Length = 0
	for i := range g.Axes {
		m.From[i] = from(i)
		m.Length = max(m.Length, math.Abs(target[i]-m.From[i]))
	}
	for i := range g.Axes {
		m.Direction[i] = (target[i] - m.From[i]) / max(m.Length, onTarget)
	}
}

func (m *move) done() bool { return m.Along.still() && math.Abs(m.Length-m.Along.P) <= onTarget }

func (m *move) aim(g *group, target *vector) {
	if !g.Begun {
		m.begin(g, target)
	}
	if m.done() {
		g.goal = *target
		return
	}
	line := newRates(m.V, m.A, m.J)
	rest := line.restPoint(m.Along)
	if g.ToolSpeed > 0 {
		line.v = min(line.v, m.cruise(g, m.Along.P), m.cruise(g, rest))
	}
	m.Along = line.advance(m.Along, line.seek(m.Along, rest, m.Length))
	for i, r := range g.rates {
		d := m.Direction[i]
		g.goal[i] = r.restPoint(axis{m.From[i] + d*m.Along.P, d * m.Along.V, d * m.Along.A})
	}
	g.Tally.Fraction = clamp(m.Along.P/m.Length, 0, 1)
}

// cruise is the speed along the line, per tick, that the tool's limit allows at a point of it.
func (m *move) cruise(g *group, along float64) float64 {
	n := len(g.Axes)
	for i := range n {
		g.tool.q[i] = m.From[i] + m.Direction[i]*along
	}
	g.tool.linearise(n)
	return steerSpeed * g.ToolSpeed * g.dt / length(g.tool.shift(m.Direction[:n]))
}
