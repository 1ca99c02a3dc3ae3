package client

import (
	"fmt"
	"math"
	"slices"
)

// Control is a kind of command.
type Control string

// The kinds of command, and what Servo.Send takes for each.
const (
	PositionControl  Control = "position"  // one for each joint
	VelocityControl  Control = "velocity"  // one for each joint
	PoseControl      Control = "pose"      // the tool's x, y, z, and then its unit quaternion x, y, z, w
	TwistControl     Control = "twist"     // the linear and then the angular velocity of the tool, or of a base
	ImpedanceControl Control = "impedance" // see Servo.SendImpedance
)

// Impedance asks each joint for the effort Stiffness × (Position − measured) + Damping × (Velocity − measured) + Effort.
// A list of one value is for all joints. Velocity and Effort may be nil, for zeros.
type Impedance struct {
	Position, Velocity, Stiffness, Damping, Effort []float64
}

// unitTolerance is the servo's.
const unitTolerance = 0.02

var (
	poseNames  = []string{"x", "y", "z", "qx", "qy", "qz", "qw"}
	twistNames = []string{"vx", "vy", "vz", "wx", "wy", "wz"}
)

// valueNames are those of an embodiment's share of a vector.
func (p *part) valueNames(control Control) []string {
	switch control {
	case PoseControl:
		return poseNames
	case TwistControl:
		return twistNames
	}
	return p.schema.JointNames
}

// check judges an embodiment's packed setpoint.
func (p *part) check(control Control, values []float64) error {
	if control == PoseControl {
		return checkUnit(values[3:])
	}
	n := len(p.schema.JointNames)
	for i := 0; control == ImpedanceControl && i < n; i++ {
		if value, most := values[2*n+i], p.schema.MaxStiffness.of(i); value < 0 || value > most {
			return fmt.Errorf("the stiffness of %s is %g, outside 0 to %g for %s", p.schema.JointNames[i], value, most, p.ID)
		}
		if value, most := values[3*n+i], p.schema.MaxDamping.of(i); value < 0 || value > most {
			return fmt.Errorf("the damping of %s is %g, outside 0 to %g for %s", p.schema.JointNames[i], value, most, p.ID)
		}
	}
	return nil
}

// takes says why not. It is for lockstep, where the world hears of no stream before its first setpoint.
func (p *part) takes(control Control) error {
	var taken []Control
	for _, declared := range p.schema.Controls {
		taken = append(taken, declared.Name)
	}
	if !slices.Contains(taken, control) {
		return fmt.Errorf("%s does not take %s commands in lockstep mode; it takes %q", p.ID, control, taken)
	}
	return nil
}

func checkUnit(q []float64) error {
	if length := math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3])); math.Abs(length-1) > unitTolerance {
		return fmt.Errorf("the quaternion has length %g, but an orientation is a unit quaternion x, y, z, w", length)
	}
	return nil
}

// checkVector wants one finite value for each name.
func checkVector(what string, values []float64, names []string) error {
	if len(values) != len(names) {
		return fmt.Errorf("the %s has %d values, but needs %d, for %v", what, len(values), len(names), names)
	}
	for i, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("the %s of %s is %v", what, names[i], value)
		}
	}
	return nil
}
