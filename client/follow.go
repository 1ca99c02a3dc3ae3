package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

const followType = "follow_trajectory"

// Chunk is rows of joint positions. Row i is due (i + 1) × Step after BasisNS.
type Chunk struct {
	Rows [][]float64
	// Poses makes the rows poses of the tool, as in PoseControl. A group takes none.
	Poses bool
	Step  time.Duration
	// BasisNS is the capture time of the observation that the rows were computed from; those
	// already past are dropped. With zero or NoBasis they are timed from the start of the action.
	BasisNS int64
	// Preempt defaults to blending.
	Preempt wire.Preemption
}

// Only the world knows how fast a chunk moves a tool, so a group's that it finds too fast is sent again, slower.
// Lockstep admits no second try within a tick.
const slower, mostTries = 1.5, 10

// Follow submits a chunk, and returns without waiting for its rows. One that is too fast for a part of a group is slowed for all.
func (a *Arm) Follow(ctx context.Context, chunk Chunk) (*Action, error) {
	if err := a.checkChunk(&chunk); err != nil {
		return nil, err
	}
	s, clock := a.Joints.session, chunkClock{timed: chunk.BasisNS > 0, slowed: 1}
	if len(a.parts) == 1 {
		return s.submitTogether(ctx, a.chunkRequests(&chunk, clock))
	}
	clock = a.sharedClock(&chunk)
	for tries, stops := 1, s.stops.Load(); ; tries++ {
		action, err := s.submitTogether(ctx, a.chunkRequests(&chunk, clock))
		if wire.CodeOf(err) != wire.CodeEnvelopeExceeded || !strings.Contains(err.Error(), "keep step") || tries == mostTries || s.lockstep {
			return action, err
		}
		// The parts that were admitted are being cancelled, which would stop their successors too.
		if s.until(ctx, func() bool { return !slices.ContainsFunc(s.live, leaving) }) != nil || stops != s.stops.Load() {
			return nil, err
		}
		clock.slowed *= slower
	}
}

func leaving(a *Action) bool { return a.withdrawn.Load() }

func (a *Arm) checkChunk(chunk *Chunk) error {
	what, names := "position", a.JointNames
	switch {
	case chunk.Step <= 0:
		return fmt.Errorf("a chunk's step must be positive, not %v", chunk.Step)
	case chunk.Poses && len(a.parts) > 1:
		return errors.New("a group's chunk holds joint positions, not poses")
	case chunk.Poses:
		what, names = "pose", poseNames
	}
	for i, row := range chunk.Rows {
		err := checkVector(what, row, names)
		if err == nil && chunk.Poses {
			err = checkUnit(row[3:])
		}
		if err != nil {
			return fmt.Errorf("row %d: %w", i, err)
		}
	}
	return nil
}

// chunkClock says when rows are due.
type chunkClock struct {
	timed bool // from the basis, and not from the start
	// The first step begins at startS. What lies beyond nowS takes slowed times as long.
	startS, nowS, slowed float64
}

func (c chunkClock) due(row int, step time.Duration) float64 {
	due := c.startS + float64(row+1)*step.Seconds()
	return due + (c.slowed-1)*max(0, due-c.nowS)
}

// sharedClock gives all parts one basis, and the pace of the joint that is most behind.
func (a *Arm) sharedClock(chunk *Chunk) chunkClock {
	s, clock := a.Joints.session, chunkClock{timed: chunk.BasisNS > 0, slowed: 1}
	newestNS, nowNS, own := s.basis.capturedNS.Load(), s.Now(), chunk.BasisNS > 0
	if s.lockstep {
		nowNS = newestNS
	} else if chunk.BasisNS == 0 && newestNS > 0 && chunk.Preempt != wire.PreemptQueue {
		chunk.BasisNS, clock.timed = newestNS, true
	}
	if clock.timed {
		clock.nowS = float64(max(0, nowNS-chunk.BasisNS)) / 1e9
	}
	if !own {
		clock.startS = clock.nowS
	}
	for joint, most := range a.limits(func(s *jointSchema) bounds { return s.MaxVelocity }) {
		for i := 1; i < len(chunk.Rows); i++ {
			clock.slowed = max(clock.slowed, math.Abs(chunk.Rows[i][joint]-chunk.Rows[i-1][joint])/chunk.Step.Seconds()/most)
		}
	}
	return clock
}

// limits has one for each joint.
func (a *Arm) limits(column func(*jointSchema) bounds) (all []float64) {
	for _, p := range a.parts {
		for joint := range p.schema.JointNames {
			all = append(all, column(&p.schema).of(joint))
		}
	}
	return all
}

type chunkPoint struct {
	TimeS     float64   `json:"t_s"`
	Positions []float64 `json:"positions_rad"`
}

func (a *Arm) chunkRequests(chunk *Chunk, clock chunkClock) (requests []Request) {
	first := 0
	for _, p := range a.parts {
		actionType, params, end := p.actionType(followType), a.params(map[string]any{}), first+len(p.schema.JointNames)
		if clock.timed {
			params["timed_from"] = "basis"
		}
		if chunk.Poses {
			params["space"], end = "pose", len(poseNames)
		}
		var points []chunkPoint
		var bytes []byte
		for i, row := range chunk.Rows {
			due := clock.due(i, chunk.Step)
			points, bytes = append(points, chunkPoint{due, row[first:end]}), packed.AppendFloats(packed.AppendFloats(bytes, []float64{due}), row[first:end])
		}
		if p.joints.session.takesParam(actionType, "packed") {
			params["packed"] = bytes
		} else {
			params["points"] = points
		}
		first, requests = end, append(requests, Request{
			Type: actionType, Params: params, Embodiment: p.ID, Preempt: cmp.Or(chunk.Preempt, wire.PreemptBlend), BasisNS: chunk.BasisNS,
		})
	}
	return requests
}

// takesParam reports whether an action type's schema names a param.
func (s *Session) takesParam(actionType, name string) bool {
	declared, _ := s.findActionType(actionType)
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	return json.Unmarshal(declared.ParamsSchema, &schema) == nil && schema.Properties[name] != nil
}
