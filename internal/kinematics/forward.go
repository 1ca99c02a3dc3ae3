package kinematics

import "math"

// The servo loop calls this file's methods. They allocate nothing.

// xyz is a Vec3 that the compiler keeps in registers, which it does for no array.
type xyz struct{ x, y, z float64 }

func (a xyz) vec() Vec3 { return Vec3{a.x, a.y, a.z} }

func (a xyz) plus(s float64, b xyz) xyz { return xyz{a.x + s*b.x, a.y + s*b.y, a.z + s*b.z} }

func (a xyz) times(s float64) xyz { return xyz{s * a.x, s * a.y, s * a.z} }

// combine is v in the frame with axes x, y and z.
func combine(x, y, z xyz, v *Vec3) xyz {
	return xyz{x.x*v[0] + y.x*v[1] + z.x*v[2], x.y*v[0] + y.y*v[1] + z.y*v[2], x.z*v[0] + y.z*v[1] + z.z*v[2]}
}

// jointAxis is the line about or along which a step moves.
type jointAxis struct{ point, direction xyz }

// walk returns the tool's pose, and each step's axis if axes is not nil.
func (c *Chain) walk(positions []float64, axes *[MaxChainJoints]jointAxis) Pose {
	p, x, y, z := xyz{}, xyz{x: 1}, xyz{y: 1}, xyz{z: 1}
	for i := range c.steps {
		s := &c.steps[i]
		r := &s.origin.Rotation
		p = p.plus(1, combine(x, y, z, &s.origin.Position))
		x, y, z = combine(x, y, z, &r[0]), combine(x, y, z, &r[1]), combine(x, y, z, &r[2])
		if position := s.scale*positions[s.index] + s.offset; s.prismatic {
			p = p.plus(position, z)
		} else {
			sin, cos := math.Sincos(position)
			x, y = x.times(cos).plus(sin, y), y.times(cos).plus(-sin, x)
		}
		if axes != nil {
			axes[i] = jointAxis{p, z}
		}
	}
	r := &c.tool.Rotation
	return Pose{
		p.plus(1, combine(x, y, z, &c.tool.Position)).vec(),
		Rotation{combine(x, y, z, &r[0]).vec(), combine(x, y, z, &r[1]).vec(), combine(x, y, z, &r[2]).vec()},
	}
}

// sweep is the velocity of the point at tool for a unit velocity of the step's leading joint.
func (s *step) sweep(axis *jointAxis, tool *Vec3) xyz {
	d := axis.direction.times(s.scale)
	if s.prismatic {
		return d
	}
	r := xyz{tool[0] - axis.point.x, tool[1] - axis.point.y, tool[2] - axis.point.z}
	return xyz{d.y*r.z - d.z*r.y, d.z*r.x - d.x*r.z, d.x*r.y - d.y*r.x}
}

// Tool is the tool's pose.
func (c *Chain) Tool(positions []float64) Pose { return c.walk(positions, nil) }

// ToolPose is the tool's position, and its orientation as x, y, z, w.
func (c *Chain) ToolPose(positions []float64) ([3]float64, [4]float64) {
	tool := c.walk(positions, nil)
	return tool.Position, tool.Rotation.Quaternion()
}

// ToolJacobian returns the tool's position, and sets columns[j] to its velocity for
// a unit velocity of joint j.
func (c *Chain) ToolJacobian(positions []float64, columns [][3]float64) [3]float64 {
	return c.Jacobian(positions, columns, nil).Position
}

// Jacobian returns the tool's pose. It sets linear[j], and angular[j] unless angular
// is nil, to the tool's velocity for a unit velocity of joint j.
func (c *Chain) Jacobian(positions []float64, linear, angular [][3]float64) Pose {
	var axes [MaxChainJoints]jointAxis
	tool := c.walk(positions, &axes)
	clear(linear)
	clear(angular)
	for i := range c.steps {
		s := &c.steps[i]
		v, column := s.sweep(&axes[i], &tool.Position), &linear[s.index]
		column[0], column[1], column[2] = column[0]+v.x, column[1]+v.y, column[2]+v.z
		if angular != nil && !s.prismatic {
			angular[s.index] = axes[i].direction.times(s.scale).vec().Add(angular[s.index])
		}
	}
	return tool
}
