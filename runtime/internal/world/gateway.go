// Package world is the world's side of the Agent World Protocol as a pure state machine.
// It has no socket, clock, goroutine or randomness of its own, and knows nothing of joints.
// Inputs are the methods of Machine, each with the time; outputs are calls on a Gateway.
//
// There are two clocks. Inputs carry monotonic time, which runs heartbeats and windows. The
// world clock stamps messages: in streaming it is monotonic time, in lockstep simulated time.
// A session's clock is the world clock less the session's ClockOriginNS.
package world

import (
	"encoding/json"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/wire"
)

// Gateway performs the machine's effects, in the order of the calls. No method may block.
// A method may call the machine's inputs: they run once the present input has finished.
// Byte slices and *Session are lent for the call only. An *Action may be kept and read.
type Gateway interface {
	Peers
	Sessions
	Robot
	Simulation
}

// Peers is the control connections.
type Peers interface {
	Send(conn ConnID, message []byte)
	// Close ends a connection after what was sent. The machine has forgotten it already.
	Close(conn ConnID, code int, reason string)
	// Now is monotonic time. It only measures the machine's own latency and decides nothing.
	Now() int64
}

// Sessions is what carries each session's frames and keeps its log.
type Sessions interface {
	// SessionOpened comes before every other call about the session. An error refuses it.
	SessionOpened(s *Session) error
	// SessionSuspended ends the session's stream connections and pauses its frames.
	SessionSuspended(s *Session)
	// SessionResumed follows the replay. Every channel goes on inline on s.Conn, with its
	// seq continued, from a resync keyframe.
	SessionResumed(s *Session)
	// SessionClosed is the last call about the session.
	SessionClosed(s *Session)

	// Describe fills in StreamEndpoints, FrameTree and ClockAnchor, on opening and resumption.
	Describe(s *Session, ready *wire.SessionReady)
	// Grant starts a channel, with a frame at once, or changes its rate. It follows the
	// response that names the channel's id.
	Grant(s *Session, channel Channel)
	// Revoke stops a channel. No inline frame of it may follow the next Send.
	Revoke(s *Session, channel Channel)
	// CommandFrame hands over an inline setpoint on a granted command channel.
	CommandFrame(s *Session, channel Channel, frame *wire.Frame)
	// StrayFrame hands over, for the log, an inline frame on any other channel id.
	StrayFrame(s *Session, frame *wire.Frame)
	// Clogged names a channel that would lose a frame in the next advance, if there is one.
	Clogged(s *Session) (channel string)
	// Measure fills in the latencies of observation and command frames since the last call.
	Measure(s *Session, telemetry *wire.Telemetry)
	// Audit records a control message, which is valid JSON and not yet redacted.
	// Frames are left to whatever carries them.
	Audit(s *Session, sessionNS int64, from Direction, message []byte)
	// Episode passes a mark on to the recorders, and reports whether there are any.
	Episode(s *Session, sessionNS int64, mark wire.Episode) (recorded bool)
}

// Robot is what moves.
type Robot interface {
	// Check tests params, which satisfy their schema, against envelopes and reach. It runs on
	// submission, and again when an action leaves a queue or is approved. If deferred is
	// true, Machine.Checked brings the verdict.
	Check(a *Action) (verdict Verdict, deferred bool)
	// Start begins an action, in place of whatever its concurrency group was doing on the
	// embodiment. Machine.Started, Progressed and Ended tell how it goes.
	Start(a *Action)
	// Abort brakes the action last started in its group. Machine.AtRest must follow.
	Abort(a *Action)
	// SafeStop brakes an embodiment and forgets its motion. No report is awaited.
	SafeStop(embodiment string)
	// EngageEStop engages every embodiment's e-stop. The machine counts it engaged at once.
	EngageEStop(reason string)
	// ReleaseEStop is answered by Machine.EStopReleased or Machine.ReleaseRefused.
	ReleaseEStop()
	// Arms says what the servos are doing, without their counters.
	Arms() []status.Arm
}

// Simulation is used only as far as the manifest offers lockstep, initial states and snapshots.
// One Advance or Reset is under way at a time, and Machine.Done ends it.
type Simulation interface {
	// Advance steps the robot up to the moment and gives the machine its reports. It then sends
	// one frame on each observation channel of each session that is not suspended. Inline
	// frames must be ahead of any later Send when it calls Done.
	Advance(to Moment)
	// Reset puts the robot into a state. In lockstep it then sends frames as Advance does.
	Reset(to Reset)
	// Snapshot saves the robot's state.
	Snapshot() (state any, err error)
}

// ConnID names a control connection. The gateway never uses one twice, nor zero.
type ConnID uint64

// Role is what a connection's credential allows.
type Role uint8

// The roles. Each may do all that the one before may.
const (
	Observer Role = iota + 1 // open sessions without embodiments, and engage the e-stop
	Agent                    // bind embodiments, and be granted admin operations
	Operator                 // decide approvals, and release the e-stop
)

func (r Role) String() string {
	return [...]string{Observer: "observer", Agent: "agent", Operator: "operator"}[r]
}

// Direction says who sent an audited message.
type Direction string

// The senders.
const (
	FromAgent    Direction = "agent"
	FromWorld    Direction = "world"
	FromApprover Direction = "approver"
)

// Channel is an observation or command channel as one session was granted it.
type Channel struct {
	ID      uint16
	Name    string
	RateHz  float64 // 0 for one frame per tick
	Class   wire.LossClass
	Command bool
}

// Session is a session as the gateway sees it.
type Session struct {
	ID, Token     string
	Conn          ConnID // 0 while suspended
	Agent         wire.Identity
	ClockOriginNS int64
	Embodiments   []string
	Channels      []Channel
	// Seed is the seed that a session with an embodiment asked for, if the world takes seeds.
	Seed *uint64
}

// ActionKey names an action within the process. It is never zero, and never used twice.
type ActionKey uint64

// Action is a submission as the gateway sees it. Only Verdict ever changes.
type Action struct {
	Key        ActionKey
	ID         string
	SessionID  string
	Embodiment string
	Schema     *wire.ActionSchema
	Params     json.RawMessage
	Preempt    wire.Preemption
	// ClockOriginNS is the session's. ReceivedNS and BasisNS are on the world clock.
	ClockOriginNS, ReceivedNS, BasisNS int64
	HasBasis                           bool
	// Waits tells a Check that the action will stand in a queue, so that it starts from elsewhere and is checked again.
	Waits bool
	// Verdict is the last Check's, for Start.
	Verdict Verdict
}

// Verdict is the result of a Check.
type Verdict struct {
	// Refusal is nil if the action may run.
	Refusal *wire.Error
	// Clamped says that it will run at a limit instead of as asked.
	Clamped bool
	// Plan is the gateway's own.
	Plan any
}

// Progress is how far an action has come.
type Progress struct {
	Fraction float64
	Clamped  bool
	Stream   wire.StreamStats // of a streaming action
	Detail   string
}

// Outcome is how the robot ended an action.
type Outcome struct {
	// Reason is empty for an action completed and at rest. With watchdog, envelope,
	// deadline_exceeded or world_error the action fails once Machine.AtRest follows. With
	// e_stop it fails at once. With stale_intent, one that never started is rejected.
	Reason wire.Reason
	Progress
}

// Moment is a point in simulated time.
type Moment struct {
	Tick uint64
	// SimTimeNS is Tick times the tick's length. Reset and restore move it; they leave ClockNS.
	SimTimeNS int64
	// ClockNS is the world clock.
	ClockNS int64
}

// Reset is a world.reset to InitialState, or a world.restore to Snapshot if that is not nil.
type Reset struct {
	Moment
	InitialState string
	Seed         *uint64
	Snapshot     any
	// SessionID and SnapshotToken say who asked for a restore, and by which name.
	SessionID, SnapshotToken string
}
