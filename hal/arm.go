// Package hal holds the contracts that drivers implement: one for arms and one for cameras.
// Times are CLOCK_MONOTONIC nanoseconds, or simulated time in lockstep. Units are SI.
package hal

import "errors"

// ErrNoSample is what Arm.Read returns for a cycle without a good reading. The
// servo rides out a few in a row. Any other error is a fault and engages the e-stop.
var ErrNoSample = errors.New("no good reading in this cycle")

// Joint is an actuated joint, in radians or, if prismatic, metres.
type Joint struct {
	Name      string
	Prismatic bool
	Min, Max  float64
}

// ArmConfig is what a driver is told about its arm.
type ArmConfig struct {
	ID string
	// Joints fixes the order of every vector: the arm's joints, then the gripper's.
	Joints []Joint
	// Rest is the pose in which the arm parks, and in which a simulated arm starts.
	Rest []float64
	// Grasping names the joints that are meant to press on things, for as long as they hold them.
	Grasping []string
	// Base is set for a mobile base, whose joints are x, y and yaw. It takes Velocities. Their
	// positions are its odometry, and their velocities, read and commanded, are in its own frame.
	Base bool
	// URDF describes the arm, and Tip names its tool link.
	URDF []byte
	Tip  string
	// Options is the driver's own table of the configuration.
	Options Options
	// ConfigDir is where relative paths in Options start.
	ConfigDir string
	// StateDir is a directory that only the runtime's user can enter.
	StateDir string
}

// Kinds is a set of kinds of command.
type Kinds uint8

// The kinds of command. The servo turns every motion into the first of them that the device takes.
const (
	// Positions come with velocities, for feed-forward.
	Positions Kinds = 1 << iota
	// Impedances ask for the effort Stiffness × (Position − position) + Damping × (Velocity − velocity) + Effort.
	Impedances
	// Velocities come alone. A device that takes nothing else can only be streamed to.
	Velocities
)

// ArmInfo is what the runtime needs to know before it opens an arm.
type ArmInfo struct {
	RateHz float64
	// Simulated arms start with the e-stop released.
	Simulated bool
	// Takes are the kinds of command that the device obeys. None means Positions.
	Takes Kinds
	// MeasuresEffort promises State.Effort.
	MeasuresEffort bool
}

// ArmDriver makes arms of one kind.
type ArmDriver interface {
	// Describe checks the configuration and touches no device.
	Describe(ArmConfig) (ArmInfo, error)
	// Open runs in the servo process. It takes the device exclusively, or fails,
	// and causes neither motion nor release.
	Open(ArmConfig) (Arm, error)
	// MakeSafe runs in the gateway once a dead or hung servo has been reaped. It
	// leaves the arm as still as the device allows.
	MakeSafe(ArmConfig) error
}

// Resetter is an ArmDriver whose simulated arms are reset by their simulator. Any other's move to their rest pose.
type Resetter interface {
	// Reset runs in the gateway, with no action live. It returns once the servo has read the new pose
	// as Passive, or fails within a bounded time.
	Reset(ArmConfig) error
}

// State is one reading. The servo owns the slices, which have one element per joint.
type State struct {
	Position []float64
	Velocity []float64
	// Effort is in N·m or N.
	Effort []float64
	// Passive is set while the device ignores commands, as when it is limp and can be moved
	// by hand. The command is then set to each reading, so that nothing jumps afterwards.
	// A joint that grasps keeps its squeeze until it moves.
	Passive bool
}

// Command is one limited setpoint. The slices are valid during Write only.
type Command struct {
	Position []float64
	Velocity []float64
	// EStopped is set while the e-stop is engaged. Position still brakes, comes back to
	// a joint that is blocked, and holds.
	EStopped bool
	// InCommand is set while an action may move any joint.
	InCommand bool
	// Kinds has one kind for each joint, which the device takes. It and the rest are nil for a device that takes only Positions.
	Kinds                      []Kinds
	Stiffness, Damping, Effort []float64
}

// Arm is an open device. The servo calls Read, then Write, once per period from one
// thread. Both return within the period and allocate nothing unless they fail.
// No Write comes before the first good Read.
type Arm interface {
	Read(nowNS int64, state *State) error
	Write(nowNS int64, command *Command) error
	// Close leaves the arm holding where the device can.
	Close() error
}

// Clocked is an Arm whose own cycle starts each tick, in place of the servo's timer. A cycle stands for
// one period, however long it takes. While cycles are overdue the servo calls Read once a period. It
// calls Write as well only if Read fails or 100 ms have passed, so that a late device misses no command.
type Clocked interface {
	// AwaitCycle returns when a cycle has begun, with the time of that, or else at deadlineNS. It allocates nothing.
	AwaitCycle(deadlineNS int64) (beganNS int64, began bool)
}

// Dynamics is how a joint's own controller follows its commands: late, and no faster
// than lets it stop at the last one.
type Dynamics struct {
	// MaxAcceleration is 0 if there is no limit. Cause names the setting behind it.
	MaxAcceleration float64
	Cause           string
	DelayS          float64
}

// Sluggish is an Arm whose joints have limits of their own. At start-up the runtime
// logs them, and warns if the configuration asks for more.
type Sluggish interface {
	// Dynamics has one element per joint.
	Dynamics() []Dynamics
}

// Snapshotter is an Arm that can run in lockstep: it depends on nothing but its
// commands and the times that it is given.
type Snapshotter interface {
	Reset(seed uint64)
	Snapshot() []byte
	Restore(snapshot []byte) error
}
