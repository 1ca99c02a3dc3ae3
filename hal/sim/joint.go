package sim

import (
	"math"

	"github.com/awp-edge/awp-edge/hal"
)

// jointState has a fixed size, for snapshots.
type jointState struct {
	Position, Velocity, TargetPosition, TargetVelocity float64
	Stiffness, Damping, Effort                         float64
	Kind                                               hal.Kinds
}

// mechanics are those of a joint that moves alone, without gravity.
type mechanics struct {
	inertia, friction float64
	// stiffness turns the distance from a commanded position into the effort that is read.
	stiffness float64
}

// The inertias are those that the default hold gains damp critically.
var (
	revolute  = mechanics{inertia: 0.02, friction: 0.1, stiffness: 100}
	prismatic = mechanics{inertia: 0.4, friction: 2, stiffness: 2000}
)

func mechanicsOf(joint hal.Joint) *mechanics {
	if joint.Prismatic {
		return &prismatic
	}
	return &revolute
}

// yield takes an implicit Euler step under an impedance, which is stable for any gain and any step.
func (j *jointState) yield(m *mechanics, seconds float64) {
	drive := j.Stiffness*(j.TargetPosition-j.Position) + j.Damping*j.TargetVelocity + j.Effort
	j.Velocity = (m.inertia*j.Velocity + seconds*drive) / (m.inertia + seconds*(m.friction+j.Damping+seconds*j.Stiffness))
	if math.Abs(j.Velocity) < 1e-12 {
		j.Velocity = 0
	}
	j.Position += seconds * j.Velocity
}

func (j *jointState) effort(m *mechanics) float64 {
	switch j.Kind {
	case hal.Impedances:
		return j.Stiffness*(j.TargetPosition-j.Position) + j.Damping*(j.TargetVelocity-j.Velocity) + j.Effort
	case hal.Velocities:
		return m.friction * j.Velocity
	default:
		return m.stiffness * (j.TargetPosition - j.Position)
	}
}

// approach arrives exactly in the end, so that a holding arm is perfectly still.
func approach(value, target, remaining float64) float64 {
	if gap := (value - target) * remaining; math.Abs(gap) > 1e-9 {
		return target + gap
	}
	return target
}
