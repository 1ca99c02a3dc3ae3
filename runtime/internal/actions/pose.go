package actions

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// A pose this near the one under way amends it, and the arm goes on without braking.
	amendsM, amendsRad = 0.05, 0.3
	// notableMissRad is well above the tolerance of inverse kinematics.
	notableMissRad = 0.01
	// The planner's straight line needs a little room beside a wall.
	wallMarginM = 0.002
)

// MoveToPose goes through the planner.
var MoveToPose = &Type{
	Name: "move_to_pose", Description: "Move the tool to a pose, in a straight line where the arm can.",
	For: everyKind, Needs: []motion.Control{motion.Pose}, Duration: wire.DurationExtended,
	Params: joinable(object{
		"pose":             record(object{"frame": object{"type": "string"}, "p_m": numbers(3, 3), "q": numbers(4, 4)}, "frame", "p_m", "q"),
		"max_velocity_mps": positive,
	}, "pose"),
	Check: decoding(checkPose),
}

type poseParams struct {
	joined
	Pose           wire.Pose `json:"pose"`
	MaxVelocityMPS float64   `json:"max_velocity_mps"`
}

type poseGoal struct {
	*Request
	pose         kinematics.Pose
	maxToolSpeed float64
	// The planner's goroutine sets these. detour is where the joints end, if their path is not straight.
	planned atomic.Bool
	detour  atomic.Pointer[[]float64]
}

func checkPose(r *Request, p *poseParams) world.Verdict {
	if p.Pose.Frame != r.Base {
		return refuse(wire.CodeParamsInvalid, "the pose is in frame %q, but poses of %s are in frame %q", p.Pose.Frame, r.Embodiment, r.Base)
	}
	q := p.Pose.Q
	if !motion.IsUnit(q) {
		return notUnit(q)
	}
	running := r.Running
	r.Running = nil // or each goal would keep all before it alive
	goal := &poseGoal{Request: r, pose: kinematics.Pose{Position: p.Pose.PositionM, Rotation: kinematics.FromQuaternion(q)}, maxToolSpeed: p.MaxVelocityMPS}
	violation, inside := (&motion.Checker{Limits: r.Limits}).Point(p.Pose.PositionM)
	for axis := 0; !inside && axis < 3; axis++ {
		box := r.Limits.ToolBox
		goal.pose.Position[axis] = min(max(goal.pose.Position[axis], box.Min[axis]+wallMarginM), box.Max[axis]-wallMarginM)
	}
	if limit := r.Limits.MaxToolSpeed; limit > 0 && goal.maxToolSpeed > limit {
		if goal.maxToolSpeed = limit; inside {
			violation, inside = motion.Violation{Envelope: motion.ToolSpeed, Joint: motion.ToolX, Value: p.MaxVelocityMPS, Bound: limit}, false
		}
	}
	plan := &Plan{Path: goal.path, goal: goal}
	verdict := r.within(plan, violation, inside)
	plan.Verify = func(from []float64) world.Verdict {
		return world.Verdict{Refusal: goal.verify(from), Clamped: verdict.Clamped, Plan: plan}
	}
	if running != nil && running.goal != nil && r.Preempt == wire.PreemptReplace && !r.Limits.FirstRules {
		goal.amend(running.goal, plan)
	}
	return verdict
}

func notUnit(q [4]float64) world.Verdict {
	return refuse(wire.CodeParamsInvalid, "q has length %g, but an orientation is a unit quaternion [x, y, z, w]", math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3])))
}

// amend leaves a goal near the running one to the servo, which keeps its speed. A detour goes on only for the very same goal.
func (g *poseGoal) amend(running *poseGoal, plan *Plan) {
	q := g.pose.Rotation.Quaternion()
	switch end := running.detour.Load(); {
	case !running.planned.Load():
		return
	case end != nil && g.pose == running.pose:
		g.detour.Store(end)
		plan.Order = motion.Order{Kind: motion.Move, Positions: *end, SpeedScale: defaultSpeedScale}
	case end == nil && g.pose.Position.Sub(running.pose.Position).Norm() < amendsM && g.pose.Rotation.TurnTo(running.pose.Rotation).Norm() < amendsRad:
		plan.Order = motion.Order{Kind: motion.Move, Control: motion.Pose, Positions: slices.Concat(g.pose.Position[:], q[:])}
	default:
		return
	}
	g.planned.Store(true)
	plan.Path, plan.Order.MaxToolSpeed = nil, g.maxToolSpeed
}

func outOfBox(err error) bool {
	var refusal *planner.Refusal
	return errors.As(err, &refusal) && refusal.OutOfBox
}

func (g *poseGoal) verify(from []float64) *wire.Error {
	if err := g.Planner.Reachable(g.pose, from); outOfBox(err) {
		return wire.Errorf(wire.CodeEnvelopeExceeded, "%v", err)
	} else if err != nil {
		return wire.Errorf(wire.CodeParamsInvalid, "%v", err)
	}
	if !g.knowsPath() {
		return nil
	}
	plan, _ := g.Planner.MoveToPose(from, g.pose, g.maxToolSpeed) // it fails again as it starts
	return g.obstructed(from, plan.Positions)
}

func (g *poseGoal) path(from []float64) (order motion.Order, outcome world.Outcome) {
	plan, err := g.Planner.MoveToPose(from, g.pose, g.maxToolSpeed)
	if err == nil && !plan.Straight {
		g.detour.Store(new(plan.Positions[len(plan.Positions)-len(from):]))
	}
	g.planned.Store(true)
	switch {
	case outOfBox(err):
		outcome.Reason, outcome.Detail = wire.ReasonEnvelope, err.Error()
	case err != nil:
		outcome.Reason, outcome.Detail = wire.ReasonWorldError, err.Error()
	case plan.Times[len(plan.Times)-1] > maxChunkS:
		outcome.Reason, outcome.Detail = wire.ReasonDeadlineExceeded, fmt.Sprintf("at this speed the move would take %.3g s", plan.Times[len(plan.Times)-1])
	case plan.OrientationMiss > notableMissRad:
		outcome.Detail = fmt.Sprintf("the arm has too few joints for this orientation, and ends %.3f rad from it", plan.OrientationMiss)
	}
	return motion.Order{Kind: motion.Follow, Times: plan.Times, Positions: plan.Positions, MaxToolSpeed: g.maxToolSpeed}, outcome
}
