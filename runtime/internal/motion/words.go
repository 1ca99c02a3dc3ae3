package motion

import "fmt"

func word[K ~uint8](words []string, key K) string {
	if int(key) >= len(words) || words[key] == "" {
		return fmt.Sprintf("unknown (%d)", uint8(key))
	}
	return words[key]
}

// String says to a user why the motion ended.
func (c Cause) String() string {
	return word([]string{
		0:              "no cause",
		Completed:      "the motion finished",
		Superseded:     "a later action took over",
		Watchdog:       "no fresh setpoint arrived within the command watchdog",
		LeaseExpired:   "the gateway stopped renewing the servo's lease",
		EStop:          "the e-stop is engaged",
		DriverFault:    "the driver failed or stopped delivering readings",
		Invalid:        "the request has a number that is not finite, times that do not rise, or the wrong count of values",
		Expired:        "every step of the chunk was already in the past",
		OutOfEnvelope:  "the request lies outside the safety envelope",
		MeasuredBreach: "the measured motion left the safety envelope",
		ShuttingDown:   "the runtime is shutting down",
		ServoLost:      "the servo process died or hung",
		FellShort:      "the motion ended short of its target",
		QueueFull:      "the queue of setpoints is full: the servo takes one in each tick",
		BrokenSequence: "a setpoint's seq was not the next, so one was lost or came out of order",
		Overdue:        "a setpoint was issued before the action began, or further from its turn than the command watchdog",
	}, c)
}

// String names the limit.
func (e Envelope) String() string {
	return word([]string{
		NoEnvelope:        "no envelope",
		JointPosition:     "joint position",
		JointVelocity:     "joint velocity",
		JointAcceleration: "joint acceleration",
		JointJerk:         "joint jerk",
		ToolPosition:      "tool position",
		ToolSpeed:         "tool speed",
		FollowingError:    "following error",
		TargetDistance:    "remaining distance",
		Stiffness:         "stiffness",
		Damping:           "damping",
		Effort:            "effort",
		EffortRate:        "rate of effort",
		Reach:             "distance to a pose out of reach",
		Clearance:         "clearance",
	}, e)
}

// String is the verdict's name in the audit log.
func (v Verdict) String() string {
	return word([]string{
		Taken: "applied", TakenClamped: "clamped", NoStream: "no_stream", Malformed: "malformed",
		OutOfOrder: "out_of_order", Stale: "stale", Outside: "outside_envelope",
	}, v)
}

// String names the event.
func (e Event) String() string {
	return word([]string{
		Started: "started", Progress: "progress", Ended: "ended", AtRest: "at rest",
		EStopEngaged: "e-stop engaged", EStopReleased: "e-stop released", ReleaseRefused: "release refused",
	}, e)
}

// String is Describe with joints numbered from 1.
func (v Violation) String() string { return v.Describe(nil) }

// Describe says to a user which limit is broken. jointNames is in the order of Limits.Joints.
func (v Violation) Describe(jointNames []string) string {
	subject := v.Envelope.String()
	switch joint := int(v.Joint); {
	case v.Envelope == NoEnvelope:
		return "inside the safety envelope"
	case v.Envelope == ToolPosition && joint >= ToolZ && joint <= ToolX:
		subject += " in " + string("xyz"[ToolX-joint])
	case v.Envelope == Clearance:
	case joint >= len(jointNames):
		subject += fmt.Sprintf(" of joint %d", joint+1)
	case joint >= 0:
		subject += " of " + jointNames[joint]
	}
	side := "above"
	if v.Value < v.Bound {
		side = "below"
	}
	return fmt.Sprintf("the %s is %.6g, %s its limit of %.6g", subject, v.Value, side, v.Bound)
}

// Violation is the limit that the report names, if any.
func (r *Report) Violation() Violation { return Violation{r.Envelope, r.Joint, r.Value, r.Bound} }

// The negative values of Joint. ToolPosition names the axis at fault, and ToolSpeed uses ToolX.
const (
	ToolX = -1 - iota
	ToolY
	ToolZ
)
