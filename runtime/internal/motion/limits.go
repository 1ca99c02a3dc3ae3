// Package motion is the servo's logic: who may move an arm, and how it moves.
// It is pure. It takes inputs and a time, and a tick never allocates. docs/motion.md describes the behaviour.
package motion

import "github.com/awp-edge/awp-edge/hal"

// JointLimits bound one joint, in radians or metres and seconds. A continuous joint
// has infinite Min and Max.
type JointLimits struct {
	Min, Max          float64
	MaxVelocity       float64
	MaxAcceleration   float64
	MaxJerk           float64
	MaxFollowingError float64
	// Tolerance is how far the joint may sag: from a target, and past its range.
	Tolerance float64
	// MaxSqueeze is how far the command stays beyond a joint that grasps something. It is 0 for other joints.
	MaxSqueeze float64
	// Wraps is set if a reading may be off by whole turns.
	Wraps bool
	Impedance
}

// Impedance bounds a joint whose device takes impedances. Efforts are in N·m or N.
type Impedance struct {
	MaxStiffness, MaxDamping float64
	MaxEffort, MaxEffortRate float64
	// These hold the joint on a device that takes no positions. A stop by damping has HoldDamping alone.
	HoldStiffness, HoldDamping float64
}

// LongestStopSeconds bounds a stop: braking from full speed and full acceleration the wrong way,
// waiting for a late joint, and gliding back to a blocked one.
func (l *JointLimits) LongestStopSeconds() float64 {
	braking := l.MaxVelocity/l.MaxAcceleration + 3*l.MaxAcceleration/l.MaxJerk
	return 3*braking + settleSeconds + min(l.MaxFollowingError, l.Max-l.Min)/l.MaxVelocity
}

// Box is an axis-aligned region of frame base, in metres.
type Box struct{ Min, Max [3]float64 }

// Limits are all the envelopes of one group.
type Limits struct {
	Joints []JointLimits
	// ToolBox is nil, and MaxToolSpeed zero, where the tool is not bounded.
	ToolBox      *Box
	MaxToolSpeed float64
	// Reject refuses a request outside the envelopes. Otherwise it is clamped.
	Reject bool
	// RejectFast also refuses a position, pose or joint velocity that is too fast for the tool. Otherwise it is slowed.
	RejectFast bool
	// Takes is what the device takes. None means positions.
	Takes hal.Kinds
	// Damps makes a stop leave the joints to their damping. Otherwise they brake to a hold.
	Damps bool
	// Drives has, for each joint of a mobile base, its place in a twist, or -1 if it may not move. It is nil for any other group.
	Drives []int
	// FirstRules replays a bundle of format 1 as it ran: a move starts from rest, each chunk
	// starts the fade afresh, none is slowed, and a quaternion's w is never negative.
	FirstRules bool
}

// Placed reports whether the device can be told where to be.
func (l *Limits) Placed() bool { return l.Takes != hal.Velocities }
