package motion

import "math"

// move goes along a straight line in joint space. One limiter of its own runs along
// the line with the tightest joint's limits, so all joints start and arrive together.
type move struct {
	From, Direction vector // Direction's largest element is 1 in size
	Length          float64
	Along           axis
	// V, A and J are the rates along the line.
	SpeedScale, V, A, J float64
}

func (c *Controller) loadMove(g *group, order *Order) Cause {
	if len(order.Positions) != len(g.Axes) || !finite(order.Positions...) || !(order.SpeedScale >= 0 && order.SpeedScale <= 1) {
		return Invalid
	}
	if !c.screen(g, order.Positions) && c.checker.Limits.Reject {
		return OutOfEnvelope
	}
	g.confine(g.Arrival.Target[:], order.Positions)
	copy(g.state.Requested[:], order.Positions)
	g.Move = move{SpeedScale: order.SpeedScale}
	if order.SpeedScale == 0 {
		g.Move.SpeedScale = 1
	}
	return 0
}

// begin lays the line from where the group would come to rest.
func (m *move) begin(g *group) {
	m.From = g.rest
	for i := range g.Axes {
		m.Length = max(m.Length, math.Abs(g.Arrival.Target[i]-m.From[i]))
	}
	if m.done() {
		return
	}
	m.V, m.A, m.J = math.Inf(1), math.Inf(1), math.Inf(1)
	for i, r := range g.rates {
		m.Direction[i] = (g.Arrival.Target[i] - m.From[i]) / m.Length
		share := math.Abs(m.Direction[i])
		m.V, m.A, m.J = min(m.V, m.SpeedScale*r.v/share), min(m.A, r.a/share), min(m.J, r.j/share)
	}
}

func (m *move) done() bool { return m.Along.still() && math.Abs(m.Length-m.Along.P) <= onTarget }

func (m *move) aim(g *group, guard *toolGuard) {
	if !g.Begun {
		m.begin(g)
	}
	if m.done() {
		g.goal = g.Arrival.Target
		return
	}
	line := newRates(m.V, m.A, m.J)
	rest := line.restPoint(m.Along)
	if g.id == ArmGroup && guard.tool != nil && g.ToolSpeed > 0 {
		line.v = min(line.v, guard.cruise(g, m, m.Along.P), guard.cruise(g, m, rest))
	}
	m.Along = line.advance(m.Along, line.seek(m.Along, rest, m.Length))
	for i, r := range g.rates {
		d := m.Direction[i]
		g.goal[i] = r.restPoint(axis{m.From[i] + d*m.Along.P, d * m.Along.V, d * m.Along.A})
	}
	g.Tally.Fraction = clamp(m.Along.P/m.Length, 0, 1)
}
