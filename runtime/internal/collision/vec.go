package collision

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

// vec is a kinematics.Vec3 that the compiler keeps in registers, which it does for no array.
type vec struct{ x, y, z float64 }

func vecOf(v kinematics.Vec3) vec { return vec{v[0], v[1], v[2]} }

func (a vec) add(b vec) vec             { return vec{a.x + b.x, a.y + b.y, a.z + b.z} }
func (a vec) sub(b vec) vec             { return vec{a.x - b.x, a.y - b.y, a.z - b.z} }
func (a vec) times(s float64) vec       { return vec{s * a.x, s * a.y, s * a.z} }
func (a vec) plus(s float64, b vec) vec { return vec{a.x + s*b.x, a.y + s*b.y, a.z + s*b.z} }
func (a vec) dot(b vec) float64         { return a.x*b.x + a.y*b.y + a.z*b.z }
func (a vec) norm() float64             { return math.Sqrt(a.dot(a)) }
func (a vec) cross(b vec) vec {
	return vec{a.y*b.z - a.z*b.y, a.z*b.x - a.x*b.z, a.x*b.y - a.y*b.x}
}

// lesser and limited are several times as quick as min and max, which look for NaN and for -0.
func lesser(a, b float64) float64 {
	if b < a {
		return b
	}
	return a
}

func limited(value, half float64) float64 { return -lesser(-lesser(value, half), half) }

// frame is a pose: an origin and three axes.
type frame struct{ origin, x, y, z vec }

func frameOf(p kinematics.Pose) frame {
	return frame{vecOf(p.Position), vecOf(p.Rotation[0]), vecOf(p.Rotation[1]), vecOf(p.Rotation[2])}
}

func (f *frame) turn(v vec) vec {
	return vec{f.x.x*v.x + f.y.x*v.y + f.z.x*v.z, f.x.y*v.x + f.y.y*v.y + f.z.y*v.z, f.x.z*v.x + f.y.z*v.y + f.z.z*v.z}
}

func (f *frame) place(v vec) vec { return f.origin.add(f.turn(v)) }

// within makes f the child, which is given in outer.
func (f *frame) within(outer, child *frame) {
	f.origin, f.x, f.y, f.z = outer.place(child.origin), outer.turn(child.x), outer.turn(child.y), outer.turn(child.z)
}

// spin turns f about one of its own unit vectors.
func (f *frame) spin(axis vec, angle float64) {
	sin, cos := math.Sincos(angle)
	k := f.turn(axis)
	f.x = f.x.times(cos).plus(sin, k.cross(f.x)).plus((1-cos)*axis.x, k)
	f.y = f.y.times(cos).plus(sin, k.cross(f.y)).plus((1-cos)*axis.y, k)
	f.z = f.z.times(cos).plus(sin, k.cross(f.z)).plus((1-cos)*axis.z, k)
}
