package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

const followType = "follow_trajectory"

// Chunk is rows of joint positions. Row i is due (i + 1) × Step after BasisNS.
type Chunk struct {
	Rows [][]float64
	Step time.Duration
	// BasisNS is the capture time of the observation that the rows were computed from; those
	// already past are dropped. With zero or NoBasis they are timed from the start of the action.
	BasisNS int64
	// Preempt defaults to blending.
	Preempt wire.Preemption
}

// Follow submits a chunk, and returns without waiting for its rows.
func (a *Arm) Follow(ctx context.Context, chunk Chunk) (*Action, error) {
	if chunk.Step <= 0 {
		return nil, fmt.Errorf("a chunk's step must be positive, not %v", chunk.Step)
	}
	for i, row := range chunk.Rows {
		if err := checkVector("position", row, a.JointNames); err != nil {
			return nil, fmt.Errorf("row %d: %w", i, err)
		}
	}
	s := a.Joints.session
	params := chunk.params(s.takesParam(followType, "packed"))
	return s.Submit(ctx, Request{
		Type: followType, Params: params, Embodiment: a.embodiment.ID, Preempt: cmp.Or(chunk.Preempt, wire.PreemptBlend), BasisNS: chunk.BasisNS,
	})
}

type chunkPoint struct {
	TimeS     float64   `json:"t_s"`
	Positions []float64 `json:"positions_rad"`
}

type chunkParams struct {
	Points    []chunkPoint `json:"points,omitempty"`
	Packed    []byte       `json:"packed,omitempty"`
	TimedFrom string       `json:"timed_from,omitempty"`
}

func (c *Chunk) params(pack bool) (params chunkParams) {
	if c.BasisNS > 0 {
		params.TimedFrom = "basis"
	}
	for i, row := range c.Rows {
		if due := float64(i+1) * c.Step.Seconds(); pack {
			params.Packed = packed.AppendFloats(packed.AppendFloats(params.Packed, []float64{due}), row)
		} else {
			params.Points = append(params.Points, chunkPoint{due, row})
		}
	}
	return params
}

// takesParam reports whether an action type's schema names a param.
func (s *Session) takesParam(actionType, name string) bool {
	declared, _ := s.findActionType(actionType)
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	return json.Unmarshal(declared.ParamsSchema, &schema) == nil && schema.Properties[name] != nil
}
