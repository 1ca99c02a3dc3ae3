package demo

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Progress is where the policy stands.
type Progress struct {
	Elapsed                   time.Duration
	Stalled                   bool // it no longer reads the camera
	States, Images, Setpoints uint64
	FirstJointRad             float64
}

// Report is what one run measured.
type Report struct {
	Binding    string `json:"binding"`
	GatewayPID int    `json:"gateway_pid"`
	ServoPID   int    `json:"servo_pid"`
	PolicyPID  int    `json:"policy_pid"`
	// ServoPriority is under SCHED_FIFO, or 0 where that was refused.
	ServoPriority int `json:"servo_priority"`

	States           uint64 `json:"states_read"`
	Images           uint64 `json:"images_read"`
	Setpoints        uint64 `json:"setpoints_sent"`
	SetpointsApplied uint64 `json:"setpoints_applied"`
	// Interruptions counts the times that the runtime stopped the arm unasked.
	Interruptions int `json:"interruptions"`

	Results []Result `json:"results"`
	Stop    Stop     `json:"stop"`
}

// Stop is timed from the policy's call.
type Stop struct {
	FromRadps float64 `json:"from_radps"`
	BrakingNS int64   `json:"braking_ns"`
	AtRestNS  int64   `json:"at_rest_ns"`
}

// The names of the results.
const (
	LoopLateness     = "loop/lateness"
	StateToPolicy    = "state-to-policy"
	ImageToPolicy    = "image-to-policy"
	SetpointToDriver = "setpoint-to-driver"
	ControlBefore    = "control/before-stall"
	ControlStalled   = "control/during-stall"
)

// Result is a distribution of durations.
type Result struct {
	Name    string `json:"name"`
	Samples uint64 `json:"samples"`
	P50NS   int64  `json:"p50_ns"`
	P99NS   int64  `json:"p99_ns"`
	P999NS  int64  `json:"p999_ns"`
	MaxNS   int64  `json:"max_ns"`
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(overtime), 3) }

func record(h *hdrhistogram.Histogram, ns int64) {
	_ = h.RecordValue(min(max(ns, 0), h.HighestTrackableValue()))
}

func summarise(name string, h *hdrhistogram.Histogram) Result {
	return Result{
		Name: name, Samples: uint64(h.TotalCount()),
		P50NS: h.ValueAtQuantile(50), P99NS: h.ValueAtQuantile(99), P999NS: h.ValueAtQuantile(99.9), MaxNS: h.Max(),
	}
}
