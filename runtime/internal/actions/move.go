package actions

import (
	"cmp"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// defaultSpeedScale keeps a joint move that names no speed well below the limits.
const defaultSpeedScale = 0.5

type moveParams struct {
	joined
	Positions  []float64 `json:"q_rad"`
	Opening    float64   `json:"opening"`
	SpeedScale float64   `json:"speed_scale"`
}

// The moves along a straight line in joint space, and the stop.
var (
	MoveJoints = &Type{
		Name: "move_joints", Description: "Move all joints so that they arrive together.",
		For: everyKind, Needs: placed, Duration: wire.DurationExtended,
		Params: joinable(object{"q_rad": joints, "speed_scale": fraction}, "q_rad"),
		Check:  decoding(checkMove),
	}
	Park = &Type{
		Name: "park", Description: "Move to the rest pose, once an operator approves.",
		For: []config.Kind{config.Manipulator, config.Body}, Needs: placed, Duration: wire.DurationExtended, RequiresApproval: true, Params: record(object{}),
		Check: func(r *Request) world.Verdict { return checkMove(r, &moveParams{Positions: r.Rest}) },
	}
	GripperSet = &Type{
		Name: "gripper_set", Description: "Set the gripper's opening, from 0 (closed) to 1 (open).",
		For: []config.Kind{config.Gripper}, Needs: placed, Duration: wire.DurationExtended,
		Params: joinable(object{"opening": object{"type": "number", "minimum": 0, "maximum": 1}, "speed_scale": fraction}, "opening"),
		Check: decoding(func(r *Request, p *moveParams) world.Verdict {
			for i, closed := range r.Closed {
				p.Positions = append(p.Positions, (1-p.Opening)*closed+p.Opening*r.Open[i])
			}
			return checkMove(r, p)
		}),
	}
	Stop = &Type{
		Name: "stop", Description: "Brake to a hold. It can be refused like any submission; action.cancel cannot.",
		For: everyKind, Duration: wire.DurationInstant, Params: record(object{}),
		Check: func(*Request) world.Verdict {
			return world.Verdict{Plan: &Plan{Order: motion.Order{Kind: motion.Stop}}}
		},
	}
)

func checkMove(r *Request, p *moveParams) world.Verdict {
	if len(p.Positions) != len(r.JointNames) {
		return r.wrongCount("q_rad", len(p.Positions))
	}
	violation, inside := r.Checker.Target(p.Positions)
	plan := &Plan{Order: motion.Order{Kind: motion.Move, Positions: p.Positions, SpeedScale: cmp.Or(p.SpeedScale, defaultSpeedScale)}}
	return r.clear(r.within(plan, violation, inside))
}
