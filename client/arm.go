package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// JointState is one tick of an arm's servo, in SI units. Reading into the same
// JointState again reuses its slices. A group's has its parts' joints in their order, the oldest
// time, the longest lag, each flag that any part has, and the first part's tool and sequence numbers.
type JointState struct {
	Seq        uint64
	MonoTimeNS int64 // when it was measured, on the session clock

	Position, Velocity []float64 // measured
	Requested          []float64 // what the action asked for
	Applied            []float64 // what the driver was told, after the limits
	ToolPosition       [3]float64
	ToolOrientation    [4]float64 // x, y, z, w
	SetpointSeq        uint64     // of the last setpoint that the servo took; see Stream.Seq

	EStopped bool // the e-stop is engaged
	Faulted  bool // the driver has a standing fault
	Active   bool // an action may move the arm
	Moving   bool // the commanded velocity is not zero
	Clamped  bool // a limit altered this tick's request
	Damped   bool // the joints only resist motion, after a stop by damping

	// The rest are empty if the arm reads `joints`, which it does unless the session has subscribed to `joints_full` instead.
	Effort []float64 // measured, in N m or N
	LagS   float64   // by which Applied trails the request
	Limits []Limit   // what holds each joint back
}

// Limit names what holds a joint back.
type Limit uint8

// The limits.
const (
	NoLimit Limit = iota
	PositionLimit
	VelocityLimit
	AccelerationLimit
	JerkLimit
	ToolPositionLimit
	ToolSpeedLimit
	FollowingErrorLimit
	TargetDistanceLimit
	StiffnessLimit
	DampingLimit
	EffortLimit
	EffortRateLimit
	ReachLimit
	ClearanceLimit
)

// Arm is the fast path to an arm, a gripper, a body or a base, or to a group of them. One goroutine reads it at a time.
type Arm struct {
	// JointNames gives the order of the joints in states and setpoints.
	JointNames []string
	// Joints is the channel that Read decodes, or a group's first. Set its Timed or Spin for the lowest latency.
	Joints *Channel

	parts []*part
}

// Arm subscribes to an embodiment's packed state. An empty id means the first that the session can read, grippers aside.
func (s *Session) Arm(ctx context.Context, id string) (*Arm, error) { return s.Group(ctx, id) }

// Group makes one arm of several embodiments, with their joints in that order. When one stops short, all stop.
func (s *Session) Group(ctx context.Context, ids ...string) (*Arm, error) {
	a := new(Arm)
	for _, id := range ids {
		p, err := s.findPart(ctx, id)
		if err != nil {
			return nil, err
		}
		a.parts = append(a.parts, p)
	}
	if len(ids) == 0 || len(union(a.ids())) < len(ids) {
		return nil, fmt.Errorf("a group names one embodiment or more, each once, not %q", ids)
	}
	for _, p := range a.parts {
		a.JointNames = append(a.JointNames, a.qualified(p, p.schema.JointNames)...)
	}
	a.Joints = a.parts[0].joints
	return a, nil
}

func (a *Arm) ids() (ids []string) {
	for _, p := range a.parts {
		ids = append(ids, p.ID)
	}
	return ids
}

// qualified tells one part's names from another's.
func (a *Arm) qualified(p *part, names []string) []string {
	names = slices.Clone(names)
	for i := 0; len(a.parts) > 1 && i < len(names); i++ {
		names[i] = p.ID + "/" + names[i]
	}
	return names
}

// params completes those of one part's action.
func (a *Arm) params(own map[string]any) map[string]any {
	if len(a.parts) > 1 {
		own["together"] = a.ids()
	}
	return own
}

// Read waits until every part has a state that it has not returned before, and gives the newest.
func (a *Arm) Read(ctx context.Context, into *JointState) error {
	for _, p := range a.parts {
		if p.unread {
			continue
		}
		if err := p.joints.Read(ctx, &p.frame); err != nil {
			return err
		}
		if err := p.decode(); err != nil {
			return err
		}
	}
	if len(a.parts) > 1 { // the first may have a newer one by now
		_, err := a.Poll(into)
		return err
	}
	a.join(into)
	return nil
}

// Poll is Read without the wait. It reports whether there was a new state.
func (a *Arm) Poll(into *JointState) (bool, error) {
	complete := true
	for _, p := range a.parts {
		got, err := p.joints.Poll(&p.frame)
		if got {
			err = p.decode()
		}
		if err != nil {
			return false, err
		}
		complete = complete && p.unread
	}
	if complete {
		a.join(into)
	}
	return complete, nil
}

func (a *Arm) join(into *JointState) {
	first := a.parts[0]
	*into = JointState{
		Seq: first.frame.Seq, MonoTimeNS: first.frame.MonoTimeNS, SetpointSeq: first.state.SetpointSeq,
		ToolPosition: first.state.ToolPosition, ToolOrientation: first.state.ToolOrientation,
		Position: into.Position[:0], Velocity: into.Velocity[:0], Requested: into.Requested[:0], Applied: into.Applied[:0],
		Effort: into.Effort[:0], Limits: into.Limits[:0],
	}
	var status packed.Status
	detailed := true
	for _, p := range a.parts {
		state, n := &p.state, p.state.Joints
		p.unread, status, detailed = false, status|state.Status, detailed && p.detailed()
		into.MonoTimeNS, into.LagS = min(into.MonoTimeNS, p.frame.MonoTimeNS), max(into.LagS, state.LagS)
		into.Position, into.Velocity = append(into.Position, state.Position[:n]...), append(into.Velocity, state.Velocity[:n]...)
		into.Requested, into.Applied = append(into.Requested, state.Requested[:n]...), append(into.Applied, state.Applied[:n]...)
		into.Effort = append(into.Effort, state.Effort[:n]...)
		for _, limit := range state.Limits[:n] {
			into.Limits = append(into.Limits, Limit(limit))
		}
	}
	if !detailed {
		into.Effort, into.Limits, into.LagS = into.Effort[:0], into.Limits[:0], 0
	}
	into.EStopped, into.Faulted, into.Active = status&packed.EStopped != 0, status&packed.Faulted != 0, status&packed.Active != 0
	into.Moving, into.Clamped, into.Damped = status&packed.Moving != 0, status&packed.Clamped != 0, status&packed.Damped != 0
}
