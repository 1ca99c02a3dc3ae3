// Package servo is the gateway's handle on an arm's loop: a Servo for one in a process of its own,
// or a Stepper for one on simulated time.
package servo

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/loopprobe"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/loop"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

var (
	// ErrBusy refuses an order because too many are unanswered.
	ErrBusy = errors.New("the servo has too many orders waiting")
	// ErrDown refuses an order while the servo is being restarted, or after Close.
	ErrDown = errors.New("the servo is not running")
	// ErrToldToEnd is the Fault of a servo that left on a signal which was not its gateway's.
	ErrToldToEnd = errors.New("the servo was told to end")
)

// Options describe one arm's servo.
type Options struct {
	Arm    config.Arm
	Driver hal.ArmDriver // the one that Arm names
	// Index is the arm's place in the configuration. It picks the e-stop socket and the CPU.
	Index    int
	Realtime config.Realtime
	// Dir must have its Agent and Operator directories.
	Dir statedir.Dir
	Log zerolog.Logger
	// HangAfter is how long the loop may stand still before it is killed, and at least
	// ten periods. 0 picks a default.
	HangAfter time.Duration
}

// Handle is what a Servo and a Stepper have in common.
// Order, Renew and Drain belong to one goroutine, and never block.
type Handle interface {
	// Order copies the order and passes it on. After an error no report follows.
	// The StartNS of a ReleaseEStop is the rt.Now at which the operator asked, or 0 for now.
	// If anyone has engaged the e-stop since then, the answer is ReleaseRefused.
	Order(order *motion.Order) error
	// Renew lets the arm move until the deadline.
	Renew(deadlineNS int64)
	// FD polls as readable when Drain has work. It is valid until Close.
	FD() int
	// Drain passes each waiting report to deliver, which may call Order. A lost servo's
	// epochs end, and the e-stop engages, with cause ServoLost.
	Drain(deliver func(motion.Report))

	// State copies out a group's latest state. Any goroutine may call it, or Fault.
	State(group motion.Group, into *packed.State) (stamp Stamp, ok bool)
	// Fault is the text of the fault that engaged the e-stop, until that is released.
	Fault() string
	// Close brings the arm to rest, then lets go of it.
	Close() error
}

// Stamp identifies a state. Seq rises by one with each, across restarts too.
type Stamp struct {
	Seq    uint64
	TimeNS int64
}

// stamped gives a release the time at which it was asked for.
func stamped(order *motion.Order) motion.Order {
	copied := *order
	if copied.Kind == motion.ReleaseEStop && copied.StartNS == 0 {
		copied.StartNS = rt.Now()
	}
	return copied
}

// Play becomes a servo and exits, if this process was started as one. A program calls it first.
func Play(drivers hal.Drivers) {
	role.Play(loopprobe.Role, func([]string) error { return playProbe(drivers) })
	role.Play(shared.Role, func([]string) error { return loop.Serve(drivers) })
}
