package motion

import (
	"time"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

// Tool is the kinematics of a group's tool in frame base. q holds the group's joints.
// No method allocates or keeps its arguments.
type Tool interface {
	// ToolPose gives the orientation as a quaternion (x, y, z, w).
	ToolPose(q []float64) (position [3]float64, orientation [4]float64)
	// ToolJacobian sets columns[i] to the derivative of the position by q[i].
	ToolJacobian(q []float64, columns [][3]float64) (position [3]float64)
	// Jacobian does so for the orientation too.
	Jacobian(q []float64, linear, angular [][3]float64) kinematics.Pose
}

// Config describes the device of a Controller.
type Config struct {
	// Groups share out the device's joints, in the driver's order.
	Groups []Checker
	// Scene is nil unless collisions are checked. The controller has it to itself.
	Scene  *collision.Scene
	Period time.Duration
	// EStopped starts with the e-stop engaged, and reports that.
	EStopped bool
}

// Setpoint is one target of a Stream.
type Setpoint struct {
	Group Group
	Seq   uint64
	// SessionNS is when the agent issued it, on its session's clock.
	SessionNS int64
	Values    []float64
}

// Verdict is what became of a setpoint.
type Verdict uint8

// The verdicts. All but the first two refuse the whole setpoint.
const (
	Taken        Verdict = iota + 1
	TakenClamped         // moved inside the envelopes first
	NoStream             // the group has no running Stream
	Malformed            // a value is not finite, the count is wrong, or a quaternion is no unit
	OutOfOrder           // seq did not rise, or in a Reliable stream not by one
	Stale                // issued before the order, or further from now than the watchdog
	Outside              // outside the envelopes in reject mode, or a gain out of range
)

// Applied reports whether the setpoint became the target.
func (v Verdict) Applied() bool { return v == Taken || v == TakenClamped }

// Violation is a value beyond an envelope. The zero value is no violation.
type Violation struct {
	Envelope Envelope
	// Joint indexes Limits.Joints, or is negative for the tool.
	Joint        int32
	Value, Bound float64
}
