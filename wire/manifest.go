package wire

import "encoding/json"

// TimeModel says who advances time.
type TimeModel string

// The time models.
const (
	Streaming TimeModel = "streaming"
	Lockstep  TimeModel = "lockstep"
)

// Identity names a world's or an agent's software.
type Identity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Vendor  string `json:"vendor"`
}

// AgentManifest is what an agent declares in initialize.
type AgentManifest struct {
	ProtocolVersions   []string    `json:"protocol_versions"`
	Agent              Identity    `json:"agent"`
	ConsumesModalities []string    `json:"consumes_modalities"`
	TimeModels         []TimeModel `json:"time_models,omitempty"`
	MaxObsRateHz       float64     `json:"max_obs_rate_hz,omitempty"`
	Extensions         Vendor      `json:"extensions,omitempty"`
}

// Manifest is what a world offers.
type Manifest struct {
	ProtocolVersion     string                     `json:"protocol_version"`
	World               Identity                   `json:"world"`
	TimeModels          []TimeModel                `json:"time_models"`
	TickPolicy          string                     `json:"tick_policy,omitempty"`    // "on_tick"
	TickAuthority       string                     `json:"tick_authority,omitempty"` // "any_session" or "barrier"
	Capabilities        Capabilities               `json:"capabilities"`
	InitialStates       []string                   `json:"initial_states,omitempty"`
	Embodiments         []Embodiment               `json:"embodiments"`
	ObservationChannels []Channel                  `json:"observation_channels"`
	CommandChannels     []Channel                  `json:"command_channels,omitempty"`
	ActionSchemas       []ActionSchema             `json:"action_schemas"`
	SafetyPolicy        SafetyPolicy               `json:"safety_policy"`
	Defs                map[string]json.RawMessage `json:"$defs,omitempty"`
	Extensions          Vendor                     `json:"extensions,omitempty"`
}

// Capabilities are the features beyond Core that a world has.
type Capabilities struct {
	Seed            bool `json:"seed,omitempty"`
	Snapshot        bool `json:"snapshot,omitempty"`
	Replay          bool `json:"replay,omitempty"`
	CommandChannels bool `json:"command_channels,omitempty"`
	Task            bool `json:"task,omitempty"`
}

// Embodiment is a body that a session can bind.
type Embodiment struct {
	ID             string   `json:"id"`
	Kind           string   `json:"kind"`
	SharedControl  bool     `json:"shared_control,omitempty"`
	Arbitration    string   `json:"arbitration,omitempty"`
	MultiBindGroup string   `json:"multi_bind_group,omitempty"`
	ActionTypes    []string `json:"action_types"`
	Channels       []string `json:"channels"`
	Description    string   `json:"description,omitempty"`
}

// Channel declares an observation or command channel.
type Channel struct {
	ID           string    `json:"id"`
	Modality     string    `json:"modality"`
	RateHz       Rate      `json:"rate_hz"`
	LossClass    LossClass `json:"loss_class"`
	StaleAfterMS int64     `json:"stale_after_ms,omitempty"`
	// Schema is an object whose fields depend on the modality.
	Schema json.RawMessage `json:"schema"`
	Vendor Vendor          `json:"-"`
}

// Rate is in hertz. Zero, null on the wire, means one frame per lockstep tick.
type Rate float64

// MarshalJSON implements json.Marshaler.
func (r Rate) MarshalJSON() ([]byte, error) {
	if r == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(float64(r))
}

// Duration says how an action type runs.
type Duration string

// The kinds of duration.
const (
	DurationInstant   Duration = "instant"
	DurationExtended  Duration = "extended"
	DurationStreaming Duration = "streaming"
)

// ActionSchema declares an action type.
type ActionSchema struct {
	Type             string          `json:"type"`
	ParamsSchema     json.RawMessage `json:"params_schema"`
	Duration         Duration        `json:"duration"`
	Preemption       Preemptions     `json:"preemption"`
	ConcurrencyGroup string          `json:"concurrency_group,omitempty"`
	MaxQueue         int             `json:"max_queue,omitempty"`
	RequiresApproval bool            `json:"requires_approval,omitempty"`
	CommandChannel   string          `json:"command_channel,omitempty"`
	WatchdogMS       int64           `json:"watchdog_ms,omitempty"`
	MaxAbortMS       int64           `json:"max_abort_ms,omitempty"`
	MaxDurationMS    int64           `json:"max_duration_ms,omitempty"`
	Description      string          `json:"description,omitempty"`
}

// Preemptions are the policies that a submitter may choose from. The first is the default.
type Preemptions []Preemption

// UnmarshalJSON takes a list or a single policy.
func (p *Preemptions) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		*p = make(Preemptions, 1)
		return json.Unmarshal(data, &(*p)[0])
	}
	return json.Unmarshal(data, (*[]Preemption)(p))
}

// SafetyPolicy is what the world enforces.
type SafetyPolicy struct {
	Envelopes         []Envelope   `json:"envelopes"`
	SafeState         *SafeState   `json:"safe_state,omitempty"`
	MaxBasisAgeMS     int64        `json:"max_basis_age_ms,omitempty"`
	ApprovalTimeoutMS int64        `json:"approval_timeout_ms,omitempty"`
	StandingApprovals bool         `json:"standing_approvals,omitempty"`
	ApprovalChannel   string       `json:"approval_channel,omitempty"`
	Audit             *AuditPolicy `json:"audit,omitempty"`
	Vendor            Vendor       `json:"-"`
}

// SafeState is what an embodiment does once its agent has been silent for WatchdogMS.
type SafeState struct {
	Behavior   string `json:"behavior"` // "hold", "safe_stop" or "park"
	WatchdogMS int64  `json:"watchdog_ms"`
}

// AuditPolicy lists JSON pointers, relative to params or result, that the audit log redacts.
type AuditPolicy struct {
	RedactPaths []string `json:"redact_paths,omitempty"`
}

// Envelope bounds one embodiment's motion.
type Envelope struct {
	Embodiment      string   `json:"embodiment"`
	Spatial         *Spatial `json:"spatial,omitempty"`
	MaxVelocityMPS  float64  `json:"max_velocity_mps,omitempty"`
	MaxForceN       float64  `json:"max_force_n,omitempty"`
	MaxActionRateHz float64  `json:"max_action_rate_hz,omitempty"`
	Enforcement     string   `json:"enforcement,omitempty"` // "command_check", "measured" or "both"
	OnViolation     string   `json:"on_violation"`          // "clamp" or "reject"
	Vendor          Vendor   `json:"-"`
}

// Spatial is a box, as its least and greatest corners.
type Spatial struct {
	Frame string        `json:"frame"`
	BoxM  [2][3]float64 `json:"aabb_m"`
}
