package anatomy

import (
	"regexp"

	"github.com/awp-edge/awp-edge/internal/urdf"
)

// Names that people give to links. Later tool names are the surer signs.
var (
	jawLink   = regexp.MustCompile(`(?i)finger|jaw|knuckle|thumb`)
	jawJoint  = regexp.MustCompile(`(?i)finger|jaw|gripper`)
	toolNames = []*regexp.Regexp{
		regexp.MustCompile(`(?i)hand|gripper|flange`),
		regexp.MustCompile(`(?i)(^|_)(ee|eef|tip)(_|$)|effector|gripper_frame`),
		regexp.MustCompile(`(?i)tool`),
		regexp.MustCompile(`(?i)tcp|grasp`),
	}
)

// Tip names the likeliest tool link. Of the links that the most joints move,
// leaving out a gripper's jaws, it is the one with the most telling name.
// The geometry tells a hand's fingers. A lone jaw is shaped like one more joint of the arm, so only its name tells it.
func Tip(model *urdf.Model) string {
	depths, onJaw := make([]int, len(model.Links)), make([]bool, len(model.Links))
	s, best, bestScore := measure(model), 0, 0
	for i := 1; i < len(model.Links); i++ {
		link := &model.Links[i]
		depths[i], onJaw[i] = depths[link.Parent], onJaw[link.Parent]
		named := jawLink.MatchString(link.Name)
		if link.Joint.Type != urdf.Fixed {
			depths[i]++
			named = (named || jawJoint.MatchString(link.Joint.Name)) && !s.isRoll(i)
			onJaw[i] = onJaw[i] || s.isPalm(s.bones[link.Parent].part)
		}
		onJaw[i] = onJaw[i] || named
		telling := 0
		for rank, name := range toolNames {
			if name.MatchString(link.Name) {
				telling = rank + 1
			}
		}
		score := depths[i]*(len(toolNames)+1) + telling
		if !onJaw[i] && depths[i] > 0 {
			score += urdf.MaxLinks * (len(toolNames) + 1) // a jaw wins only where nothing else moves
		}
		if score >= bestScore {
			best, bestScore = i, score
		}
	}
	return model.Links[best].Name
}
