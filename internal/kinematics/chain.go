// Package kinematics relates an arm's joint positions to the poses of its links.
// Poses are in frame base, the URDF's root link.
package kinematics

import (
	"fmt"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/urdf"
)

// MaxChainJoints bounds the movable joints between the base and the tool.
const MaxChainJoints = 24

// Chain is an arm's links under a chosen order of joints. It is immutable, so
// goroutines may share it.
//
// A vector of positions needs only the joints that the result depends on: the
// tool's methods take the arm's joints with or without the gripper's after them.
type Chain struct {
	joints []Joint
	frames []Frame
	links  []link
	tip    int
	// steps lead from the base to the last movable joint before the tool. Fixed
	// joints are folded in, and each step's frame is turned so that its axis is z.
	steps []step
	tool  Pose // in the last step's frame
	// moving lists the indices of the joints that move the tool.
	moving []int
}

// Frame is a link of the tree.
type Frame struct {
	Name   string
	Parent int  // index in Frames; -1 for the root
	Fixed  bool // to its parent
}

// drive gives a joint's position as scale × positions[index] + offset.
type drive struct {
	index         int
	scale, offset float64
	prismatic     bool
}

type link struct {
	origin Pose
	axis   Vec3
	drive
}

type step struct {
	origin Pose
	drive
}

// Joint is an actuated joint. A hal.Joint is one.
type Joint = struct {
	Name      string
	Prismatic bool
	Min, Max  float64
}

// Load is New for the text of a URDF file.
func Load[J ~Joint](description []byte, tip string, joints []J) (*Chain, error) {
	model, err := urdf.Parse(description)
	if err != nil {
		return nil, err
	}
	return New(model, tip, joints)
}

// New makes a chain to the link named tip. Vectors follow the order of joints, whose
// Min and Max bound inverse kinematics. A joint that is left out stands at zero, or
// at its limit nearest to zero.
func New[J ~Joint](model *urdf.Model, tip string, joints []J) (*Chain, error) {
	c := &Chain{tip: model.Link(tip)}
	if c.tip < 0 {
		return nil, fmt.Errorf("the URDF has no link %q", tip)
	}
	indices := map[string]int{}
	for i := range joints {
		joint := Joint(joints[i])
		if described := model.Joint(joint.Name); described == nil || !described.Actuated() {
			return nil, fmt.Errorf("the URDF has no actuated joint %q", joint.Name)
		}
		if _, repeated := indices[joint.Name]; repeated {
			return nil, fmt.Errorf("joint %q is listed twice", joint.Name)
		}
		c.joints, indices[joint.Name] = append(c.joints, joint), i
	}
	for i := range model.Links {
		described := &model.Links[i]
		l, fixed := newLink(model, &described.Joint, indices)
		c.links = append(c.links, l)
		c.frames = append(c.frames, Frame{Name: described.Name, Parent: described.Parent, Fixed: fixed})
	}
	c.fold(model.Path(c.tip))
	if len(c.steps) > MaxChainJoints {
		return nil, fmt.Errorf("%d joints move link %q; the limit is %d", len(c.steps), tip, MaxChainJoints)
	}
	return c, nil
}

func newLink(model *urdf.Model, joint *urdf.Joint, indices map[string]int) (l link, fixed bool) {
	l = link{origin: Pose{joint.XYZ, FromRollPitchYaw(joint.RPY)}, axis: joint.Axis}
	if joint.Type == urdf.Fixed {
		return l, true
	}
	l.drive = drive{scale: 1, prismatic: joint.Type == urdf.Prismatic}
	leader := joint
	if joint.Mimic != nil {
		leader, l.scale, l.offset = model.Joint(joint.Mimic.Joint), joint.Mimic.Multiplier, joint.Mimic.Offset
	}
	index, driven := indices[leader.Name]
	l.index = index
	if !driven {
		l.origin = l.at(min(max(0, leader.Lower), leader.Upper))
	}
	return l, !driven
}

// at is the link's pose in its parent with its leading joint at position.
func (l *link) at(position float64) Pose {
	motion := l.axis.Scale(l.scale*position + l.offset)
	if l.prismatic {
		return l.origin.Mul(Pose{motion, Identity})
	}
	return l.origin.Mul(Pose{Rotation: FromVector(motion)})
}

func (c *Chain) fold(path []int) {
	c.tool = Pose{Rotation: Identity}
	for _, i := range path {
		l := &c.links[i]
		c.tool = c.tool.Mul(l.origin)
		if c.frames[i].Fixed {
			continue
		}
		aligned := withZ(l.axis)
		c.steps = append(c.steps, step{c.tool.Mul(Pose{Rotation: aligned}), l.drive})
		c.tool = Pose{Rotation: aligned.Inverse()}
		if !slices.Contains(c.moving, l.index) {
			c.moving = append(c.moving, l.index)
		}
	}
}

// withZ is some frame whose z axis is the unit vector z.
func withZ(z Vec3) Rotation {
	across := Vec3{0, 1, 0}
	if math.Abs(z[1]) > 0.9 {
		across = Vec3{0, 0, 1}
	}
	x := across.Cross(z)
	x = x.Scale(1 / x.Norm())
	return Rotation{x, z.Cross(x), z}
}

// Frames lists the links, each after its parent. The caller must not change it.
func (c *Chain) Frames() []Frame { return c.frames }

// Joints are those of every vector. The caller must not change them.
func (c *Chain) Joints() []Joint { return c.joints }

// Tip is the tool's index in Frames.
func (c *Chain) Tip() int { return c.tip }

// Moving lists the indices of the joints that move the tool. The caller must not change it.
func (c *Chain) Moving() []int { return c.moving }

// LocalPose is the pose of Frames()[frame] in its parent.
func (c *Chain) LocalPose(frame int, positions []float64) Pose {
	l := &c.links[frame]
	if c.frames[frame].Fixed {
		return l.origin
	}
	return l.at(positions[l.index])
}

// Hinge is how a link that is not fixed moves: about or along Axis, in its own frame, by Scale times a Joint of the vector.
type Hinge struct {
	Joint     int
	Scale     float64
	Axis      Vec3
	Prismatic bool
}

// Hinge describes the joint of Frames()[frame].
func (c *Chain) Hinge(frame int) Hinge {
	l := &c.links[frame]
	return Hinge{l.index, l.scale, l.axis, l.prismatic}
}

// LocalQuaternion is the rotation of a link that is not fixed in its parent, with the sign that keeps it continuous in the positions.
func (c *Chain) LocalQuaternion(frame int, positions []float64) [4]float64 {
	l := &c.links[frame]
	q := l.origin.Rotation.Quaternion()
	if l.prismatic {
		return q
	}
	sin, cos := math.Sincos((l.scale*positions[l.index] + l.offset) / 2)
	v, turn := Vec3(q[:]), l.axis.Scale(sin)
	product := v.Scale(cos).Add(turn.Scale(q[3])).Add(v.Cross(turn))
	return [4]float64{product[0], product[1], product[2], q[3]*cos - v.Dot(turn)}
}

// LinkPoses fills into, which has an element for each of Frames.
func (c *Chain) LinkPoses(positions []float64, into []Pose) {
	into[0] = Pose{Rotation: Identity}
	for i := 1; i < len(c.frames); i++ {
		into[i] = into[c.frames[i].Parent].Mul(c.LocalPose(i, positions))
	}
}
