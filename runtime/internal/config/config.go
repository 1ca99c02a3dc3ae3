// Package config reads and checks a robot's TOML file.
package config

import (
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// Robot is a checked configuration with every default filled in.
type Robot struct {
	Name string
	// SchemasByReference moves each action's params_schema to the manifest's $defs.
	SchemasByReference bool

	Arms     []Arm
	Cameras  []Camera
	Sensors  []Sensor
	Safety   Safety
	Network  Network
	Audit    Audit
	Realtime Realtime
}

// Arm is one device and its servo, also a body or a mobile base. It survives a round trip through encoding/gob,
// which is how the servo process receives it.
type Arm struct {
	Driver string
	Device hal.ArmConfig // StateDir is set by the runtime
	Info   hal.ArmInfo
	// Groups share out Device.Joints, in order. The first has the arm's ID.
	Groups          []Group
	MaxActionRateHz float64
	// Collision is nil unless collisions are checked.
	Collision *collision.Spec
	// Unguarded tells the user what those checks leave out.
	Unguarded []string
	// AnswerWait is how far into a tick the servo may wait for the setpoint that answers its state.
	AnswerWait time.Duration
}

// Kind is a kind of embodiment, as the manifest names it.
type Kind string

// The kinds of embodiment.
const (
	Manipulator Kind = "manipulator"
	Gripper     Kind = "gripper"
	Body        Kind = "body" // joints without a tool, such as legs
	Base        Kind = "mobile_base"
)

// Group is the joints of one embodiment.
type Group struct {
	ID   string
	Kind Kind
	// First is the index of its first joint in the device.
	First     int
	Limits    motion.Limits
	MovesTool bool
	// Track is the mode of a stream that names none.
	Track bool
	// Closed and Open are a gripper's positions at each end of travel.
	Closed, Open []float64
}

// Part is a group's share of a list that has an element for each joint of its device.
func Part[T any](g *Group, all []T) []T { return all[g.First:][:len(g.Limits.Joints)] }

// Period is the length of the servo's tick.
func (a *Arm) Period() time.Duration { return time.Duration(float64(time.Second) / a.Info.RateHz) }

// NewScene is nil unless collisions are checked.
func (a *Arm) NewScene(chain *kinematics.Chain) *collision.Scene {
	if a.Collision == nil {
		return nil
	}
	return collision.NewScene(a.Collision, chain)
}

// Kinematics returns the arm's chain, and each group as the servo knows it.
func (a *Arm) Kinematics() (*kinematics.Chain, []motion.Checker, error) {
	chain, err := kinematics.Load(a.Device.URDF, a.Device.Tip, a.Device.Joints)
	checkers := make([]motion.Checker, len(a.Groups))
	for i, g := range a.Groups {
		if checkers[i].Limits = g.Limits; g.MovesTool {
			checkers[i].Tool = chain
		}
	}
	return chain, checkers, err
}

// Camera is one sensor. It is published as channels ID and ID_jpeg.
type Camera struct {
	Source
	Driver string
	Device hal.CameraConfig // StateDir and Scene are set by the runtime
	Info   hal.CameraInfo
}

// Safety holds the timeouts that stop an arm.
type Safety struct {
	SessionWatchdog time.Duration // silence on the control channel
	CommandWatchdog time.Duration // silence on a command channel
	Lease           time.Duration // silence of the gateway
	ServoHang       time.Duration // standstill of a servo's loop; 0 lets the servo's priority decide
	ReconnectWindow time.Duration
	Heartbeat       time.Duration
	ApprovalTimeout time.Duration
	MaxBasisAge     time.Duration
	// MaxActionDuration is the longest that a move may take.
	MaxActionDuration time.Duration
	// RequireBasis refuses submissions without basis_ts_mono_ns. On for hardware.
	RequireBasis bool
}

// Network says who may connect, and how.
type Network struct {
	Listen string
	// Bindings are the stream bindings on offer, in order of preference. Inline always follows.
	Bindings []Binding
	// CertFile and KeyFile turn on TLS. ClientCAFile adds mutual TLS.
	CertFile, KeyFile, ClientCAFile string
	// AllowedOrigins are the web pages, beside the console, that may connect.
	AllowedOrigins []string
	// AgentGroup, a name or a number, opens the state directory's agent/ to that group's users.
	AgentGroup string
}

// Binding is one stream binding on offer.
type Binding struct {
	Name          string
	Channels      []string // nil for all
	MaxFrameBytes int
	// FitsEveryFrame is false if MaxFrameBytes may keep a channel off the binding.
	FitsEveryFrame bool
}

// Audit is the log's policy.
type Audit struct {
	// Payloads makes each log a replay bundle.
	Payloads bool
	// Summary makes one record of each run of frames.
	Summary     bool
	BudgetBytes int64
	Retention   time.Duration
	RedactPaths []string
}

// Realtime is what the servo and control threads ask of the scheduler.
type Realtime struct {
	ServoPriority, ControlPriority int           // SCHED_FIFO; 0 asks for none
	ServoCPUs                      []int         // one per arm, or empty for no pinning
	EarlyWake                      time.Duration // the servo spins for this long before each tick
	KeepCPUsAwake                  bool
}
