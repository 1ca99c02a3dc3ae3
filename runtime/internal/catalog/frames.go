package catalog

import (
	"regexp"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/wire"
)

var notInIdentifier = regexp.MustCompile(`^[^A-Za-z_]|[^A-Za-z0-9_.:-]`)

const maxLinkNameBytes = 60

// nameFrames gives each arm a tree of its own, since nothing says how the arms are mounted.
func (c *Catalog) nameFrames() {
	taken := map[string]bool{}
	for _, arm := range c.Arms {
		taken[arm.Base()] = true
	}
	for _, arm := range c.Arms {
		for i, link := range arm.Chain.Frames() {
			frame := wire.CoordinateFrame{ID: arm.Base()}
			if link.Parent >= 0 {
				name := notInIdentifier.ReplaceAllString(link.Name, "_")
				frame.ID = arm.Name(name[:min(len(name), maxLinkNameBytes)])
				for taken[frame.ID] {
					frame.ID += "_"
				}
				taken[frame.ID] = true
				parent := arm.FrameNames[link.Parent]
				transform := Transform(arm.Chain.LocalPose(i, arm.Device.Rest))
				frame.Parent, frame.Dynamic = &parent, !link.Fixed
				if link.Fixed {
					frame.Transform = &transform
				}
			}
			arm.FrameNames = append(arm.FrameNames, frame.ID)
			c.FrameTree.Frames = append(c.FrameTree.Frames, frame)
		}
	}
}

// Transform is a pose as the protocol writes it.
func Transform(pose kinematics.Pose) wire.Transform {
	return wire.Transform{PositionM: pose.Position, Q: pose.Rotation.Quaternion()}
}
