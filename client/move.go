package client

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

const (
	defaultSpeedScale        = 0.5
	moveSteps, shortestMoveS = 64, 0.05
	// The peaks of a minimum-jerk move of length 1 in 1 s.
	peakVelocity, peakAcceleration, peakJerk = 1.875, 5.774, 60.0
)

// Move submits a move in which all joints start and arrive together, and returns without waiting for it.
// The speed scale is at most 1; zero means 0.5. A group reads a state first, to start from.
func (a *Arm) Move(ctx context.Context, target []float64, speedScale float64) (*Action, error) {
	if speedScale = cmp.Or(speedScale, defaultSpeedScale); !(speedScale > 0 && speedScale <= 1) {
		return nil, fmt.Errorf("a speed scale is above 0 and at most 1, not %g", speedScale)
	}
	if err := checkVector("target", target, a.JointNames); err != nil {
		return nil, err
	}
	if p := a.parts[0]; len(a.parts) == 1 {
		params := map[string]any{"q_rad": target, "speed_scale": speedScale}
		return p.joints.session.Submit(ctx, Request{Type: p.actionType("move_joints"), Embodiment: p.ID, Params: params})
	}
	var state JointState
	if !a.Joints.session.lockstep || a.parts[0].state.Joints == 0 {
		if err := a.Read(ctx, &state); err != nil {
			return nil, err
		}
	} else if fresh, err := a.Poll(&state); err != nil {
		return nil, err
	} else if !fresh { // no time has passed since the last
		a.join(&state)
	}
	return a.Follow(ctx, a.line(state.Applied, target, speedScale))
}

// line is a move as a chunk, so that all parts keep to one line in joint space.
func (a *Arm) line(from, to []float64, speedScale float64) Chunk {
	longest := func(column func(*jointSchema) bounds) (share float64) {
		for joint, most := range a.limits(column) {
			share = max(share, math.Abs(to[joint]-from[joint])/most)
		}
		return share
	}
	seconds := max(shortestMoveS,
		peakVelocity*longest(func(s *jointSchema) bounds { return s.MaxVelocity })/speedScale,
		math.Sqrt(peakAcceleration*longest(func(s *jointSchema) bounds { return s.MaxAcceleration })),
		math.Cbrt(peakJerk*longest(func(s *jointSchema) bounds { return s.MaxJerk })))
	chunk := Chunk{Step: time.Duration(seconds / moveSteps * 1e9), Preempt: wire.PreemptReplace}
	for step := range moveSteps {
		u, row := float64(step+1)/moveSteps, make([]float64, len(from))
		for joint := range row {
			row[joint] = from[joint] + u*u*u*(10-15*u+6*u*u)*(to[joint]-from[joint])
		}
		chunk.Rows = append(chunk.Rows, row)
	}
	return chunk
}
