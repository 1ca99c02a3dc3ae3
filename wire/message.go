package wire

import "encoding/json"

// ProtocolVersion is the version of AWP that this package describes.
const ProtocolVersion = "0.1"

// MaxInteger bounds every integer in a control message, so that any JSON reader holds it exactly.
const MaxInteger = 1<<53 - 1

// Message is one JSON-RPC 2.0 message. A request has ID and Method, a notification
// only Method, and a response ID with Result or Error.
type Message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Requests, with the types of their params and result.
const (
	MethodInitialize      = "initialize"              // AgentManifest, Manifest
	MethodManifest        = "world.manifest"          // none, Manifest
	MethodPing            = "ping"                    // Ping, PingResult; either side asks
	MethodSessionOpen     = "session.open"            // SessionOpen, SessionReady
	MethodSessionResume   = "session.resume"          // SessionResume, SessionReady
	MethodSessionClose    = "session.close"           // none, none
	MethodSessionTransfer = "session.transfer"        // Transfer, TransferResult
	MethodSubscribe       = "obs.subscribe"           // Subscribe, SubscribeResult
	MethodUnsubscribe     = "obs.unsubscribe"         // Unsubscribe, SubscribeResult
	MethodSubmit          = "action.submit"           // Submit, SubmitResult
	MethodCancel          = "action.cancel"           // ActionRef, CancelResult
	MethodActionStatus    = "action.status"           // ActionRef, ActionStatus; also a notification
	MethodTaskUpdate      = "task.update"             // TaskUpdate, none
	MethodTick            = "world.tick"              // Tick, TickResult
	MethodReset           = "world.reset"             // Reset, TickResult in lockstep
	MethodSnapshot        = "world.snapshot"          // none, Snapshot
	MethodRestore         = "world.restore"           // Snapshot, TickResult
	MethodApprovalRespond = "safety.approval.respond" // ApprovalResponse, none
	MethodEStop           = "x-awpedge.estop"         // EStop, none; needs no session
	MethodEStopRelease    = "x-awpedge.estop_release" // none, none; operators only
)

// Notifications, with the type of their params.
const (
	MethodSessionState      = "session.state"             // SessionStatus
	MethodTelemetry         = "session.telemetry"         // Telemetry
	MethodEvent             = "world.event"               // Event
	MethodApprovalRequested = "safety.approval_requested" // ApprovalRequest
	MethodObsReport         = "obs.report"                // ObsReport
	MethodObsFrame          = "obs.frame"                 // an inline frame
	MethodCmdFrame          = "cmd.frame"                 // an inline frame
)

// Ping is a heartbeat and one clock sample.
type Ping struct {
	OriginNS int64 `json:"origin_ns"`
	// LastStatusSeq acknowledges the notifications up to it.
	LastStatusSeq uint64 `json:"last_status_seq,omitempty"`
}

// PingResult answers a Ping on the responder's clock.
type PingResult struct {
	OriginNS   int64 `json:"origin_ns"`
	ReceiveNS  int64 `json:"receive_ns"`
	TransmitNS int64 `json:"transmit_ns"`
}

// Tick asks a lockstep world to advance Count times, or once if Count is zero.
type Tick struct {
	ExpectedTick uint64 `json:"expected_tick"`
	Count        int    `json:"count,omitempty"`
}

// TickResult is the tick after an advance, reset or restore.
type TickResult struct {
	Tick uint64 `json:"tick"`
}

// Reset asks for a named initial state, by default the manifest's first.
type Reset struct {
	InitialState string  `json:"initial_state,omitempty"`
	Seed         *uint64 `json:"seed,omitempty"`
}

// Snapshot names a saved state of the world. The token is a credential.
type Snapshot struct {
	SnapshotToken string `json:"snapshot_token"`
}

// EStop engages the emergency stop.
type EStop struct {
	Reason string `json:"reason,omitempty"`
}

// Event tells of something that happened in the world.
type Event struct {
	Event      string         `json:"event"`
	StatusSeq  uint64         `json:"status_seq"`
	MonoTimeNS int64          `json:"ts_mono_ns"`
	Tick       *uint64        `json:"tick,omitempty"`
	Detail     map[string]any `json:"detail,omitempty"`
}

// The events that awp-edge sends.
const (
	EventEStopEngaged          = "e_stop_engaged"
	EventEStopReleased         = "e_stop_released"
	EventEnvelopeViolation     = "envelope_violation"
	EventSafeStateEntered      = "safe_state_entered"
	EventSafeStateExited       = "safe_state_exited"
	EventChannelDegraded       = "channel_degraded"
	EventWorldResetting        = "world_resetting"
	EventWorldShutdown         = "world_shutdown"
	EventEmbodimentTransferred = "embodiment_transferred"
)

// LatencyStats summarises the samples of one window, in nanoseconds.
type LatencyStats struct {
	Count uint64 `json:"count"`
	P50   int64  `json:"p50"`
	P95   int64  `json:"p95"`
	Max   int64  `json:"max"`
}

// Telemetry is the world's measurements over a window. A quantity without samples is nil.
type Telemetry struct {
	WindowMS            int64                   `json:"window_ms"`
	ObservationLatency  *LatencyStats           `json:"observation_latency_ns,omitempty"`
	AdmissionLatency    *LatencyStats           `json:"admission_latency_ns,omitempty"`
	ObservationToAction *LatencyStats           `json:"observation_to_action_ns,omitempty"`
	CommandLatency      *LatencyStats           `json:"command_latency_ns,omitempty"`
	Channels            map[uint16]LatencyStats `json:"channels,omitempty"`
}

// ObsReport is the agent's measurements over a window.
type ObsReport struct {
	WindowMS        int64                    `json:"window_ms"`
	Sync            ClockSync                `json:"sync"`
	Channels        map[uint16]ChannelReport `json:"channels"`
	DecisionLatency *LatencyStats            `json:"decision_latency_ns,omitempty"`
}

// ClockSync is an agent's clock estimate: session clock = agent clock + OffsetNS.
type ClockSync struct {
	OffsetNS int64  `json:"offset_ns"`
	RTTNS    int64  `json:"rtt_ns"`
	Samples  uint64 `json:"samples,omitempty"`
}

// ChannelReport is the delivery of one channel as the agent saw it.
type ChannelReport struct {
	Frames    uint64        `json:"frames"`
	Gaps      uint64        `json:"gaps"`
	JitterNS  int64         `json:"jitter_ns,omitempty"`
	Staleness *LatencyStats `json:"staleness_ns,omitempty"`
}
