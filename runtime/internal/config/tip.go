package config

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

// guessTip names the likeliest tool link. Of the links that the most joints move,
// leaving out a gripper's jaws, it is the one with the most telling name.
func guessTip(model *urdf.Model) string {
	depths, onJaw := make([]int, len(model.Links)), make([]bool, len(model.Links))
	best, bestScore := 0, 0
	for i := 1; i < len(model.Links); i++ {
		link := &model.Links[i]
		depths[i], onJaw[i] = depths[link.Parent], onJaw[link.Parent]
		if link.Joint.Type != urdf.Fixed {
			depths[i]++
			onJaw[i] = onJaw[i] || jawJoint.MatchString(link.Joint.Name)
		}
		onJaw[i] = onJaw[i] || jawLink.MatchString(link.Name)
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
