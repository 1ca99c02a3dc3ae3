package actions

import (
	"time"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// maxChunkS keeps a chunk's times far from overflowing as nanoseconds.
const maxChunkS = 86_400

// FollowTrajectory takes a chunk.
var FollowTrajectory = &Type{
	Name: "follow_trajectory", Description: "Follow a chunk of timed joint positions. Steps already past are dropped.",
	For: config.Manipulator, Duration: wire.DurationExtended,
	Params: record(object{
		"space": object{"enum": []string{"joint"}},
		"points": object{
			"type": "array", "minItems": 1, "maxItems": motion.MaxPoints,
			"items": record(object{"t_s": object{"type": "number", "minimum": 0}, "positions_rad": joints}, "t_s", "positions_rad"),
		},
		"interpolation": object{"enum": []string{"cubic", "linear"}},
		"timed_from":    object{"enum": []string{"start", "basis"}},
	}, "points"),
	Check: decoding(checkChunk),
}

type chunkParams struct {
	Points []struct {
		TimeS     float64   `json:"t_s"`
		Positions []float64 `json:"positions_rad"`
	} `json:"points"`
	Interpolation string `json:"interpolation"`
	TimedFrom     string `json:"timed_from"`
}

func checkChunk(r *Request, p *chunkParams) world.Verdict {
	order := motion.Order{Kind: motion.Follow, Linear: p.Interpolation == "linear", Blend: r.Preempt == wire.PreemptBlend}
	for i, point := range p.Points {
		if len(point.Positions) != len(r.JointNames) {
			return r.wrongCount("a point's positions_rad", len(point.Positions))
		}
		if point.TimeS > maxChunkS || i > 0 && point.TimeS-p.Points[i-1].TimeS < motion.MinStepSeconds {
			return refuse(wire.CodeParamsInvalid, "t_s of point %d is %g: times must rise by a microsecond or more, and stay below %d s", i, point.TimeS, maxChunkS)
		}
		order.Times = append(order.Times, point.TimeS)
		order.Positions = append(order.Positions, point.Positions...)
	}
	if p.TimedFrom == "basis" {
		if !r.HasBasis {
			return refuse(wire.CodeParamsInvalid, "timed_from is basis, but the submission has no basis_ts_mono_ns")
		}
		// Refusing here leaves the running chunk undisturbed.
		age := time.Duration(r.WorldNow() - r.BasisNS)
		if length := order.Times[len(order.Times)-1]; age.Seconds() >= length {
			return refuse(wire.CodeStaleIntent, "every step is already past: the chunk lasts %g s, and its basis is %s old", length, age.Round(time.Millisecond))
		}
		order.StartNS = r.ServoTime(r.BasisNS)
	}
	_, violation, inside := r.Checker.Chunk(order.Times, order.Positions)
	return r.within(&Plan{Order: order}, violation, inside)
}
