package motion

// A law turns one kind of command into goals for its group's limiter, which keeps every
// joint limit whatever the goals are. Its exported fields are in a Snapshot. No method allocates.
type law interface {
	// accept loads an order that moves, or returns why it is refused.
	accept(order Order, nowNS int64) Cause
	// offer takes a Stream's setpoint, which is fresh, in order and finite.
	offer(values []float64) Verdict
	// step sets the group's goal, which is its rest point until then.
	step(nowNS int64)
	// outcome is why the epoch has ended by itself, or 0.
	outcome() Cause
}

// Control is a kind of command.
type Control uint8

// The kinds of command.
const (
	Position Control = iota
	Velocity
	Pose
	Twist
	Impede
)

// laws makes a group's law for each Control, or nil if the group cannot obey it.
var laws = []func(*group) law{
	Position: newPositionLaw,
	Velocity: newVelocityLaw,
	Pose:     newPoseLaw,
	Twist:    newTwistLaw,
	Impede:   newImpedanceLaw,
}

// Obeys reports whether the group has a law for a kind of command.
func (k *Checker) Obeys(control Control) bool { return laws[control](&group{Checker: *k}) != nil }

// A guard keeps the robot able to stop in time. It sees every group, after all laws. No method allocates.
type guard interface {
	// steer may bend the goals of the groups that are seeking, so that veto seldom has to act.
	steer()
	// veto may cut their accelerations, down to braking, which an earlier tick has found safe.
	// It reports whether it kept a part of them, which other guards have not seen.
	veto() (altered bool)
}

// guards makes the guards of each kind that a device's configuration asks for.
var guards = []func(*Controller) []guard{
	newToolGuards,
	newClearanceGuards,
}
