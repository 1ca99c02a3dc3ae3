package motion

// Group indexes Config.Groups. Each has its own epoch and action.
type Group uint8

// A chunk or planned path has at most MaxPoints steps, and MaxValues times and positions together.
const MaxPoints, MaxValues = 4096, 20480

// MostPoints is the length of the longest chunk for so many joints.
func MostPoints(joints int) int { return min(MaxPoints, MaxValues/(1+joints)) }

// Kind is what an order asks for.
type Kind uint8

// The kinds of order.
const (
	Stop         Kind = iota + 1 // brake, hold, and forget all pending motion
	Stream                       // follow the setpoints of Source, or hold the one in Positions
	Move                         // go to the one point or pose in Positions, all joints arriving together
	Follow                       // pass through Positions at Times
	EngageEStop                  // every group; Epoch is ignored
	ReleaseEStop                 // every group; refused while a fault stands
)

// Order is the gateway's instruction to a servo. It ends the group's running epoch.
// An order whose Epoch is not above the group's last is ignored.
type Order struct {
	Kind  Kind
	Group Group
	Epoch uint64
	// Control says what the values of setpoints and points are.
	Control Control

	// Source names the agent whose slot a Stream reads, beside the gateway's own. 0 is none.
	Source uint64
	// ClockOriginNS turns a setpoint's session time into the servo's.
	ClockOriginNS int64
	// WatchdogNS is the silence after which a Stream stops. It also bounds a setpoint's age.
	WatchdogNS int64

	// Track makes a Stream follow without lag. Otherwise it never passes its latest setpoint.
	Track bool
	// Reliable makes a Stream obey every setpoint for a tick, and end at the first that it cannot.
	Reliable bool
	// FirstSeq, unless 0, is the seq with which a Reliable stream begins. Lower ones are left over from an earlier stream.
	FirstSeq uint64

	// SpeedScale, in (0, 1], scales a Move's velocity limits. 0 is 1.
	SpeedScale float64
	// MaxToolSpeed lowers the tool's speed limit for this order. 0 leaves it.
	MaxToolSpeed float64

	// StartNS is the time from which Times count. Steps already past are dropped. 0 is now.
	StartNS int64
	// Blend fades from the running chunk into this one. Otherwise this one replaces it.
	// Velocity is continuous either way.
	Blend bool
	// Linear joins the points with straight lines instead of a cubic.
	Linear bool
	// Slowed marks a chunk that was asked for faster.
	Slowed bool
	// Times are in seconds and rise. Positions has a row of the group's joints per point.
	Times     []float64
	Positions []float64
}

// Event is what a report tells.
type Event uint8

// The events. Each epoch gives Started or not, any number of Progress, then exactly one Ended.
const (
	Started        Event = iota + 1 // a Stream takes setpoints written from now on
	Progress                        // about ten times a second
	Ended                           // the epoch can move nothing more; the group may still be braking
	AtRest                          // the group has come to rest after Ended of this epoch
	EStopEngaged                    // Cause says why
	EStopReleased                   //
	ReleaseRefused                  // a fault stands
)

// Cause is why an epoch ended or the e-stop engaged.
type Cause uint8

// The causes.
const (
	Completed      Cause = iota + 1 // at rest on the target; for a Stop, at rest
	Superseded                      // by a later order
	Watchdog                        // no fresh setpoint in time
	LeaseExpired                    // the gateway went silent
	EStop                           // engaged by a client or operator, or at start
	DriverFault                     //
	Invalid                         // the order's numbers are not finite, or the wrong count
	Expired                         // every step of the chunk was already past
	OutOfEnvelope                   // a request was rejected, or a boundary kept the target out of reach
	MeasuredBreach                  // the measured motion broke an envelope
	ShuttingDown                    //
	ServoLost                       // the servo process died or hung; the gateway reports it in its stead
	FellShort                       // a joint stood still outside its tolerance of the target
	QueueFull                       // a Reliable stream's setpoints came faster than they were taken
	BrokenSequence                  // one's seq was not the next
	Overdue                         // one was Stale
)

// Envelope names a limit.
type Envelope uint8

// The envelopes.
const (
	NoEnvelope Envelope = iota
	JointPosition
	JointVelocity
	JointAcceleration
	JointJerk
	ToolPosition
	ToolSpeed
	FollowingError
	TargetDistance
	Stiffness
	Damping
	Effort
	EffortRate
	Reach
	// Clearance has a pair of the scene in place of a joint.
	Clearance
)

// Report is the servo's word to the gateway. It has a fixed size and no pointers.
type Report struct {
	Event  Event
	Group  Group
	Cause  Cause
	Epoch  uint64
	TimeNS int64
	// Fraction is how much of a Move or Follow is done.
	Fraction float64
	// Applied, Refused and Clamped count the epoch's setpoints, or for a Move or
	// Follow its clamped points. A setpoint refused for an envelope is in both Refused
	// and Clamped. LastSeq is of the last setpoint applied.
	Applied, Refused, Clamped, LastSeq uint64
	// Envelope is the limit last clamped to or broken, with the joint (negative for the tool),
	// the value seen and the bound.
	Envelope     Envelope
	Joint        int32
	Value, Bound float64
}
