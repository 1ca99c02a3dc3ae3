package actions

import (
	"slices"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// Describe says to a user which limit is met.
func (b *Body) Describe(v motion.Violation) string {
	if v.Envelope == motion.Clearance {
		return "held back from a collision: " + b.Scene.Describe(int(v.Joint), v.Value)
	}
	return v.Describe(b.JointNames)
}

// obstructed refuses the straight lines from the group's positions through rows of others, if they come too near to anything.
// The arm's other groups stay where they are. It belongs to the planner's goroutine.
func (r *Request) obstructed(from, rows []float64) *wire.Error {
	if r.Scene == nil {
		return nil
	}
	var path [][]float64
	for row := range slices.Chunk(slices.Concat(from, rows), len(from)) {
		whole := slices.Clone(r.Device)
		for i, position := range row {
			whole[r.First+i] = min(max(position, min(r.Limits.Joints[i].Min, from[i])), max(r.Limits.Joints[i].Max, from[i]))
		}
		path = append(path, whole)
	}
	if in, clear := r.Scene.Path(path); !clear {
		return wire.Errorf(wire.CodeEnvelopeExceeded, "the move would collide: on its way %s, and the margin is %.3g mm; choose another goal, or go round in several moves",
			r.Scene.Describe(in.Pair, in.Metres), 1e3*r.Scene.Margins[in.Pair])
	}
	return nil
}

// knowsPath reports whether there is a scene, and the action starts from the pose that the arm has now.
func (r *Request) knowsPath() bool { return r.Scene != nil && !r.Waits }

// clear makes a verdict wait for a look along the plan's points.
func (r *Request) clear(verdict world.Verdict) world.Verdict {
	if plan, ok := verdict.Plan.(*Plan); ok && r.knowsPath() {
		plan.Verify = func(from []float64) world.Verdict {
			return world.Verdict{Refusal: r.obstructed(from, plan.Order.Positions), Clamped: verdict.Clamped, Plan: plan}
		}
	}
	return verdict
}
