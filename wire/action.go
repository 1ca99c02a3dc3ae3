package wire

import "encoding/json"

// Preemption says what a submission does when its concurrency group is busy.
type Preemption string

// The preemption policies.
const (
	PreemptQueue   Preemption = "queue"
	PreemptReplace Preemption = "replace"
	PreemptBlend   Preemption = "blend"
	PreemptReject  Preemption = "reject"
)

// ActionState is where an action stands in its lifecycle.
type ActionState string

// The action states.
const (
	PendingApproval ActionState = "pending_approval"
	Queued          ActionState = "queued"
	Accepted        ActionState = "accepted"
	Executing       ActionState = "executing"
	Cancelling      ActionState = "cancelling"
	Rejected        ActionState = "rejected"
	Completed       ActionState = "completed"
	Failed          ActionState = "failed"
	Preempted       ActionState = "preempted"
	Cancelled       ActionState = "cancelled"
)

// Terminal reports whether the action has ended.
func (s ActionState) Terminal() bool {
	return s == Rejected || s == Completed || s == Failed || s == Preempted || s == Cancelled
}

// Reason says why an action changed state.
type Reason string

// The registered reasons.
const (
	ReasonParamsInvalid    Reason = "params_invalid"
	ReasonForbidden        Reason = "forbidden"
	ReasonEnvelope         Reason = "envelope"
	ReasonApprovalDenied   Reason = "approval_denied"
	ReasonApprovalTimeout  Reason = "approval_timeout"
	ReasonDeadlineExceeded Reason = "deadline_exceeded"
	ReasonStaleIntent      Reason = "stale_intent"
	ReasonCancelledByAgent Reason = "cancelled_by_agent"
	ReasonSuperseded       Reason = "superseded"
	ReasonEStop            Reason = "e_stop"
	ReasonConnectionLost   Reason = "connection_lost"
	ReasonSafeState        Reason = "safe_state"
	ReasonSessionClosed    Reason = "session_closed"
	ReasonWorldReset       Reason = "world_reset"
	ReasonTransferred      Reason = "transferred"
	ReasonAbortFailed      Reason = "abort_failed"
	ReasonWatchdog         Reason = "watchdog"
	ReasonWorldError       Reason = "world_error"
)

// Submit asks for an action. Sending the same one again is harmless.
type Submit struct {
	ActionID     string          `json:"action_id"`
	Type         string          `json:"type"`
	Params       json.RawMessage `json:"params"`
	EmbodimentID string          `json:"embodiment_id,omitempty"`
	Preempt      Preemption      `json:"preempt,omitempty"`
	DeadlineMS   int64           `json:"deadline_ms,omitempty"`
	// BasisNS is the capture time of the newest observation that the intent relies on.
	BasisNS      *int64 `json:"basis_ts_mono_ns,omitempty"`
	ValidUntilNS *int64 `json:"valid_until_ns,omitempty"`
}

// SubmitResult reports admission, or the present state of an action submitted before.
type SubmitResult struct {
	ActionID   string      `json:"action_id"`
	State      ActionState `json:"state"`
	StatusSeq  uint64      `json:"status_seq"`
	ReceivedNS int64       `json:"received_ts_mono_ns"`
	MonoTimeNS int64       `json:"ts_mono_ns"`
	ApprovalID string      `json:"approval_id,omitempty"`
	Reason     Reason      `json:"reason,omitempty"`
}

// ActionRef names an action of the session.
type ActionRef struct {
	ActionID string `json:"action_id"`
}

// CancelResult is the action's state after a cancel.
type CancelResult struct {
	ActionID  string      `json:"action_id"`
	State     ActionState `json:"state"`
	StatusSeq uint64      `json:"status_seq"`
	Reason    Reason      `json:"reason,omitempty"`
}

// ActionStatus reports a transition or progress.
type ActionStatus struct {
	ActionID          string       `json:"action_id"`
	State             ActionState  `json:"state"`
	StatusSeq         uint64       `json:"status_seq"`
	MonoTimeNS        int64        `json:"ts_mono_ns"`
	Tick              *uint64      `json:"tick,omitempty"`
	Progress          *float64     `json:"progress,omitempty"`
	Reason            Reason       `json:"reason,omitempty"`
	Detail            string       `json:"detail,omitempty"`
	Clamped           bool         `json:"clamped,omitempty"`
	Blended           bool         `json:"blended,omitempty"`
	AbortedAtProgress *float64     `json:"aborted_at_progress,omitempty"`
	Stream            *StreamStats `json:"stream,omitempty"`
	Vendor            Vendor       `json:"-"`
}

// StreamStats counts a streaming action's setpoints.
type StreamStats struct {
	FramesApplied uint64 `json:"frames_applied"`
	LastSeq       uint64 `json:"last_seq"`
	ClampedCount  uint64 `json:"clamped_count"`
}

// ApprovalRequest asks an operator to decide on an action.
type ApprovalRequest struct {
	ApprovalID string          `json:"approval_id"`
	ActionID   string          `json:"action_id"`
	Type       string          `json:"type"`
	Params     json.RawMessage `json:"params"`
	Requester  Requester       `json:"requester"`
	Task       *Task           `json:"task,omitempty"`
	// ExpiresAtNS is on the requesting session's clock.
	ExpiresAtNS int64 `json:"expires_at_ns"`
}

// Requester names the session that wants an approval.
type Requester struct {
	Session    string `json:"session"`
	Embodiment string `json:"embodiment,omitempty"`
}

// ApprovalResponse is an operator's decision: "approve" or "deny".
type ApprovalResponse struct {
	ApprovalID string            `json:"approval_id"`
	Decision   string            `json:"decision"`
	Note       string            `json:"note,omitempty"`
	Standing   *StandingApproval `json:"standing,omitempty"`
}

// StandingApproval also approves the session's later submissions within Scope.
type StandingApproval struct {
	Scope       ApprovalScope `json:"scope"`
	ExpiresAtNS int64         `json:"expires_at_ns"`
}

// ApprovalScope is an action type and, optionally, a JSON Schema that the params must satisfy.
type ApprovalScope struct {
	Type      string          `json:"type"`
	Predicate json.RawMessage `json:"predicate,omitempty"`
}
