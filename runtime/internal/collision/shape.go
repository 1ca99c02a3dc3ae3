// Package collision measures the distances between a robot's links, and from them to obstacles.
// Lengths are in metres. Nothing allocates once a Scene is made.
package collision

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

// Form is a kind of shape.
type Form uint8

// The forms. Each is centred on the origin of its pose.
const (
	Capsule  Form = iota // within Radius of the z axis from -Half[2] to Half[2]; a sphere if that is 0
	Box                  // from -Half to Half
	Cylinder             // of Radius about the z axis, from -Half[2] to Half[2]
	Plane                // all below z = 0; only an obstacle can be one
)

// Shape is a convex solid.
type Shape struct {
	Form   Form
	Pose   kinematics.Pose
	Half   kinematics.Vec3
	Radius float64
}

// solid is a Shape, ready for measuring: a core, and a skin around it.
type solid struct {
	frame
	form         Form
	half         vec
	radius, skin float64
	// bound is the radius of a sphere about the origin that holds it.
	bound float64
}

func solidOf(shape *Shape) solid {
	s := solid{frame: frameOf(shape.Pose), form: shape.Form, half: vecOf(shape.Half), radius: shape.Radius, bound: shape.Half.Norm()}
	switch s.form {
	case Capsule:
		s.skin, s.bound = s.radius, s.half.z+s.radius
	case Cylinder:
		s.bound = math.Hypot(s.half.z, s.radius)
	case Plane:
		s.bound = math.Inf(1)
	}
	return s
}

// support is a point of the core that lies furthest along a direction.
func (s *solid) support(direction vec) vec {
	point := s.origin.plus(math.Copysign(s.half.z, s.z.dot(direction)), s.z)
	if s.form == Capsule {
		return point
	}
	x, y := s.x.dot(direction), s.y.dot(direction)
	if s.form == Box {
		x, y = math.Copysign(s.half.x, x), math.Copysign(s.half.y, y)
	} else if across := math.Sqrt(x*x + y*y); across > 0 {
		x, y = s.radius*x/across, s.radius*y/across
	}
	return point.plus(x, s.x).plus(y, s.y)
}

func beyond(value, half float64) float64 {
	if by := math.Abs(value) - half; by > 0 {
		return by
	}
	return 0
}

// from is the distance of a point from the solid, or at most 0 inside it.
func (s *solid) from(point vec) float64 {
	offset := point.sub(s.origin)
	z := s.z.dot(offset)
	switch s.form {
	case Plane:
		return z
	case Box:
		return vec{beyond(s.x.dot(offset), s.half.x), beyond(s.y.dot(offset), s.half.y), beyond(z, s.half.z)}.norm()
	}
	across := offset.plus(-z, s.z).norm()
	if s.form == Cylinder {
		across = beyond(across, s.radius)
	}
	return vec{across, beyond(z, s.half.z), 0}.norm() - s.skin
}

// nearest is a point of the core near another, from which a search may start.
func (s *solid) nearest(point vec) vec {
	offset := point.sub(s.origin)
	inside := func(axis vec, half float64) float64 { return limited(axis.dot(offset), half) }
	point = s.origin.plus(inside(s.z, s.half.z), s.z)
	if s.form == Box {
		point = point.plus(inside(s.x, s.half.x), s.x).plus(inside(s.y, s.half.y), s.y)
	}
	return point
}
