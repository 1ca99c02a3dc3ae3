package actions

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// maxChunkS keeps a chunk's times far from overflowing as nanoseconds.
const maxChunkS = 86_400

const poseWidth = 7

// The control thread judges a chunk of up to so many points itself, unless it may have to be slowed.
const maxQuickPoints = 256

// FollowTrajectory takes a chunk.
var FollowTrajectory = &Type{
	Name: "follow_trajectory", Description: "Follow a chunk of timed joint positions, or poses of the tool. Steps already past are dropped.",
	For: everyKind, Needs: placed, Duration: wire.DurationExtended,
	Params: joinable(object{
		"space": object{"enum": []string{"joint", "pose"}},
		"points": object{
			"type": "array", "minItems": 1, "maxItems": motion.MaxPoints,
			"items": record(object{"t_s": object{"type": "number", "minimum": 0}, "positions_rad": joints, "p_m": numbers(3, 3), "q": numbers(4, 4)}, "t_s"),
		},
		"packed": object{
			"type": "string", "contentEncoding": "base64", "description": "In place of points: each one's t_s, then its positions or its p_m and q, as little-endian f64.",
		},
		"interpolation": object{"enum": []string{"cubic", "linear"}},
		"timed_from":    object{"enum": []string{"start", "basis"}},
	}),
	Check: decoding(checkChunk),
}

type point struct {
	TimeS     float64   `json:"t_s"`
	Positions []float64 `json:"positions_rad"`
	PositionM []float64 `json:"p_m"`
	Q         []float64 `json:"q"`
}

type chunkParams struct {
	joined
	Space         string  `json:"space"`
	Points        []point `json:"points"`
	Packed        []byte  `json:"packed"`
	Interpolation string  `json:"interpolation"`
	TimedFrom     string  `json:"timed_from"`
}

// unpack leaves the chunk in Points, whichever way it came.
func (p *chunkParams) unpack(width, joints int) error {
	values, err := packed.DecodeSetpoint(nil, p.Packed)
	switch {
	case (len(p.Points) == 0) == (len(p.Packed) == 0):
		return errors.New("a chunk has either points or packed")
	case err != nil || len(values)%(1+width) != 0:
		return fmt.Errorf("packed has %d bytes, but each point takes %d", len(p.Packed), 8*(1+width))
	case slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }):
		return errors.New("packed has a number that is not finite")
	}
	for row := range slices.Chunk(values, 1+width) {
		p.Points = append(p.Points, point{TimeS: row[0], Positions: row[1:]})
	}
	if most := motion.MostPoints(joints); len(p.Points) > most {
		return fmt.Errorf("the chunk has %d points, and the most is %d: send fewer, or blend in its parts one after another", len(p.Points), most)
	}
	return nil
}

func checkChunk(r *Request, p *chunkParams) world.Verdict {
	width := len(r.JointNames)
	if p.Space == "pose" {
		if width = poseWidth; r.Planner == nil {
			return refuse(wire.CodeParamsInvalid, "%s has no tool, so it takes no poses", r.Embodiment)
		}
	}
	if err := p.unpack(width, len(r.JointNames)); err != nil {
		return refuse(wire.CodeParamsInvalid, "%v", err)
	}
	order := motion.Order{Kind: motion.Follow, Linear: p.Interpolation == "linear", Blend: r.Preempt == wire.PreemptBlend}
	for i, point := range p.Points {
		if p.Space == "pose" {
			if len(p.Packed) == 0 {
				point.Positions = slices.Concat(point.PositionM, point.Q)
			}
			if len(point.Positions) != poseWidth {
				return refuse(wire.CodeParamsInvalid, "point %d needs p_m and q", i)
			}
			if q := [4]float64(point.Positions[3:]); !motion.IsUnit(q) {
				return notUnit(q)
			}
		} else if len(point.Positions) != width {
			return r.wrongCount("a point's positions_rad", len(point.Positions))
		}
		if point.TimeS < 0 || point.TimeS > maxChunkS || i > 0 && point.TimeS-p.Points[i-1].TimeS < motion.MinStepSeconds {
			return refuse(wire.CodeParamsInvalid, "t_s of point %d is %g: times must rise by a microsecond or more, and stay from 0 to %d s", i, point.TimeS, maxChunkS)
		}
		order.Times = append(order.Times, point.TimeS)
		order.Positions = append(order.Positions, point.Positions...)
	}
	var age time.Duration
	if p.TimedFrom == "basis" {
		if !r.HasBasis {
			return refuse(wire.CodeParamsInvalid, "timed_from is basis, but the submission has no basis_ts_mono_ns")
		}
		// Refusing here leaves the running chunk undisturbed.
		age = time.Duration(r.WorldNow() - r.BasisNS)
		if length := order.Times[len(order.Times)-1]; age.Seconds() >= length {
			return refuse(wire.CodeStaleIntent, "every step is already past: the chunk lasts %g s, and its basis is %s old; predict more steps, or infer faster", length, age.Round(time.Millisecond))
		}
		order.StartNS = r.ServoTime(r.BasisNS)
	}
	plan := &Plan{Order: order}
	if p.Space != "pose" && len(order.Times) <= maxQuickPoints {
		if _, violation, inside := r.Checker.Chunk(order.Times, order.Positions); inside || r.Limits.Reject {
			return r.within(plan, violation, inside)
		}
	}
	plan.Verify = func(from []float64) world.Verdict {
		if p.Space == "pose" {
			var err error
			if plan.Order.Positions, err = r.Planner.Follow(from, order.Positions); err != nil {
				return refuse(wire.CodeParamsInvalid, "%v", err)
			}
		}
		return r.boundChunk(plan, age, len(p.Together) > 0)
	}
	return world.Verdict{Plan: plan}
}

// boundChunk judges joint positions. A chunk that keeps step with another's may not be slowed.
func (r *Request) boundChunk(plan *Plan, age time.Duration, inStep bool) world.Verdict {
	order := &plan.Order
	_, violation, inside := r.Checker.Chunk(order.Times, order.Positions)
	if asked := order.Times[len(order.Times)-1]; !inside && !r.Limits.Reject && r.Checker.Slow(order, r.State, age.Seconds()) {
		if inStep { // the clients' groups know this refusal by "keep step"
			return refuse(wire.CodeEnvelopeExceeded, "the chunk is too fast to keep step with the others: %s; send it again, slower for all", violation.Describe(r.JointNames))
		}
		plan.Remark = fmt.Sprintf("the chunk was too fast, and was slowed from %.3g s to %.3g s", asked, order.Times[len(order.Times)-1])
	}
	return r.within(plan, violation, inside)
}
