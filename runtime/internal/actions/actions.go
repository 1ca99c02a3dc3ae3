// Package actions is the table of action types: what each declares, how it is checked, and which order it becomes.
package actions

import (
	"time"

	"github.com/awp-edge/awp-edge/internal/exactjson"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// Table is in the manifest's order.
var Table = []*Type{MoveToPose, MoveJoints, FollowTrajectory, Stop, Park, GripperSet, Servo, ServoPacked, ServoReliable, Setpoint}

var (
	everyKind = []config.Kind{config.Manipulator, config.Body, config.Base, config.Gripper}
	placed    = []motion.Control{motion.Position}
)

// Type is one row of the table.
type Type struct {
	Name, Description string
	// It is offered to the kinds of embodiment in For that obey all of Needs, and unless Only is empty in that time model alone.
	For              []config.Kind
	Needs            []motion.Control
	Only             wire.TimeModel
	Params           object
	Duration         wire.Duration
	RequiresApproval bool
	// A streaming type exists once for each embodiment, with a command channel of its own.
	Channel *Channel
	// Check judges params that satisfy the schema. Unless it refuses, the verdict's Plan is a *Plan.
	Check func(*Request) world.Verdict
}

// Request is a submission, and the embodiment that it is for.
type Request struct {
	*world.Action
	*Body
	// Checker knows of State.
	State   *packed.State
	Checker *motion.Checker
	// Device is the command of every joint of the arm, if it has a Scene.
	Device []float64
	// Running is the plan of the action that the embodiment has under way, or nil.
	Running *Plan
	// WorldNow reads the world clock, and ServoTime turns that into the servo's.
	WorldNow  func() int64
	ServoTime func(worldNS int64) int64
}

// Body is what an action knows of an embodiment.
type Body struct {
	*config.Group
	Base       string // the frame of its poses
	JointNames []string
	Rest       []float64
	Watchdog   time.Duration    // of its streams
	Planner    *planner.Planner // nil unless it moves a tool
	// Scene is nil unless collisions are checked. Only the planner's goroutine may place it.
	Scene *collision.Scene
}

// Plan says how an action runs. Its functions may be slow, and are given the positions last commanded.
type Plan struct {
	Order motion.Order
	// Remark is told with the action's completion.
	Remark string
	// Together are the embodiments whose actions of the same session stop when this one does.
	Together []string
	// Verify, if there is one, completes the check.
	Verify func(from []float64) world.Verdict
	// Path, if there is one, makes the order, from rest unless the action blends. The outcome
	// has a Reason if that fails, and otherwise what to tell with the action's completion.
	Path func(from []float64) (motion.Order, world.Outcome)
	// goal is a move_to_pose's.
	goal *poseGoal
}

// joined is the part of the params that joinable declares.
type joined struct {
	Together []string `json:"together"`
}

func (j *joined) together() []string { return j.Together }

// decoding makes a Check of one that takes its params as a P.
func decoding[P any, Ref interface {
	*P
	together() []string
}](check func(*Request, *P) world.Verdict) func(*Request) world.Verdict {
	return func(r *Request) world.Verdict {
		var params P
		if err := exactjson.Unmarshal(r.Params, &params); err != nil {
			return refuse(wire.CodeParamsInvalid, "%v", err)
		}
		verdict := check(r, &params)
		if plan, ok := verdict.Plan.(*Plan); ok {
			plan.Together = Ref(&params).together()
		}
		return verdict
	}
}

func refuse(code wire.Code, format string, args ...any) world.Verdict {
	return world.Verdict{Refusal: wire.Errorf(code, format, args...)}
}

// within is the verdict on a plan that may be beyond an envelope. The servo does the clamping.
func (r *Request) within(plan *Plan, violation motion.Violation, inside bool) world.Verdict {
	if !inside && r.Limits.Reject {
		return refuse(wire.CodeEnvelopeExceeded, "%s", violation.Describe(r.JointNames))
	}
	return world.Verdict{Clamped: !inside, Plan: plan}
}

func (r *Request) wrongCount(field string, count int) world.Verdict {
	return refuse(wire.CodeParamsInvalid, "%s has %d values, but %s has %d joints: %v", field, count, r.Embodiment, len(r.JointNames), r.JointNames)
}
