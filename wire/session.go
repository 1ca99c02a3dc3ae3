package wire

// SessionOpen asks for a session. With no embodiment it is an observer's.
type SessionOpen struct {
	Mode        TimeModel      `json:"mode"`
	Embodiment  string         `json:"embodiment,omitempty"`
	Embodiments []string       `json:"embodiments,omitempty"` // two or more, in place of Embodiment
	Subscribe   []Subscription `json:"subscribe,omitempty"`
	// ActionTypes narrows the grant. Nil asks for all that the embodiments offer.
	ActionTypes   []string `json:"action_types,omitzero"`
	Admin         []string `json:"admin,omitempty"`
	Seed          *uint64  `json:"seed,omitempty"`
	Takeover      bool     `json:"takeover,omitempty"`
	TransferToken string   `json:"transfer_token,omitempty"`
	Task          *Task    `json:"task,omitempty"`
}

// The administrative operations that a session can be granted.
const (
	AdminSnapshot = "snapshot"
	AdminRestore  = "restore"
	AdminReset    = "reset"
	AdminTick     = "tick"
)

// Subscription asks for a channel, at its declared rate if RateHz is zero.
type Subscription struct {
	Channel string  `json:"channel"`
	RateHz  float64 `json:"rate_hz,omitempty"`
}

// SessionReady answers SessionOpen and SessionResume.
type SessionReady struct {
	SessionID           string           `json:"session_id"`
	SessionToken        string           `json:"session_token"`
	ReconnectWindowMS   int64            `json:"reconnect_window_ms"`
	HeartbeatIntervalMS int64            `json:"heartbeat_interval_ms"`
	Granted             Grants           `json:"granted"`
	StreamEndpoints     []StreamEndpoint `json:"stream_endpoints"`
	FrameTree           *FrameTree       `json:"frame_tree,omitempty"`
	ClockAnchor         string           `json:"clock_anchor,omitempty"` // wall time at session time 0, RFC 3339
	Tick                *uint64          `json:"tick,omitempty"`
	// ReplayToStatusSeq and SafeState are set on resumption.
	ReplayToStatusSeq *uint64 `json:"replay_to_status_seq,omitempty"`
	SafeState         *bool   `json:"safe_state,omitempty"`
}

// Grants is what a session may do.
type Grants struct {
	Channels    []ChannelGrant `json:"channels"`
	ActionTypes []string       `json:"action_types"`
	Admin       []string       `json:"admin"`
	Envelopes   []Envelope     `json:"envelopes"`
}

// ChannelGrant gives an observation or command channel its id in one session.
type ChannelGrant struct {
	Channel   string `json:"channel"`
	RateHz    Rate   `json:"rate_hz"`
	ChannelID uint16 `json:"channel_id"`
}

// FrameTree names the coordinate frames.
type FrameTree struct {
	Frames []CoordinateFrame `json:"frames"`
}

// CoordinateFrame is one node of a FrameTree. The root's Parent is nil.
type CoordinateFrame struct {
	ID        string     `json:"id"`
	Parent    *string    `json:"parent"`
	Dynamic   bool       `json:"dynamic,omitempty"`
	Transform *Transform `json:"transform,omitempty"`
}

// Transform is a position in metres and a unit quaternion [x, y, z, w].
type Transform struct {
	PositionM [3]float64 `json:"p_m"`
	Q         [4]float64 `json:"q"`
}

// Pose is a position in metres and a unit quaternion [x, y, z, w] in a named frame.
type Pose struct {
	Frame     string     `json:"frame"`
	PositionM [3]float64 `json:"p_m"`
	Q         [4]float64 `json:"q"`
}

// SessionResume continues a session on a new connection.
type SessionResume struct {
	SessionToken  string `json:"session_token"`
	LastStatusSeq uint64 `json:"last_status_seq"`
}

// SessionState is where a session stands.
type SessionState string

// The session states.
const (
	SessionStateReady     SessionState = "ready"
	SessionStateActive    SessionState = "active"
	SessionStateSuspended SessionState = "suspended"
	SessionStateClosed    SessionState = "closed"
)

// SessionStatus reports a change of SessionState.
type SessionStatus struct {
	State      SessionState `json:"state"`
	StatusSeq  uint64       `json:"status_seq"`
	MonoTimeNS int64        `json:"ts_mono_ns"`
	Reason     string       `json:"reason,omitempty"`
}

// Subscribe adds channels or changes their rates.
type Subscribe struct {
	Channels []Subscription `json:"channels"`
}

// Unsubscribe drops channels.
type Unsubscribe struct {
	Channels []string `json:"channels"`
}

// SubscribeResult lists all of the session's channels after a change.
type SubscribeResult struct {
	Granted []ChannelGrant `json:"granted"`
}

// Transfer asks for a token with which another agent can take over an embodiment.
type Transfer struct {
	ExpiresInMS int64 `json:"expires_in_ms,omitempty"`
}

// TransferResult holds a single-use credential.
type TransferResult struct {
	TransferToken string `json:"transfer_token"`
	ExpiresInMS   int64  `json:"expires_in_ms"`
}

// Task says in words what a session is for.
type Task struct {
	Content []ContentBlock `json:"content"`
}

// ContentBlock is a part of a Task. Type "text" is Markdown.
type ContentBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// TaskUpdate replaces the session's task.
type TaskUpdate struct {
	Task Task `json:"task"`
}
