package motion

import (
	"errors"
	"fmt"
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// farthest stands in for the range of a continuous joint, so that no sum can overflow.
const farthest = 1e6

// Checker tells at admission what a Controller would refuse or clamp of one group. It is used
// from one goroutine. Its methods expect finite values, in whole rows of the group's joints.
type Checker struct {
	Limits
	// Tool is nil if the group moves none.
	Tool Tool
	// How far each joint and the tool have been seen beyond their bounds, with the side as sign.
	jointsBeyond vector
	toolBeyond   [3]float64
}

func (k *Checker) valid() error {
	switch {
	case len(k.Joints) < 1 || len(k.Joints) > packed.MaxJoints:
		return fmt.Errorf("a group has 1 to %d joints", packed.MaxJoints)
	case k.Tool == nil && (k.ToolBox != nil || k.MaxToolSpeed > 0):
		return errors.New("limits on the tool need its kinematics")
	}
	for i, l := range k.Joints {
		if !(l.Min <= l.Max) || !finite(l.MaxVelocity, l.MaxAcceleration, l.MaxJerk) || min(l.MaxVelocity, l.MaxAcceleration, l.MaxJerk) <= 0 {
			return fmt.Errorf("joint %d needs a range, and positive limits of velocity, acceleration and jerk", i+1)
		}
	}
	return nil
}

// Excuse lets requests lie as far outside the envelopes as the group has sagged, so that a
// policy can ask for the pose that it sees. The command still goes no further out.
func (k *Checker) Excuse(measured *packed.State) {
	for i := range k.Joints {
		widen(&k.jointsBeyond[i], measured.Position[i], k.Joints[i].Min, k.Joints[i].Max)
	}
	for i := 0; k.ToolBox != nil && i < 3; i++ {
		widen(&k.toolBeyond[i], measured.ToolPosition[i], k.ToolBox.Min[i], k.ToolBox.Max[i])
	}
}

func widen(beyond *float64, value, low, high float64) {
	if by := value - clamp(value, low, high); math.Abs(by) > max(math.Abs(*beyond), onTarget) {
		*beyond = by
	}
}

func excused(by, beyond, tolerance float64) bool {
	return by*beyond > 0 && math.Abs(by) <= math.Abs(beyond)+tolerance
}

func (l *JointLimits) confine(position float64) float64 {
	return clamp(position, max(l.Min, -farthest), min(l.Max, farthest))
}

// Target checks one position of the group's joints against the joint limits and the tool's box.
func (k *Checker) Target(positions []float64) (v Violation, ok bool) {
	for i := range k.Joints {
		bound := k.Joints[i].confine(positions[i])
		if bound != positions[i] && !excused(positions[i]-bound, k.jointsBeyond[i], k.Joints[i].Tolerance) {
			return Violation{JointPosition, int32(i), positions[i], bound}, false
		}
	}
	if k.ToolBox == nil {
		return v, true
	}
	position, _ := k.Tool.ToolPose(positions)
	return k.Point(position)
}

// Point checks a position of the tool against its box.
func (k *Checker) Point(position [3]float64) (v Violation, ok bool) {
	if k.ToolBox == nil {
		return v, true
	}
	for i, p := range position {
		if bound := clamp(p, k.ToolBox.Min[i], k.ToolBox.Max[i]); excused(p-bound, k.toolBeyond[i], boxTolerance) {
			position[i] = bound
		}
	}
	return k.ToolBox.check(position)
}

func (b *Box) check(position [3]float64) (v Violation, ok bool) {
	for i, p := range position {
		if bound := clamp(p, b.Min[i], b.Max[i]); bound != p {
			return Violation{ToolPosition, int32(ToolX - i), p, bound}, false
		}
	}
	return v, true
}

// Chunk checks every point as Target does, and the joint and tool speeds between points.
// It returns the first point at fault.
func (k *Checker) Chunk(times, positions []float64) (point int, v Violation, ok bool) {
	n := len(k.Joints)
	for point := range times {
		row := positions[point*n:][:n]
		if v, ok = k.Target(row); ok && point > 0 {
			v, ok = k.speeds(positions[(point-1)*n:][:n], row, times[point]-times[point-1])
		}
		if !ok {
			return point, v, false
		}
	}
	return 0, Violation{}, true
}

// speedSlack forgives the rounding in a chunk that runs exactly at a limit.
const speedSlack = 1 + 1e-6

func (k *Checker) jointSpeeds(from, to []float64, seconds float64) (v Violation, ok bool) {
	for i := range k.Joints {
		if speed := math.Abs(to[i]-from[i]) / seconds; speed > k.Joints[i].MaxVelocity*speedSlack {
			return Violation{JointVelocity, int32(i), min(speed, math.MaxFloat64), k.Joints[i].MaxVelocity}, false
		}
	}
	return v, true
}

// speeds is jointSpeeds, and then the tool's.
func (k *Checker) speeds(from, to []float64, seconds float64) (v Violation, ok bool) {
	if v, ok = k.jointSpeeds(from, to, seconds); !ok || k.MaxToolSpeed == 0 {
		return v, ok
	}
	if speed := k.toolDistance(from, to) / seconds; speed > k.MaxToolSpeed*speedSlack {
		return Violation{ToolSpeed, ToolX, speed, k.MaxToolSpeed}, false
	}
	return v, true
}

func (k *Checker) toolDistance(from, to []float64) float64 {
	a, _ := k.Tool.ToolPose(from)
	b, _ := k.Tool.ToolPose(to)
	return distance(a, b)
}

// screen is the verdict on a target, which it tallies if that is outside the envelopes.
func (g *group) screen(positions []float64) Verdict {
	v, ok := g.Target(positions)
	if ok {
		return Taken
	}
	return g.outside(v)
}

// outside tallies a request that is beyond an envelope.
func (g *group) outside(v Violation) Verdict {
	g.note(v)
	if g.Tally.Clamped++; g.Reject {
		return Outside
	}
	return TakenClamped
}

// confine copies one row of positions, clamped to the joints' ranges.
func (g *group) confine(dst, positions []float64) {
	for i := range g.Joints {
		dst[i] = g.Joints[i].confine(positions[i])
	}
}
