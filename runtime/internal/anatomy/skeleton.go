// Package anatomy guesses what a URDF does not say: which link is the tool, which joints are fingers
// and which way they close, and whether the robot is an arm at all.
package anatomy

import (
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

// skeleton is a robot's geometry with every joint as near to zero as it goes.
type skeleton struct {
	links []urdf.Link
	bones []bone // one for each link
}

type bone struct {
	kinematics.Pose
	// part is the first of the links that are fixed to this one.
	part int
	// branches, of a part, are the parts that its joints carry.
	branches []int
	// inner is the length of the way from the root, and outer that of the longest way to an end.
	inner, outer float64
	// end is the link where that way ends.
	end int
}

func measure(model *urdf.Model) skeleton {
	s := skeleton{model.Links, make([]bone, len(model.Links))}
	for i, pose := range poses(model, nil, nil) {
		s.bones[i] = bone{Pose: pose, part: i, end: i}
		if i == 0 {
			continue
		}
		b, parent := &s.bones[i], &s.bones[s.links[i].Parent]
		if b.inner = parent.inner + s.offset(i).Norm(); s.links[i].Joint.Type == urdf.Fixed {
			b.part = parent.part
		} else {
			s.bones[parent.part].branches = append(s.bones[parent.part].branches, i)
		}
	}
	for i := len(s.links) - 1; i > 0; i-- {
		b, parent := &s.bones[i], &s.bones[s.links[i].Parent]
		if outer := b.outer + s.offset(i).Norm(); outer >= parent.outer {
			parent.outer, parent.end = outer, b.end
		}
	}
	return s
}

// poses places every link, with some actuated joints at positions.
func poses(model *urdf.Model, joints []kinematics.Joint, positions []float64) []kinematics.Pose {
	chain, _ := kinematics.New(model, model.Links[0].Name, joints) // nothing moves the root, and the joints are the model's
	all := make([]kinematics.Pose, len(model.Links))
	chain.LinkPoses(positions, all)
	return all
}

// offset leads from a link's parent to the link.
func (s skeleton) offset(link int) kinematics.Vec3 {
	return s.bones[link].Position.Sub(s.bones[s.links[link].Parent].Position)
}

func (s skeleton) axis(link int) kinematics.Vec3 {
	return s.bones[link].Rotation.Apply(s.links[link].Joint.Axis)
}

// along reports whether v is nearer to the line of a unit vector than to a right angle with it.
func along(v, unit kinematics.Vec3) bool { return math.Abs(v.Dot(unit)) > v.Norm()/math.Sqrt2 }

// IsBody reports whether the root carries two limbs that hang down, as legs do, or more than two of any kind.
func IsBody(model *urdf.Model) bool {
	s, limbs, legs := measure(model), 0, 0
	for _, i := range s.bones[0].branches {
		limb := &s.bones[i]
		bounded := slices.DeleteFunc(model.Path(limb.end), func(link int) bool {
			return s.links[link].Joint.Type == urdf.Fixed || s.links[link].Joint.Type == urdf.Continuous
		})
		if len(bounded) < 2 { // such as a wheel, even a sprung one
			continue
		}
		if limbs++; limb.Position[2]-s.bones[limb.end].Position[2] > limb.outer/2 {
			legs++
		}
	}
	return legs >= 2 || limbs > 2
}
