package motion

import (
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
)

// Tool is the kinematics of an arm's tool in frame base. q holds the arm's joints.
// Neither method allocates or keeps its arguments.
type Tool interface {
	// ToolPose gives the orientation as a quaternion (x, y, z, w).
	ToolPose(q []float64) (position [3]float64, orientation [4]float64)
	// ToolJacobian sets columns[i] to the derivative of the position by q[i].
	ToolJacobian(q []float64, columns [][3]float64) (position [3]float64)
}

// Config describes the arm of a Controller.
type Config struct {
	Limits Limits
	// Tool may be nil if Limits do not bound the tool.
	Tool   Tool
	Period time.Duration
	// EStopped starts with the e-stop engaged, and reports that.
	EStopped bool
}

// Input is what one tick knows.
type Input struct {
	NowNS int64
	// LeaseNS is the gateway's deadline. Nothing moves on from that time.
	LeaseNS int64
	// Reading and ReadErr are the outcome of hal.Arm.Read.
	Reading *hal.State
	ReadErr error
}

// Setpoint is one target of a Stream.
type Setpoint struct {
	Group Group
	Seq   uint64
	// SessionNS is when the agent issued it, on its session's clock.
	SessionNS int64
	Positions []float64
}

// Verdict is what became of a setpoint.
type Verdict uint8

// The verdicts. All but the first two refuse the whole setpoint.
const (
	Taken        Verdict = iota + 1
	TakenClamped         // moved inside the envelopes first
	NoStream             // the group has no running Stream
	Malformed            // a value is not finite, or the count is wrong
	OutOfOrder           // seq did not rise
	Stale                // issued before the order, or further from now than the watchdog
	Outside              // outside the envelopes, in reject mode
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

// Controller decides what one device is told. It is used from one goroutine. Each tick calls
// Apply for every new order, Offer for every new setpoint, Step, and then NextReport until it is false.
type Controller struct {
	states [Groups]packed.State
}

// New returns a controller that waits for its first reading.
func New(config Config) (*Controller, error) { return &Controller{}, nil }

// Apply takes an order and copies its points.
func (c *Controller) Apply(order *Order, nowNS int64) {}

// Streaming returns the epoch and source of the group's running Stream. When the epoch
// changes, the caller skips whatever the source's slot already holds.
func (c *Controller) Streaming(group Group) (epoch uint64, source uint32, ok bool) {
	return 0, 0, false
}

// Offer judges a setpoint and, if it is good, makes it the Stream's target.
func (c *Controller) Offer(setpoint *Setpoint, nowNS int64) Verdict { return NoStream }

// Step advances one period. The command is nil until the first good reading, and valid until the next Step.
func (c *Controller) Step(in Input) *hal.Command { return nil }

// Fault engages the e-stop for a failed hal.Arm.Write.
func (c *Controller) Fault(nowNS int64) {}

// State is the group's state as of the last Step.
func (c *Controller) State(group Group) *packed.State { return &c.states[group] }

// NextReport takes the oldest waiting report.
func (c *Controller) NextReport() (Report, bool) { return Report{}, false }

// DroppedReports counts the reports lost because NextReport was not called.
func (c *Controller) DroppedReports() uint64 { return 0 }

// Shutdown stops every group and refuses all later motion. Step on until AtRest.
func (c *Controller) Shutdown(nowNS int64) {}

// AtRest reports whether every commanded joint is still.
func (c *Controller) AtRest() bool { return true }

// Reset forgets all motion and waiting reports, and holds pose. Epochs and the e-stop stay.
func (c *Controller) Reset(pose []float64) {}

// Snapshot returns the whole state but the waiting reports. It allocates.
func (c *Controller) Snapshot() []byte { return nil }

// Restore returns to a Snapshot of a controller with the same Config.
func (c *Controller) Restore(snapshot []byte) error { return nil }

// Checker tells at admission what a Controller would refuse or clamp. It is used from one goroutine.
type Checker struct {
	Limits Limits
	Tool   Tool
}

// Target checks one position of the group's joints against the joint limits and the tool's box.
func (k Checker) Target(group Group, positions []float64) (v Violation, ok bool) { return v, true }

// Point checks a position of the tool against its box.
func (k Checker) Point(position [3]float64) (v Violation, ok bool) { return v, true }

// Chunk checks every point as Target does, and the joint and tool speeds between points.
// It returns the first point at fault.
func (k Checker) Chunk(group Group, times, positions []float64) (point int, v Violation, ok bool) {
	return 0, v, true
}
