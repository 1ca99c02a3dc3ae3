// Package urdf reads the links and joints of a URDF file. It ignores meshes,
// masses and most else that kinematics do not need.
package urdf

import (
	"fmt"
	"math"
	"slices"
)

// The largest description that Parse accepts.
const (
	MaxBytes = 8 << 20
	MaxLinks = 1024
)

// JointType is how a joint moves.
type JointType string

// The joint types.
const (
	Revolute   JointType = "revolute"
	Continuous JointType = "continuous"
	Prismatic  JointType = "prismatic"
	Fixed      JointType = "fixed"
)

// Model is a tree of links.
type Model struct {
	Name string
	// Links is in depth-first order: the root, and then every link after its parent.
	Links []Link
}

// Link is a frame, with the joint that attaches it to its parent.
type Link struct {
	Name   string
	Parent int // index in Model.Links; -1 for the root, whose Joint is fixed and nameless
	Joint  Joint
	// Centre is the centre of mass, or the origin if the file gives none that can be read.
	Centre [3]float64
}

// Joint is in radians or metres.
type Joint struct {
	Name     string
	Type     JointType
	XYZ, RPY [3]float64
	Axis     [3]float64 // of length 1, unless the joint is fixed
	// Lower and Upper are infinite for a continuous joint.
	Lower, Upper float64
	// Velocity is the file's limit, or 0 if it gives none.
	Velocity float64
	// Effort is likewise.
	Effort float64
	Mimic  *Mimic

	// softLower and softUpper are those of <safety_controller>, or infinite.
	softLower, softUpper float64
	line                 int
}

// Mimic places a joint at Multiplier × the position of an actuated joint + Offset.
type Mimic struct {
	Joint              string
	Multiplier, Offset float64
}

// Actuated reports whether the joint has a position of its own, and room to change it.
func (j *Joint) Actuated() bool { return j.Type != Fixed && j.Mimic == nil && !j.Still() }

// Still reports whether the joint would be actuated if its limits left it any travel. It counts as fixed there.
func (j *Joint) Still() bool { return j.Type != Fixed && j.Mimic == nil && j.Lower == j.Upper }

// Link is the index of the named link, or -1.
func (m *Model) Link(name string) int {
	return slices.IndexFunc(m.Links, func(l Link) bool { return l.Name == name })
}

// Joint is the named joint, or nil.
func (m *Model) Joint(name string) *Joint {
	for i := 1; i < len(m.Links); i++ {
		if m.Links[i].Joint.Name == name {
			return &m.Links[i].Joint
		}
	}
	return nil
}

// Narrow cuts a range of an actuated joint down to its soft limits, and to what the joints that mimic it allow.
// Limits that would leave no travel are placeholders or have the wrong sign, as in many published files, and do not count.
func (m *Model) Narrow(name string, low, high float64) (float64, float64) {
	for i := range m.Links {
		joint, follows := &m.Links[i].Joint, Mimic{Joint: m.Links[i].Joint.Name, Multiplier: 1}
		if joint.Mimic != nil {
			follows = *joint.Mimic
		}
		if follows.Joint != name || follows.Multiplier == 0 {
			continue
		}
		for _, own := range [][2]float64{{joint.Lower, joint.Upper}, {joint.softLower, joint.softUpper}} {
			a, b := (own[0]-follows.Offset)/follows.Multiplier, (own[1]-follows.Offset)/follows.Multiplier
			if from, to := max(low, min(a, b)), min(high, max(a, b)); from < to && math.IsInf(from, 0) == math.IsInf(to, 0) {
				low, high = from, to
			}
		}
	}
	return low, high
}

// Path lists the links from below the root down to link.
func (m *Model) Path(link int) []int {
	var path []int
	for ; link > 0; link = m.Links[link].Parent {
		path = append(path, link)
	}
	slices.Reverse(path)
	return path
}

// Actuated names all actuated joints in the tree's order.
func (m *Model) Actuated() []string {
	var names []string
	for i := range m.Links {
		if joint := &m.Links[i].Joint; joint.Actuated() {
			names = append(names, joint.Name)
		}
	}
	return names
}

// Moving names the actuated joints that move link, from the root outwards.
func (m *Model) Moving(link int) []string {
	var names []string
	for _, i := range m.Path(link) {
		joint := &m.Links[i].Joint
		if joint.Mimic != nil {
			joint = m.Joint(joint.Mimic.Joint)
		}
		if joint.Actuated() && !slices.Contains(names, joint.Name) {
			names = append(names, joint.Name)
		}
	}
	return names
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}
