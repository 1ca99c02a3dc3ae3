// Package planner turns a pose of the tool into timed joint positions. Its functions
// are pure and take milliseconds, so they never run on the control thread.
package planner

import (
	"fmt"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// Planner plans for one arm. Goroutines may share it.
type Planner struct {
	chain  *kinematics.Chain
	limits motion.Limits
	rest   []float64
}

// Plan is the points of a motion.Follow order for the arm's group. It starts and ends at rest.
type Plan struct {
	Times, Positions []float64
	// Straight is set if the tool moves along a straight line.
	Straight bool
	// OrientationMiss is how far from the orientation, in radians, an arm with fewer
	// than six joints ends.
	OrientationMiss float64
}

// Refusal is why there is no plan. It is the type of every error of Reachable and MoveToPose.
type Refusal struct {
	// OutOfBox blames the tool's box. Otherwise the pose is beyond the arm.
	OutOfBox bool
	Reason   string
}

func (r *Refusal) Error() string { return r.Reason }

// New makes the planner of the group that moves a chain's tool.
func New(chain *kinematics.Chain, limits motion.Limits, rest []float64) *Planner {
	return &Planner{chain, limits, rest}
}

// Reachable tells whether some joint positions put the tool at pose, inside its box.
// from is where the joints stand, with or without the gripper's.
func (p *Planner) Reachable(pose kinematics.Pose, from []float64) error {
	from = from[:len(p.rest)]
	// Such an arm takes any orientation, and the search for the best is long enough to make a basis stale.
	if p.chain.Underactuated() && p.outsideBy(pose.Position) == 0 && p.chain.TrackPosition(pose.Position, slices.Clone(from)) {
		return nil
	}
	_, err := p.solve(pose, from)
	return err
}

func (p *Planner) solve(pose kinematics.Pose, from []float64) ([]float64, error) {
	if p.outsideBy(pose.Position) > 0 {
		box := p.limits.ToolBox
		return nil, &Refusal{true, fmt.Sprintf("the position %g m is outside the tool's box, %g to %g m", pose.Position, box.Min, box.Max)}
	}
	goal, err := p.chain.Solve(pose, from)
	if err != nil {
		return nil, &Refusal{Reason: err.Error()}
	}
	return goal, nil
}

// outsideBy is a point's greatest distance beyond a wall of the box, or 0.
func (p *Planner) outsideBy(point kinematics.Vec3) (metres float64) {
	for axis := 0; p.limits.ToolBox != nil && axis < 3; axis++ {
		metres = max(metres, p.limits.ToolBox.Min[axis]-point[axis], point[axis]-p.limits.ToolBox.Max[axis])
	}
	return metres
}

// MoveToPose plans from rest at the joint positions from. maxToolSpeed, unless it is 0,
// lowers the tool's speed limit.
//
// It prefers a straight line with the tool turning evenly, then a straight line with
// the tool turning as the joints find easiest, then a straight line in joint space.
func (p *Planner) MoveToPose(from []float64, pose kinematics.Pose, maxToolSpeed float64) (Plan, error) {
	from = from[:len(p.rest)]
	goal, err := p.solve(pose, from)
	if err != nil {
		return Plan{}, err
	}
	toolSpeed := math.Inf(1)
	for _, limit := range []float64{maxToolSpeed, p.limits.MaxToolSpeed} {
		if limit > 0 {
			toolSpeed = min(toolSpeed, limit)
		}
	}
	direct := jointLine(from, goal)
	// A line that grazes a singularity is possible, but only at a crawl.
	patience := 1 + 4*p.duration(direct, toolSpeed)
	for _, attempt := range []func() path{
		func() path { return p.evenLine(from, pose, postureGain) },
		func() path { return p.evenLine(from, pose, 0) },
		func() path { return p.freeLine(direct) },
	} {
		if line := attempt(); line != nil && p.duration(line, toolSpeed) <= patience {
			return p.timed(line, pose, toolSpeed, true), nil
		}
	}
	allowed := p.outsideBy(p.chain.Tool(from).Position) + kinematics.PositionTolerance
	for _, positions := range direct {
		if point := p.chain.Tool(positions).Position; p.outsideBy(point) > allowed {
			return Plan{}, &Refusal{true, fmt.Sprintf(
				"the arm cannot follow a straight line to the pose, and the joints' direct way leaves the tool's box at %.3f m: go through a pose in between", point)}
		}
	}
	return p.timed(direct, pose, toolSpeed, false), nil
}

// Follow turns rows of a position and a quaternion into rows of joint positions, each as near the last as it can be.
func (p *Planner) Follow(from, poses []float64) (rows []float64, err error) {
	positions := slices.Clone(from)
	for values := range slices.Chunk(poses, 7) {
		pose := kinematics.Pose{Position: kinematics.Vec3(values), Rotation: kinematics.FromQuaternion([4]float64(values[3:]))}
		if !p.chain.Track(pose, positions) && (!p.chain.Underactuated() || !p.chain.TrackPosition(pose.Position, positions)) {
			return nil, fmt.Errorf("the arm cannot reach point %d, at %.3f m, from the one before", len(rows)/len(from), pose.Position)
		}
		rows = append(rows, positions...)
	}
	return rows, nil
}
