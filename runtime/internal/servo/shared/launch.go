package shared

import (
	"errors"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// MaxMessageBytes bounds a message on the socket between a servo and its gateway.
const MaxMessageBytes = 16 << 10

// Role names the servo among the parts that the binary plays.
const Role = "servo"

// The descriptors that a servo inherits.
const (
	GatewayFD = 3 + iota
	LinkFD
	EStopFD
	ReportBellFD
	// FirstTopicFD is followed by the other topics.
	FirstTopicFD
)

// LaunchSpec is what a servo reads from its standard input.
type LaunchSpec struct {
	Arm           config.Arm
	Realtime      config.Realtime
	Index         int
	Dir           statedir.Dir
	LockFile      string
	Generation    uint64
	EngageDemands uint64 // made before this process, so not for it
	EStopped      bool
}

// Greeting is a servo's first message. With an Error, it is also the last.
type Greeting struct {
	Error    string
	Process  Process
	Dynamics []hal.Dynamics
}

// MaxReaders and MaxWriters bound the ports that one servo has mapped.
const (
	MaxReaders = 64
	MaxWriters = 64
)

// A request from the gateway is one of these bytes, a u32 id and a u64: a reader's Topic or a writer's source, with the port's files.
// The answer is one byte, and then the text of any error.
const (
	AddReader byte = iota + 1
	AddWriter
	RemovePort

	RequestBytes = 13
)

// Process describes a running servo, and what the system granted it.
type Process struct {
	PID      int
	ThreadID int // of the loop
	// Priority is the loop's under SCHED_FIFO, or 0.
	Priority int
	Refused  []rt.Refusal
}

// ErrTooManyWriters reports a port past MaxWriters.
var ErrTooManyWriters = errors.New("the arm has its maximum number of command ports")

// Each group has two topics: its state, and its state with the detail.
const TopicsPerGroup = 2

// Topic is the index of one of a group's topics.
func Topic(group motion.Group, full bool) int {
	if full {
		return TopicsPerGroup*int(group) + 1
	}
	return TopicsPerGroup * int(group)
}
