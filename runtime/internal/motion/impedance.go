package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
)

// yield says what a group's joints give way to.
type yield uint8

const (
	rigid   yield = iota // nothing: they follow the limiter
	impeded              // the impedance law's springs
	damped               // anything, slowly
)

// spring is one joint's impedance.
type spring struct{ Position, Velocity, Stiffness, Damping, Effort float64 }

type impedance = [packed.MaxJoints]spring

func (s *spring) at(position, velocity float64) float64 {
	return s.Stiffness*(s.Position-position) + s.Damping*(s.Velocity-velocity) + s.Effort
}

// impedanceLaw takes positions, velocities, stiffnesses, dampings and efforts, one list after
// the other. The target may be anywhere: what is bounded is the effort that it causes.
type impedanceLaw struct {
	g     *group
	Asked impedance
}

func newImpedanceLaw(g *group) law {
	if g.Takes&hal.Impedances == 0 {
		return nil
	}
	return &impedanceLaw{g: g}
}

func (m *impedanceLaw) accept(order Order, _ int64) Cause { return streamsOnly(&order) }

func (m *impedanceLaw) offer(values []float64) Verdict {
	g, n := m.g, len(m.g.Joints)
	if len(values) != 5*n {
		return Malformed
	}
	for i := range g.Joints {
		l := &g.Joints[i]
		for _, gain := range [...]Violation{{Stiffness, int32(i), values[2*n+i], l.MaxStiffness}, {Damping, int32(i), values[3*n+i], l.MaxDamping}} {
			if gain.Bound = clamp(gain.Value, 0, gain.Bound); gain.Bound != gain.Value {
				g.outside(gain)
				return Outside // no other gain would do what this one was meant to
			}
		}
	}
	for i := range n {
		bounded := func(list int) float64 { return clamp(values[list*n+i], -farthest, farthest) }
		m.Asked[i] = spring{bounded(0), bounded(1), values[2*n+i], values[3*n+i], bounded(4)}
	}
	copy(g.state.Requested[:n], values)
	return Taken
}

func (m *impedanceLaw) step(int64) {
	if g := m.g; g.Stream.Taken > 0 {
		g.Yield = impeded
		copy(g.asked[:len(g.Joints)], m.Asked[:])
	} else if g.Yield == impeded { // the stream before has no say any more
		g.stop()
	}
}

func (*impedanceLaw) outcome() Cause { return 0 }

// output turns the group's part of the command, which is the limiter's, into a kind that the device takes.
// The state's Applied stays the limiter's, since moves are planned from it and a spring's target may be anywhere.
func (g *group) output(command *hal.Command) {
	for i := range g.Joints {
		j, l, kind := g.first+i, &g.Joints[i], hal.Impedances
		s := spring{Position: command.Position[j], Velocity: command.Velocity[j]}
		switch {
		case g.Yield == impeded:
			s = g.asked[i]
		case g.Yield == damped:
			s.Velocity, s.Damping = 0, l.HoldDamping
		case !g.Placed():
			kind = hal.Velocities
		case g.Takes&hal.Positions != 0:
			kind = hal.Positions
		default:
			s.Stiffness, s.Damping = l.HoldStiffness, l.HoldDamping
		}
		if kind == hal.Impedances {
			g.boundEffort(i, &s)
		}
		g.Sent[i] = s
		command.Kinds[j], command.Position[j], command.Velocity[j] = kind, s.Position, s.Velocity
		command.Stiffness[j], command.Damping[j], command.Effort[j] = s.Stiffness, s.Damping, s.Effort
	}
}

// boundEffort limits the effort that a spring asks of the joint where it is, and how much that differs from
// the last spring's there. So it is the commands' changes that are slowed, and not the joint's own reaction.
func (g *group) boundEffort(joint int, s *spring) {
	l, position, velocity := &g.Joints[joint], g.state.Position[joint], g.state.Velocity[joint]
	asked, before, step := s.at(position, velocity), g.Sent[joint].at(position, velocity), l.MaxEffortRate*g.dt
	effort := clamp(clamp(asked, before-step, before+step), -l.MaxEffort, l.MaxEffort)
	if effort == asked {
		return
	}
	if math.Abs(asked) > l.MaxEffort {
		g.restrain(Violation{Effort, int32(joint), math.Abs(asked), l.MaxEffort})
		g.state.Limits[joint] = uint8(Effort)
	} else {
		g.state.Status, g.state.Limits[joint] = g.state.Status|packed.Clamped, uint8(EffortRate)
	}
	// The target comes towards the joint first, so that the device need not cancel one large term with another.
	if s.Stiffness > 0 {
		s.Position = clamp(s.Position+(effort-asked)/s.Stiffness, min(s.Position, position), max(s.Position, position))
	}
	s.Effort += effort - s.at(position, velocity)
}
