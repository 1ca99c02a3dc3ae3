package world

import "time"

// Settings are what a manifest does not say.
type Settings struct {
	Heartbeat       time.Duration
	ReconnectWindow time.Duration
	// RequireBasis refuses a submission without basis_ts_mono_ns, in streaming.
	RequireBasis bool
	// ClockHeadStart is what a streaming session's clock reads when it opens. It leaves room
	// for the first frames, which were captured just before.
	ClockHeadStart time.Duration
	// Tick is the simulated time of one advance, in lockstep.
	Tick time.Duration
	// Random returns at least 16 unguessable letters and digits, as crypto/rand.Text does.
	Random func() string
}

// Limits that a peer can reach. docs/protocol.md gives the error for each.
const (
	// MaxMessageBytes bounds one control message.
	MaxMessageBytes = 256 << 10
	maxJSONDepth    = 32
	maxJSONValues   = 8192
	// maxTaskBytes keeps the approval requests, which repeat the task, within what an operator's connection queues.
	maxTaskBytes = 32 << 10
	maxNameBytes = 128 // of a request's id; in characters, of an action's id

	// MaxSessions bounds the open sessions. One place per embodiment is kept from observers.
	MaxSessions = 64
	// MaxRetained bounds the notifications that a session keeps for replay.
	MaxRetained      = 4096
	maxActionRecords = 1 << 16 // per session
	defaultMaxQueue  = 16
	maxUnchecked     = 8  // submissions of one group that await a verdict
	maxWaiters       = 8  // repeats of one request that await the same answer
	maxStanding      = 64 // standing approvals per session
	maxSnapshots     = 1024
	maxClosedTokens  = 1024
	maxTickCount     = 10_000
	maxDetailBytes   = 400
	// minRateHz keeps a period within the range of a time.
	minRateHz = 1e-6
)

const (
	millisecond = int64(time.Millisecond)

	// checkTimeoutNS keeps a deferred admission within the protocol's 500 ms.
	checkTimeoutNS    = 450 * millisecond
	defaultMaxAbortNS = 5000 * millisecond
	releaseTimeoutNS  = 2000 * millisecond
	idleTimeoutNS     = 15_000 * millisecond
	// maxSessionClockNS ends a session six hours before its timestamps would leave the protocol's integer range.
	maxSessionClockNS = int64(104 * 24 * time.Hour)
	// telemetryPeriodNS leaves room for a late timer within the protocol's second.
	telemetryPeriodNS = 900 * millisecond

	defaultApprovalTimeoutMS = 60_000
	defaultTransferMS        = 30_000
	// maxSpanMS caps a peer's durations, so that adding one to a time cannot overflow.
	maxSpanMS = 1 << 40
)

// WebSocket close codes.
const (
	closeGoingAway     = 1001
	closeProtocolError = 1002
	closePolicy        = 1008
)
