package motion

import "math"

// farthest stands in for the range of a continuous joint, so that no sum can overflow.
const farthest = 1e6

// Checker tells at admission what a Controller would refuse or clamp. It is used from one goroutine.
// Its methods expect finite values, in whole rows of the group's joints.
type Checker struct {
	Limits Limits
	Tool   Tool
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
func (k Checker) Target(group Group, positions []float64) (v Violation, ok bool) {
	first, joints := k.Limits.group(group)
	for i := range joints {
		if bound := joints[i].confine(positions[i]); bound != positions[i] {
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
func (k Checker) Point(position [3]float64) (v Violation, ok bool) {
	if k.Limits.ToolBox == nil {
		return v, true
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
func (k Checker) Chunk(group Group, times, positions []float64) (point int, v Violation, ok bool) {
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

func (k Checker) jointSpeeds(group Group, from, to []float64, seconds float64) (v Violation, ok bool) {
	first, joints := k.Limits.group(group)
	for i := range joints {
		if speed := math.Abs(to[i]-from[i]) / seconds; speed > joints[i].MaxVelocity*speedSlack {
			return Violation{JointVelocity, int32(first + i), min(speed, math.MaxFloat64), joints[i].MaxVelocity}, false
		}
	}
	return v, true
}

func (k Checker) toolSpeed(from, to []float64, seconds float64) (v Violation, ok bool) {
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
