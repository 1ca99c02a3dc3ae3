package config

import (
	"math"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

// No length or coordinate is larger, in metres. One that is was most likely written in millimetres.
const maxObstacleM, maxLinkM = 100, 10

// shapeReader reads the one shape of a table.
type shapeReader struct {
	*table
	largest float64
}

func readSolid(t *table, largest float64) collision.Shape {
	r := shapeReader{t, largest}
	has := func(form string) bool {
		for key := range t.values {
			if strings.HasPrefix(key, form+"_") {
				return true
			}
		}
		return false
	}
	switch {
	case has("box"):
		return r.box()
	case has("plane"):
		point, normal := r.point("plane_point_m"), r.point("plane_normal")
		if t.has("plane_normal") && normal.Norm() < 1e-6 {
			t.fail("plane_normal", "it has no direction")
		}
		return collision.Shape{Form: collision.Plane, Pose: along(point, normal)}
	case has("sphere"):
		return collision.Shape{Pose: kinematics.Pose{Position: r.point("sphere_centre_m"), Rotation: kinematics.Identity}, Radius: r.radius()}
	case has("cylinder"):
		return r.rod(collision.Cylinder, "cylinder")
	case has("capsule"):
		return r.rod(collision.Capsule, "capsule")
	}
	t.fail("box_min_m", "a shape needs this and box_max_m, or plane_point_m, sphere_centre_m, cylinder_from_m or capsule_from_m")
	t.ignoreRest()
	return collision.Shape{}
}

func (r shapeReader) require(key string) {
	if !r.has(key) {
		r.fail(key, "must be given")
	}
}

func (r shapeReader) point(key string) (point kinematics.Vec3) {
	r.require(key)
	if copy(point[:], r.numbers(key, 3)); slices.ContainsFunc(point[:], func(x float64) bool { return math.Abs(x) > r.largest }) {
		r.fail(key, "%g is beyond the limit of %g m; lengths are in metres", point, r.largest)
	}
	return point
}

func (r shapeReader) radius() float64 {
	r.require("radius_m")
	return r.between("radius_m", 0, 0.0001, r.largest)
}

func (r shapeReader) box() collision.Shape {
	before := len(r.mistakes)
	low, high := r.point("box_min_m"), r.point("box_max_m")
	half := high.Sub(low).Scale(0.5)
	if len(r.mistakes) == before && slices.Min(half[:]) <= 0 {
		r.fail("box_max_m", "must be above box_min_m on every axis")
	}
	var turn [3]float64
	copy(turn[:], r.numbers("box_rpy_rad", 3))
	if max(slices.Max(turn[:]), -slices.Min(turn[:])) > 2*math.Pi {
		r.fail("box_rpy_rad", "%g is more than a turn; angles are in radians", turn)
	}
	return collision.Shape{Form: collision.Box, Pose: kinematics.Pose{Position: low.Add(half), Rotation: kinematics.FromRollPitchYaw(turn)}, Half: half}
}

func (r shapeReader) rod(form collision.Form, name string) collision.Shape {
	before := len(r.mistakes)
	from, to := r.point(name+"_from_m"), r.point(name+"_to_m")
	half := to.Sub(from).Scale(0.5)
	if len(r.mistakes) == before && form == collision.Cylinder && half.Norm() < 1e-6 {
		r.fail(name+"_to_m", "must differ from %s_from_m", name)
	}
	return collision.Shape{Form: form, Pose: along(from.Add(half), half), Half: kinematics.Vec3{2: half.Norm()}, Radius: r.radius()}
}

// along is a pose whose z axis has a direction.
func along(origin, z kinematics.Vec3) kinematics.Pose {
	turn := [3]float64{0, math.Atan2(math.Hypot(z[0], z[1]), z[2]), math.Atan2(z[1], z[0])}
	return kinematics.Pose{Position: origin, Rotation: kinematics.FromRollPitchYaw(turn)}
}

// shapeOf converts anything but a mesh.
func shapeOf(s urdf.Solid) collision.Shape {
	shape := collision.Shape{Pose: kinematics.Pose{Position: s.XYZ, Rotation: kinematics.FromRollPitchYaw(s.RPY)}, Radius: s.Radius}
	switch s.Form {
	case "box":
		shape.Form, shape.Half = collision.Box, kinematics.Vec3(s.Size).Scale(0.5)
	case "cylinder":
		shape.Form, shape.Half[2] = collision.Cylinder, s.Length/2
	case "capsule":
		shape.Half[2] = s.Length / 2
	}
	return shape
}
