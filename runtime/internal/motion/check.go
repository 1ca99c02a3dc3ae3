package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// farthest stands in for the range of a continuous joint, so that no sum can overflow.
const farthest = 1e6

// Checker tells at admission what a Controller would refuse or clamp. It is used from one goroutine.
// Its methods expect finite values, in whole rows of the group's joints.
type Checker struct {
	Limits Limits
	Tool   Tool
	// How far each joint and the tool have been seen beyond their bounds, with the side as sign.
	jointsBeyond vector
	toolBeyond   [3]float64
}

// Excuse lets requests lie as far outside the envelopes as the group has sagged, so that a
// policy can ask for the pose that it sees. The command still goes no further out.
func (k *Checker) Excuse(group Group, measured *packed.State) {
	first, joints := k.Limits.group(group)
	for i := range joints {
		widen(&k.jointsBeyond[first+i], measured.Position[i], joints[i].Min, joints[i].Max)
	}
	if box := k.Limits.ToolBox; box != nil && group == ArmGroup {
		for i, p := range measured.ToolPosition {
			widen(&k.toolBeyond[i], p, box.Min[i], box.Max[i])
		}
	}
}

// excuseOnly withdraws the group's earlier excuses.
func (k *Checker) excuseOnly(group Group, measured *packed.State) {
	first, joints := k.Limits.group(group)
	clear(k.jointsBeyond[first:][:len(joints)])
	if group == ArmGroup {
		clear(k.toolBeyond[:])
	}
	k.Excuse(group, measured)
}

func widen(beyond *float64, value, low, high float64) {
	if by := value - clamp(value, low, high); math.Abs(by) > max(math.Abs(*beyond), onTarget) {
		*beyond = by
	}
}

func excused(by, beyond, tolerance float64) bool {
	return by*beyond > 0 && math.Abs(by) <= math.Abs(beyond)+tolerance
}

func (l *Limits) group(group Group) (first int, joints []JointLimits) {
	if group == ArmGroup {
		return 0, l.Joints[:l.ArmJoints]
	}
	return l.ArmJoints, l.Joints[l.ArmJoints:]
}

func (l *JointLimits) confine(position float64) float64 {
	return clamp(position, max(l.Min, -farthest), min(l.Max, farthest))
}

// Target checks one position of the group's joints against the joint limits and the tool's box.
func (k *Checker) Target(group Group, positions []float64) (v Violation, ok bool) {
	first, joints := k.Limits.group(group)
	for i := range joints {
		bound := joints[i].confine(positions[i])
		if bound != positions[i] && !excused(positions[i]-bound, k.jointsBeyond[first+i], joints[i].Tolerance) {
			return Violation{JointPosition, int32(first + i), positions[i], bound}, false
		}
	}
	if group != ArmGroup || k.Limits.ToolBox == nil {
		return v, true
	}
	position, _ := k.Tool.ToolPose(positions)
	return k.Point(position)
}

// Point checks a position of the tool against its box.
func (k *Checker) Point(position [3]float64) (v Violation, ok bool) {
	if k.Limits.ToolBox == nil {
		return v, true
	}
	for i, p := range position {
		if bound := clamp(p, k.Limits.ToolBox.Min[i], k.Limits.ToolBox.Max[i]); excused(p-bound, k.toolBeyond[i], boxTolerance) {
			position[i] = bound
		}
	}
	return k.Limits.ToolBox.check(position)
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
func (k *Checker) Chunk(group Group, times, positions []float64) (point int, v Violation, ok bool) {
	_, joints := k.Limits.group(group)
	n := len(joints)
	for point := range times {
		row := positions[point*n:][:n]
		if v, ok = k.Target(group, row); ok && point > 0 {
			before, seconds := positions[(point-1)*n:][:n], times[point]-times[point-1]
			if v, ok = k.jointSpeeds(group, before, row, seconds); ok && group == ArmGroup {
				v, ok = k.toolSpeed(before, row, seconds)
			}
		}
		if !ok {
			return point, v, false
		}
	}
	return 0, Violation{}, true
}

// speedSlack forgives the rounding in a chunk that runs exactly at a limit.
const speedSlack = 1 + 1e-6

func (k *Checker) jointSpeeds(group Group, from, to []float64, seconds float64) (v Violation, ok bool) {
	first, joints := k.Limits.group(group)
	for i := range joints {
		if speed := math.Abs(to[i]-from[i]) / seconds; speed > joints[i].MaxVelocity*speedSlack {
			return Violation{JointVelocity, int32(first + i), min(speed, math.MaxFloat64), joints[i].MaxVelocity}, false
		}
	}
	return v, true
}

func (k *Checker) toolSpeed(from, to []float64, seconds float64) (v Violation, ok bool) {
	limit := k.Limits.MaxToolSpeed
	if limit == 0 {
		return v, true
	}
	a, _ := k.Tool.ToolPose(from)
	b, _ := k.Tool.ToolPose(to)
	if speed := distance(a, b) / seconds; speed > limit*speedSlack {
		return Violation{ToolSpeed, ToolX, speed, limit}, false
	}
	return v, true
}

// screen reports whether a target is inside the envelopes, and tallies it if not.
func (c *Controller) screen(g *group, positions []float64) bool {
	v, ok := c.checker.Target(g.id, positions)
	if !ok {
		g.note(v)
		g.Tally.Clamped++
	}
	return ok
}

// confine copies one row of positions, clamped to the joints' ranges.
func (g *group) confine(dst, positions []float64) {
	for i := range g.limits {
		dst[i] = g.limits[i].confine(positions[i])
	}
}
