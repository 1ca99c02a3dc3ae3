package anatomy

import (
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

const (
	longestFingerM = 0.2
	// Lengths that differ by less than this are alike.
	slackM = 1e-4
)

// isPalm reports whether a part that moves carries fingers: branches that are all short, two of them alike.
// A torso's branches are long, and a linkage's rod is unlike the rest of its arm.
func (s skeleton) isPalm(part int) bool {
	var lengths []float64
	for _, i := range s.bones[part].branches {
		if s.bones[i].outer >= min(longestFingerM, s.bones[i].inner) {
			return false
		}
		if joint := &s.links[i].Joint; joint.Type != urdf.Continuous || joint.Mimic != nil {
			lengths = append(lengths, s.bones[i].outer)
		}
	}
	slices.Sort(lengths)
	n := len(lengths)
	return part > 0 && n >= 2 && lengths[n-2]+slackM >= lengths[n-1]/2
}

// isRoll reports whether a link turns about the arm's line, as a wrist does and a jaw does not.
func (s skeleton) isRoll(link int) bool {
	b := &s.bones[link]
	if s.links[link].Joint.Type == urdf.Prismatic {
		return false
	}
	behind := along(s.offset(link), s.axis(link))
	if len(b.branches) > 0 {
		return behind || along(s.bones[b.branches[0]].Position.Sub(b.Position), s.axis(link))
	}
	return behind && along(s.bones[b.end].Apply(s.links[b.end].Centre).Sub(b.Position), s.axis(link))
}

// Gripper names the bounded joints that ride on the last joint that moves link tip.
func Gripper(model *urdf.Model, tip int) []string {
	wrist, arm := wristOf(model, tip), model.Moving(tip)
	var names []string
	for i := range model.Links {
		joint := &model.Links[i].Joint
		if joint.Actuated() && joint.Type != urdf.Continuous && slices.Contains(model.Path(i), wrist) && !slices.Contains(arm, joint.Name) {
			names = append(names, joint.Name)
		}
	}
	return names
}

func wristOf(model *urdf.Model, link int) int {
	for link > 0 && model.Links[link].Joint.Type == urdf.Fixed {
		link = model.Links[link].Parent
	}
	return link
}

// ClosesUpwards says of each joint of the gripper at link tip whether it closes at its upper limit.
// Where the geometry does not tell, a joint closes as the one that carries it does, or else towards zero.
func ClosesUpwards(model *urdf.Model, tip int, joints []hal.Joint) []bool {
	s, wrist := measure(model), wristOf(model, tip)
	curls := slices.ContainsFunc(s.bones[wrist].branches, func(finger int) bool {
		return len(model.Moving(s.bones[finger].end)) > len(model.Moving(wrist))+1
	})
	upwards := make([]bool, len(joints))
	for i, joint := range joints {
		at := func(position float64) float64 {
			return s.opening(poses(model, []kinematics.Joint{joint}, []float64{position}), wrist, curls)
		}
		if gain := at(joint.Max) - at(joint.Min); math.Abs(gain) > slackM {
			upwards[i] = gain < 0
			continue
		}
		link := slices.IndexFunc(s.links, func(l urdf.Link) bool { return l.Joint.Name == joint.Name })
		if i > 0 && s.links[s.bones[s.links[link].Parent].part].Joint.Name == joints[i-1].Name {
			upwards[i] = upwards[i-1]
		} else {
			upwards[i] = math.Abs(joint.Max) < math.Abs(joint.Min)
		}
	}
	return upwards
}

// opening shrinks as a gripper closes. Fingers that curl near the wrist, a lone jaw nears the wrist's axis,
// and any others near each other.
func (s skeleton) opening(poses []kinematics.Pose, wrist int, curls bool) (sum float64) {
	var tips []kinematics.Vec3
	for _, finger := range s.bones[wrist].branches {
		end := s.bones[finger].end
		tips = append(tips, poses[end].Apply(s.links[end].Centre).Sub(poses[wrist].Position))
	}
	for i, tip := range tips {
		switch {
		case curls:
			sum += tip.Norm()
		case len(tips) == 1:
			sum += tip.Cross(s.axis(wrist)).Norm()
		default:
			for _, other := range tips[:i] {
				sum += tip.Sub(other).Norm()
			}
		}
	}
	return sum
}
