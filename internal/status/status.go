// Package status is the document in which a running instance describes itself, and
// the means to fetch and print it. Times are in nanoseconds on CLOCK_MONOTONIC.
package status

import (
	"strings"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// Document answers GET /status. Counts run from the instance's start.
type Document struct {
	Name            string          `json:"name"`
	Version         string          `json:"version"`
	URL             string          `json:"url"`
	PID             int             `json:"pid"`
	ControlThreadID int             `json:"control_thread_id"`
	UptimeNS        int64           `json:"uptime_ns"`
	Answers         []wire.Answer   `json:"why"`
	Control         Control         `json:"control"`
	World           World           `json:"world"`
	Arms            []Arm           `json:"arms"` // none in lockstep
	Cameras         []Camera        `json:"cameras"`
	Sensors         []Sensor        `json:"sensors,omitempty"`
	Frames          []SessionFrames `json:"frames"`
	Audit           Audit           `json:"audit"`
	// Refused are the real-time settings that the system denied.
	Refused []rt.Refusal `json:"refused_settings,omitempty"`
}

// Control describes the control thread.
type Control struct {
	// Answering is false if the thread did not describe the World in time. That part is then an older one.
	Answering bool `json:"answering"`
	Priority  int  `json:"priority"`
	// RefusedConnections were beyond a limit, and DroppedConnections did not read.
	RefusedConnections uint64 `json:"refused_connections"`
	DroppedConnections uint64 `json:"dropped_connections"`
	// Pauses counts the periods in which a connection had used up its share of the thread.
	Pauses uint64 `json:"pauses"`
}

// Arm describes one servo.
type Arm struct {
	ID string `json:"id"`
	// PID and ThreadID are 0 while no servo runs.
	PID      int     `json:"pid"`
	ThreadID int     `json:"thread_id"`
	Priority int     `json:"priority"`
	RateHz   float64 `json:"rate_hz"`
	// Fault stays until the e-stop's release. FaultCleared says that it no longer stands in the way of that.
	Fault        string `json:"fault,omitempty"`
	FaultCleared bool   `json:"fault_cleared,omitempty"`
	Losses       uint64 `json:"losses"` // servos that died or hung
	// Groups are the arm's embodiment and its gripper's.
	Groups []Group `json:"groups"`

	Ticks        uint64 `json:"ticks"`
	DueNS        int64  `json:"due_ns"`     // of the latest tick
	LateTicks    uint64 `json:"late_ticks"` // by over a quarter of the period
	MissedTicks  uint64 `json:"missed_ticks"`
	BlindTicks   uint64 `json:"blind_ticks"`   // without a good reading
	ClampedTicks uint64 `json:"clamped_ticks"` // in which a limit altered the motion
	// Of the ticks that waited for a policy's answer, those that wrote it and those that went without.
	AnsweredTicks   uint64 `json:"answered_ticks"`
	UnansweredTicks uint64 `json:"unanswered_ticks"`

	SetpointsApplied uint64 `json:"setpoints_applied"`
	SetpointsRefused uint64 `json:"setpoints_refused"`
	// Refusing is that of the first group that has one.
	Refusing     string `json:"refusing,omitempty"`
	AuditDropped uint64 `json:"audit_dropped"`
	// ReportsDropped counts the reports of progress that the gateway was too far behind for.
	ReportsDropped uint64 `json:"reports_dropped"`

	Lateness         Distribution `json:"lateness"`
	Work             Distribution `json:"work"`
	SetpointToDriver Distribution `json:"setpoint_to_driver"`
	// RecentLate are the last few of LateTicks, oldest first.
	RecentLate []LateTick `json:"recent_late,omitempty"`
}

// Group is what the servo does with one embodiment in its latest tick.
type Group struct {
	Embodiment string `json:"embodiment"`
	Moving     bool   `json:"moving"`
	Clamped    bool   `json:"clamped"`
	// LagNS is how far the command trails what a moving stream or chunk asks for.
	LagNS int64 `json:"lag_ns"`
	// Refusing is the verdict on the latest setpoint, if that was refused within the last second.
	Refusing string `json:"refusing,omitempty"`
	// Limited are the joints that a limit holds back.
	Limited []Limited `json:"limited,omitempty"`
	// Near names the two bodies whose distance holds it back.
	Near *Near `json:"near,omitempty"`
}

// Near is a pair of links, or a link and an obstacle.
type Near struct {
	Bodies    [2]string `json:"bodies"`
	DistanceM float64   `json:"distance_m"`
	Text      string    `json:"text"`
}

// Limited names a joint and a limit.
type Limited struct {
	Joint string `json:"joint"`
	Limit string `json:"limit"`
}

func (g Group) limits() string {
	var all []string
	for _, l := range g.Limited {
		all = append(all, l.Limit+" at "+l.Joint)
	}
	return strings.Join(all, ", ")
}

// LateTick is a tick that began late.
type LateTick struct {
	DueNS      int64 `json:"due_ns"`
	LatenessNS int64 `json:"lateness_ns"`
}

// BucketBoundsNS are the upper bounds of a Distribution's buckets.
var BucketBoundsNS = [...]int64{5e3, 10e3, 25e3, 50e3, 100e3, 250e3, 500e3, 1e6, 2.5e6, 5e6, 10e6, 25e6, 100e6}

// Distribution summarizes durations, to within 3 %.
type Distribution struct {
	Samples uint64 `json:"samples"`
	P50NS   int64  `json:"p50_ns"`
	P99NS   int64  `json:"p99_ns"`
	P999NS  int64  `json:"p999_ns"`
	MaxNS   int64  `json:"max_ns"`
	// SumNS and UpTo, the cumulative count for each of BucketBoundsNS, are for the metrics.
	SumNS int64                       `json:"-"`
	UpTo  [len(BucketBoundsNS)]uint64 `json:"-"`
}

// Camera describes one camera.
type Camera struct {
	ID          string `json:"id"`
	Idle        bool   `json:"idle"`
	Stale       bool   `json:"stale"`
	Captures    uint64 `json:"captures"`
	Conversions uint64 `json:"conversions"`
	// Unconverted counts the pictures that the other channel missed, as too late or undecodable.
	Unconverted uint64 `json:"unconverted"`
	// Damaged counts the pictures that the driver dropped as such, or that were found not to decode.
	Damaged   uint64 `json:"damaged"`
	Failures  uint64 `json:"failures"`
	LastError string `json:"last_error,omitempty"`
}

// Sensor describes one sensor.
type Sensor struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
	Idle     bool   `json:"idle"`
	Stale    bool   `json:"stale"`
	Samples  uint64 `json:"samples"`
	// Skipped counts the samples that a newer one replaced before they were read, and Damaged those that were refused.
	Skipped   uint64 `json:"skipped"`
	Damaged   uint64 `json:"damaged"`
	Failures  uint64 `json:"failures"`
	LastError string `json:"last_error,omitempty"`
}

// Audit describes the audit log.
type Audit struct {
	Records         uint64 `json:"records"`
	LostRecords     uint64 `json:"lost_records"`
	OmittedPayloads uint64 `json:"omitted_payloads"`
	WriteErrors     uint64 `json:"write_errors"`
	DeletedFiles    uint64 `json:"deleted_files"`
	QueuedBytes     int64  `json:"queued_bytes"`
	DiskBytes       int64  `json:"disk_bytes"`
}
