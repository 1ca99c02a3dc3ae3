// Package config reads and checks a robot's TOML file.
package config

import (
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// Robot is a checked configuration with every default filled in.
type Robot struct {
	Name     string
	Arms     []Arm
	Cameras  []Camera
	Safety   Safety
	Network  Network
	Audit    Audit
	Realtime Realtime
}

// Arm is one device and its servo. It survives a round trip through encoding/gob,
// which is how the servo process receives it.
type Arm struct {
	Driver string
	Device hal.ArmConfig // ID names the arm's embodiment; StateDir is set by the runtime
	Info   hal.ArmInfo
	// GripperID names the gripper's embodiment. If it is empty, every joint is the arm's.
	GripperID string
	// GripperClosed and GripperOpen are the gripper joints' positions at each end of travel.
	GripperClosed, GripperOpen []float64
	Limits                     motion.Limits
	MaxActionRateHz            float64
}

// Camera is one sensor. It is published as channels ID and ID_jpeg.
type Camera struct {
	Driver string
	Device hal.CameraConfig // StateDir and Scene are set by the runtime
	Info   hal.CameraInfo
	// Required cameras stop the arms when they go stale.
	Required   bool
	StaleAfter time.Duration
	// MaxReaders and FramesPerReader size the pool of lent buffers.
	MaxReaders, FramesPerReader int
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
}

// Audit is the log's policy.
type Audit struct {
	// Payloads makes each log a replay bundle.
	Payloads    bool
	BudgetBytes int64
	Retention   time.Duration
	RedactPaths []string
}

// Realtime is what the servo and control threads ask of the scheduler.
type Realtime struct {
	ServoPriority, ControlPriority int           // SCHED_FIFO; 0 asks for none
	ServoCPUs                      []int         // one per arm, or empty for no pinning
	EarlyWake                      time.Duration // the servo spins for this long before each tick
}
