package gateway

import (
	"encoding/json"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/wire"
)

// The JSON forms of a servo's state. The servo publishes finite values only, so encoding cannot fail.

func proprioPayload(g *catalog.Group, state *packed.State) []byte {
	payload, _ := json.Marshal(struct {
		Position []float64 `json:"q_rad"`
		Velocity []float64 `json:"dq_radps"`
		Tool     wire.Pose `json:"ee_pose"`
	}{
		state.Position[:state.Joints], state.Velocity[:state.Joints],
		wire.Pose{Frame: g.Base, PositionM: state.ToolPosition, Q: state.ToolOrientation},
	})
	return payload
}

type embodimentState struct {
	Phase   string   `json:"phase"`
	EStop   bool     `json:"e_stop"`
	Fault   string   `json:"fault,omitempty"`
	Opening *float64 `json:"opening,omitempty"`
}

func phase(status packed.Status) string {
	switch {
	case status&packed.EStopped != 0:
		return "e_stop"
	case status&packed.Active != 0:
		return "moving"
	case status&packed.Moving != 0:
		return "stopping"
	}
	return "idle"
}

func statePayload(state *packed.State, fault string, opening *float64) []byte {
	status := state.Status
	if fault != "" { // a servo that is dead, or has no reading, cannot say so in a state
		status |= packed.EStopped
	}
	payload, _ := json.Marshal(embodimentState{phase(status), status&packed.EStopped != 0, fault[:min(len(fault), faultMaxBytes)], opening})
	return payload
}

// gripperOpening is the mean over the gripper's joints, from 0 (closed) to 1 (open). It is nil without a reading, or those ends.
func gripperOpening(g *catalog.Group, gripper *packed.State) *float64 {
	if gripper.Joints == 0 || g.Closed == nil {
		return nil
	}
	sum := 0.0
	for i, closed := range g.Closed {
		if travel := g.Open[i] - closed; travel != 0 {
			sum += (gripper.Position[i] - closed) / travel
		}
	}
	opening := min(max(sum/float64(len(g.Closed)), 0), 1)
	return &opening
}

type linkTransform struct {
	Frame  string `json:"frame"`
	Parent string `json:"parent"`
	wire.Transform
}

// appendTransforms adds the pose of each moving link in its parent.
func appendTransforms(transforms []linkTransform, arm *catalog.Arm, positions []float64) []linkTransform {
	for i, link := range arm.Chain.Frames() {
		if link.Parent >= 0 && !link.Fixed {
			transform := catalog.Transform(arm.Chain.LocalPose(i, positions))
			if !arm.Groups[0].Limits.FirstRules {
				transform.Q = arm.Chain.LocalQuaternion(i, positions)
			}
			transforms = append(transforms, linkTransform{arm.FrameNames[i], arm.FrameNames[link.Parent], transform})
		}
	}
	return transforms
}

func transformsPayload(transforms []linkTransform) []byte {
	payload, _ := json.Marshal(map[string]any{"transforms": transforms})
	return payload
}
