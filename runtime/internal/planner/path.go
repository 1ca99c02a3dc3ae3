package planner

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

const (
	steps = 120
	// maxStep bounds the joints' travel in a step, in radians. With more, as next to a
	// singularity, the tool would leave the line between the points.
	maxStep = 0.12
	// postureGain, per metre, draws a spare joint towards the rest pose as the tool travels.
	// Without it, the joints wander to their limits over many moves.
	postureGain = 3
)

// path holds joint positions at steps+1 evenly spaced times, the first being the start.
type path [][]float64

// progress is the share of the way behind at a step. It is the curve of least jerk.
func progress(step int) float64 {
	t := float64(step) / steps
	return t * t * t * (10 - 15*t + 6*t*t)
}

func jointLine(from, to []float64) path {
	line := make(path, steps+1)
	for step := range steps {
		line[step] = make([]float64, len(from))
		for j := range from {
			line[step][j] = from[j] + progress(step)*(to[j]-from[j])
		}
	}
	line[steps] = to
	return line
}

// evenLine moves and turns the tool in step, or returns nil if the arm cannot.
func (p *Planner) evenLine(from []float64, target kinematics.Pose, gain float64) path {
	start := p.chain.Tool(from)
	shift, turn := target.Position.Sub(start.Position), start.Rotation.TurnTo(target.Rotation)
	line := path{from}
	for step := 1; step <= steps; step++ {
		positions, share := slices.Clone(line[step-1]), progress(step)
		for _, j := range p.chain.Moving() {
			// Track undoes whatever part of this pull would move the tool.
			positions[j] += min(1, gain*shift.Norm()*(share-progress(step-1))) * (p.rest[j] - positions[j])
		}
		waypoint := kinematics.Pose{
			Position: start.Position.Add(shift.Scale(share)),
			Rotation: kinematics.FromVector(turn.Scale(share)).Mul(start.Rotation),
		}
		if !p.chain.Track(waypoint, positions) || jumps(line[step-1], positions) {
			return nil
		}
		line = append(line, positions)
	}
	return line
}

// freeLine bends a path as little as makes the tool go straight, or returns nil if that fails.
func (p *Planner) freeLine(direct path) path {
	start := p.chain.Tool(direct[0]).Position
	shift := p.chain.Tool(direct[steps]).Position.Sub(start)
	line := path{direct[0]}
	for step := 1; step <= steps; step++ {
		positions := slices.Clone(direct[step])
		if !p.chain.TrackPosition(start.Add(shift.Scale(progress(step))), positions) || jumps(line[step-1], positions) {
			return nil
		}
		line = append(line, positions)
	}
	return line
}

func jumps(before, after []float64) bool { return floats.Distance(before, after, 2) > maxStep }
