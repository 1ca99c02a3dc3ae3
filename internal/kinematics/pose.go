package kinematics

import "math"

// Vec3 is a point or a direction.
type Vec3 [3]float64

// Add is a + b.
func (a Vec3) Add(b Vec3) Vec3 { return Vec3{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }

// Sub is a - b.
func (a Vec3) Sub(b Vec3) Vec3 { return Vec3{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }

// Scale is s × a.
func (a Vec3) Scale(s float64) Vec3 { return Vec3{a[0] * s, a[1] * s, a[2] * s} }

// Dot is the scalar product.
func (a Vec3) Dot(b Vec3) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }

// Cross is the vector product.
func (a Vec3) Cross(b Vec3) Vec3 {
	return Vec3{a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]}
}

// Norm is the length.
func (a Vec3) Norm() float64 { return math.Sqrt(a.Dot(a)) }

// Rotation holds a frame's x, y and z axes: the columns of its matrix.
type Rotation [3]Vec3

// Identity turns nothing.
var Identity = Rotation{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}

// Apply turns v.
func (r Rotation) Apply(v Vec3) Vec3 {
	return Vec3{
		r[0][0]*v[0] + r[1][0]*v[1] + r[2][0]*v[2],
		r[0][1]*v[0] + r[1][1]*v[1] + r[2][1]*v[2],
		r[0][2]*v[0] + r[1][2]*v[1] + r[2][2]*v[2],
	}
}

// Mul is the matrix product r × s.
func (r Rotation) Mul(s Rotation) Rotation {
	return Rotation{r.Apply(s[0]), r.Apply(s[1]), r.Apply(s[2])}
}

// Inverse undoes r.
func (r Rotation) Inverse() Rotation {
	return Rotation{{r[0][0], r[1][0], r[2][0]}, {r[0][1], r[1][1], r[2][1]}, {r[0][2], r[1][2], r[2][2]}}
}

// FromQuaternion takes x, y, z, w, as AWP orders them, of any length but zero.
func FromQuaternion(q [4]float64) Rotation {
	x, y, z, w := q[0], q[1], q[2], q[3]
	s := 2 / (x*x + y*y + z*z + w*w)
	return Rotation{
		{1 - s*(y*y+z*z), s * (x*y + z*w), s * (x*z - y*w)},
		{s * (x*y - z*w), 1 - s*(x*x+z*z), s * (y*z + x*w)},
		{s * (x*z + y*w), s * (y*z - x*w), 1 - s*(x*x+y*y)},
	}
}

// Quaternion is x, y, z, w, of length 1 and with w ≥ 0.
func (r Rotation) Quaternion() [4]float64 {
	// Each row is the quaternion times four of one component. The largest is the most precise.
	xy, xz, yz := r[0][1]+r[1][0], r[0][2]+r[2][0], r[1][2]+r[2][1]
	xw, yw, zw := r[1][2]-r[2][1], r[2][0]-r[0][2], r[0][1]-r[1][0]
	rows := [4][4]float64{
		{1 + r[0][0] - r[1][1] - r[2][2], xy, xz, xw},
		{xy, 1 - r[0][0] + r[1][1] - r[2][2], yz, yw},
		{xz, yz, 1 - r[0][0] - r[1][1] + r[2][2], zw},
		{xw, yw, zw, 1 + r[0][0] + r[1][1] + r[2][2]},
	}
	best := 0
	for i := range rows {
		if rows[i][i] > rows[best][best] {
			best = i
		}
	}
	q := rows[best]
	s := math.Copysign(0.5/math.Sqrt(q[best]), q[3])
	return [4]float64{q[0] * s, q[1] * s, q[2] * s, q[3] * s}
}

// FromVector turns about v by its length in radians.
func FromVector(v Vec3) Rotation {
	angle := v.Norm()
	if angle == 0 {
		return Identity
	}
	sin, cos := math.Sincos(angle / 2)
	v = v.Scale(sin / angle)
	return FromQuaternion([4]float64{v[0], v[1], v[2], cos})
}

// TurnTo is the shortest turn for which FromVector(turn).Mul(r) is target.
func (r Rotation) TurnTo(target Rotation) Vec3 {
	q := target.Mul(r.Inverse()).Quaternion()
	v := Vec3{q[0], q[1], q[2]}
	sin := v.Norm()
	if sin == 0 {
		return v
	}
	return v.Scale(2 * math.Atan2(sin, q[3]) / sin)
}

// FromRollPitchYaw turns about the fixed axes x, y and z in turn, as a URDF does.
func FromRollPitchYaw(rpy [3]float64) Rotation {
	return FromVector(Vec3{0, 0, rpy[2]}).Mul(FromVector(Vec3{0, rpy[1], 0})).Mul(FromVector(Vec3{rpy[0], 0, 0}))
}

// Pose places one frame in another.
type Pose struct {
	Position Vec3
	Rotation Rotation
}

// Apply takes a point of the placed frame into the outer one.
func (p Pose) Apply(v Vec3) Vec3 { return p.Position.Add(p.Rotation.Apply(v)) }

// Mul places child, which is given in p's frame, in the outer one.
func (p Pose) Mul(child Pose) Pose {
	return Pose{p.Apply(child.Position), p.Rotation.Mul(child.Rotation)}
}
