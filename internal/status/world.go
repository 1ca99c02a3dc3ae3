package status

import "github.com/awp-edge/awp-edge/wire"

// World is a copy of the protocol's state.
type World struct {
	Mode        wire.TimeModel         `json:"mode"`
	Tick        *uint64                `json:"tick,omitempty"`
	Connections int                    `json:"connections"`
	Embodiments []Embodiment           `json:"embodiments"`
	Sessions    []Session              `json:"sessions"`
	Approvals   []wire.ApprovalRequest `json:"pending_approvals"`
	Holds       []string               `json:"holds,omitempty"`
	LastRefusal *Refusal               `json:"last_refusal,omitempty"`
}

// Embodiment says who has an embodiment and what it is doing.
type Embodiment struct {
	ID      string `json:"id"`
	Session string `json:"session,omitempty"`
	EStop   bool   `json:"estop"`
	// Idle says why no action is moving it, and is empty while one is.
	Idle string `json:"idle,omitempty"`
}

// Session is one session. It holds no credential.
type Session struct {
	ID          string              `json:"id"`
	Agent       wire.Identity       `json:"agent"`
	State       wire.SessionState   `json:"state"`
	SafeState   bool                `json:"safe_state"`
	ClockNS     int64               `json:"clock_ns"`
	SilentNS    int64               `json:"silent_ns"`
	Embodiments []string            `json:"embodiments"`
	Channels    []wire.ChannelGrant `json:"channels"`
	Actions     []Action            `json:"actions"`
	Task        *wire.Task          `json:"task,omitempty"`
}

// Action is one admitted action that has not ended.
type Action struct {
	ID         string           `json:"id"`
	Type       string           `json:"type"`
	Embodiment string           `json:"embodiment"`
	State      wire.ActionState `json:"state"`
	Progress   float64          `json:"progress"`
	Clamped    bool             `json:"clamped"`
	Detail     string           `json:"detail,omitempty"`
	// Channel and Stream are a streaming action's.
	Channel string           `json:"channel,omitempty"`
	Stream  wire.StreamStats `json:"stream,omitzero"`
}

// Refusal is a submission or setpoint that was refused, or an action that was rejected or failed.
type Refusal struct {
	Session string `json:"session"`
	What    string `json:"what"`
	Why     string `json:"why"`
	Detail  string `json:"detail,omitempty"`
	// Text has the cause first, and then what to do.
	Text  string `json:"text"`
	AgeNS int64  `json:"age_ns"`
}

// SessionFrames describes one session's channels to an operator.
type SessionFrames struct {
	ID            string    `json:"session_id"`
	Agent         string    `json:"agent"`
	Suspended     bool      `json:"suspended"`
	DroppedEvents uint64    `json:"dropped_events"`
	Channels      []Channel `json:"channels"`
}

// Channel describes one channel of one session.
type Channel struct {
	ID      uint16 `json:"channel_id"`
	Name    string `json:"channel"`
	Command bool   `json:"command"`
	// Binding is where the frames really go, and empty while they go nowhere.
	Binding string `json:"binding"`
	// Direct is true if the frames pass by the gateway.
	Direct    bool    `json:"direct"`
	GrantedHz float64 `json:"granted_hz"`
	// RateHz and Latency cover the window of the session's last telemetry report.
	RateHz  float64            `json:"rate_hz"`
	Latency *wire.LatencyStats `json:"latency_ns,omitempty"`
	Frames  uint64             `json:"frames"`
	// Dropped leaves out the frames that a direct reader chose to miss.
	Dropped uint64 `json:"dropped"`
	// Clamped counts the setpoints of the running action that met a limit.
	Clamped  uint64 `json:"clamped"`
	Queued   int    `json:"queued"`
	Degraded bool   `json:"degraded"`
	Stale    bool   `json:"stale"`
	// Hoarding marks a direct reader that holds its whole quota, or a sender stuck on one frame.
	Hoarding bool `json:"hoarding"`
}
