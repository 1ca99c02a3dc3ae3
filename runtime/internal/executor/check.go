package executor

import (
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// params is the union of all action types' parameters, which the machine has validated.
type params struct {
	Pose           wire.Pose `json:"pose"`
	MaxVelocityMPS float64   `json:"max_velocity_mps"`
	Positions      []float64 `json:"q_rad"`
	SpeedScale     float64   `json:"speed_scale"`
	Opening        float64   `json:"opening"`
	Points         []struct {
		TimeS     float64   `json:"t_s"`
		Positions []float64 `json:"positions_rad"`
	} `json:"points"`
	Interpolation string `json:"interpolation"`
	TimedFrom     string `json:"timed_from"`
}

// poseGoal is the Plan of a move_to_pose. Every other action's is a *motion.Order.
type poseGoal struct {
	pose         kinematics.Pose
	maxToolSpeed float64
}

const (
	// quaternionTolerance admits a unit quaternion written to two decimals.
	quaternionTolerance = 0.02
	// defaultSpeedScale keeps a joint move that names no speed well below the limits.
	defaultSpeedScale = 0.5
	// maxChunkS keeps a chunk's times far from overflowing as nanoseconds.
	maxChunkS = 86_400
)

// Check implements world.Robot.
func (e *Executor) Check(action *world.Action) (verdict world.Verdict, deferred bool) {
	l := e.lanes[action.Embodiment]
	p := params{SpeedScale: defaultSpeedScale}
	if err := json.Unmarshal(action.Params, &p); err != nil {
		return refuse(wire.CodeParamsInvalid, "%v", err), false
	}
	switch action.Schema.Type {
	case catalog.MoveToPose:
		return e.checkPose(l.arm, action.Key, &p)
	case catalog.MoveJoints:
		return l.checkMove(p.Positions, p.SpeedScale), false
	case catalog.Park:
		return l.checkMove(l.arm.Device.Rest[:l.arm.Limits.ArmJoints], defaultSpeedScale), false
	case catalog.GripperSet:
		return l.checkMove(l.arm.gripperPositions(p.Opening), p.SpeedScale), false
	case catalog.FollowTrajectory:
		return e.checkChunk(l.arm, action, &p), false
	case catalog.Stop:
		return world.Verdict{Plan: &motion.Order{Kind: motion.Stop}}, false
	}
	return world.Verdict{Plan: &motion.Order{
		Kind: motion.Stream, ClockOriginNS: action.ClockOriginNS, WatchdogNS: action.Schema.WatchdogMS * int64(time.Millisecond),
	}}, false
}

func refuse(code wire.Code, format string, args ...any) world.Verdict {
	return world.Verdict{Refusal: wire.Errorf(code, format, args...)}
}

// outside is the verdict on a request beyond an envelope. The servo does the clamping.
func (a *arm) outside(violation motion.Violation, plan any) world.Verdict {
	if a.Limits.Reject {
		return refuse(wire.CodeEnvelopeExceeded, "%s", violation.Describe(a.JointNames))
	}
	return world.Verdict{Clamped: true, Plan: plan}
}

func (a *arm) wrongCount(field string, count int) world.Verdict {
	names := a.JointNames[:a.Limits.ArmJoints]
	return refuse(wire.CodeParamsInvalid, "%s has %d values, but %s has %d joints: %v", field, count, a.Device.ID, len(names), names)
}

func (a *arm) gripperPositions(opening float64) []float64 {
	positions := make([]float64, len(a.GripperClosed))
	for i, closed := range a.GripperClosed {
		positions[i] = (1-opening)*closed + opening*a.GripperOpen[i]
	}
	return positions
}

func (l *lane) checkMove(positions []float64, speedScale float64) world.Verdict {
	if l.group == motion.ArmGroup && len(positions) != l.arm.Limits.ArmJoints {
		return l.arm.wrongCount("q_rad", len(positions))
	}
	order := &motion.Order{Kind: motion.Move, Positions: positions, SpeedScale: speedScale}
	if violation, ok := l.checker().Target(l.group, positions); !ok {
		return l.arm.outside(violation, order)
	}
	return world.Verdict{Plan: order}
}

func (e *Executor) checkChunk(a *arm, action *world.Action, p *params) world.Verdict {
	order := &motion.Order{Kind: motion.Follow, Linear: p.Interpolation == "linear", Blend: action.Preempt == wire.PreemptBlend}
	for i, point := range p.Points {
		if len(point.Positions) != a.Limits.ArmJoints {
			return a.wrongCount("a point's positions_rad", len(point.Positions))
		}
		if point.TimeS > maxChunkS || i > 0 && point.TimeS-p.Points[i-1].TimeS < motion.MinStepSeconds {
			return refuse(wire.CodeParamsInvalid, "t_s of point %d is %g: times must rise by a microsecond or more, and stay below %d s", i, point.TimeS, maxChunkS)
		}
		order.Times = append(order.Times, point.TimeS)
		order.Positions = append(order.Positions, point.Positions...)
	}
	if p.TimedFrom == "basis" {
		if !action.HasBasis {
			return refuse(wire.CodeParamsInvalid, "timed_from is basis, but the submission has no basis_ts_mono_ns")
		}
		// Refusing here leaves the running chunk undisturbed.
		age := time.Duration(e.WorldNow() - action.BasisNS)
		if length := order.Times[len(order.Times)-1]; age.Seconds() >= length {
			return refuse(wire.CodeStaleIntent, "every step is already past: the chunk lasts %g s, and its basis is %s old", length, age.Round(time.Millisecond))
		}
		order.StartNS = e.ServoTime(action.BasisNS)
	}
	if _, violation, ok := a.lanes[motion.ArmGroup].checker().Chunk(motion.ArmGroup, order.Times, order.Positions); !ok {
		return a.outside(violation, order)
	}
	return world.Verdict{Plan: order}
}

func (e *Executor) checkPose(a *arm, key world.ActionKey, p *params) (_ world.Verdict, deferred bool) {
	verdict := a.boundPose(p)
	if verdict.Refusal != nil {
		return verdict, false
	}
	from := a.commanded()
	solve := func() world.Verdict {
		if err := a.planner.Reachable(verdict.Plan.(*poseGoal).pose, from); err != nil {
			return refuse(refusalCode(err), "%v", err)
		}
		return verdict
	}
	if e.Post == nil {
		return solve(), false
	}
	queued := e.offThread(a, func() func() {
		solved := solve()
		return func() { e.machine.Checked(e.Now(), key, solved) }
	})
	if !queued {
		return refuse(wire.CodeBusy, "%d poses are waiting for the planner", maxPlansWaiting), false
	}
	return world.Verdict{}, true
}

func refusalCode(err error) wire.Code {
	if refusal := (*planner.Refusal)(nil); errors.As(err, &refusal) && refusal.OutOfBox {
		return wire.CodeEnvelopeExceeded
	}
	return wire.CodeParamsInvalid
}

// boundPose does the checks of a pose that need no inverse kinematics.
func (a *arm) boundPose(p *params) world.Verdict {
	if p.Pose.Frame != a.Base() {
		return refuse(wire.CodeParamsInvalid, "the pose is in frame %q, but poses of %s are in frame %q", p.Pose.Frame, a.Device.ID, a.Base())
	}
	q := p.Pose.Q
	if norm := math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3])); math.Abs(norm-1) > quaternionTolerance {
		return refuse(wire.CodeParamsInvalid, "q has length %g, but an orientation is a unit quaternion [x, y, z, w]", norm)
	}
	goal := &poseGoal{kinematics.Pose{Position: p.Pose.PositionM, Rotation: kinematics.FromQuaternion(q)}, p.MaxVelocityMPS}
	verdict := world.Verdict{Plan: goal}
	if limit := a.Limits.MaxToolSpeed; limit > 0 && goal.maxToolSpeed > limit {
		verdict = a.outside(motion.Violation{Envelope: motion.ToolSpeed, Joint: motion.ToolX, Value: goal.maxToolSpeed, Bound: limit}, goal)
		goal.maxToolSpeed = limit
	}
	if violation, ok := a.checker.Point(p.Pose.PositionM); !ok {
		verdict = a.outside(violation, goal)
		// The planner's straight line needs a little room beside the wall.
		const marginM = 0.002
		for axis, value := range goal.pose.Position {
			goal.pose.Position[axis] = min(max(value, a.Limits.ToolBox.Min[axis]+marginM), a.Limits.ToolBox.Max[axis]-marginM)
		}
	}
	return verdict
}
