package gateway

import (
	"encoding/json"
	"fmt"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/wire"
)

// The JSON forms of a servo's state. The servo publishes finite values only, so encoding cannot fail.

func proprioPayload(arm *catalog.Arm, state *packed.State) []byte {
	payload, _ := json.Marshal(struct {
		Position []float64 `json:"q_rad"`
		Velocity []float64 `json:"dq_radps"`
		Tool     wire.Pose `json:"ee_pose"`
	}{
		state.Position[:state.Joints], state.Velocity[:state.Joints],
		wire.Pose{Frame: arm.Base(), PositionM: state.ToolPosition, Q: state.ToolOrientation},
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

// gripperOpening is the mean over the gripper's joints, from 0 (closed) to 1 (open). It is nil without a reading.
func gripperOpening(arm *catalog.Arm, gripper *packed.State) *float64 {
	if gripper.Joints == 0 {
		return nil
	}
	sum := 0.0
	for i, closed := range arm.GripperClosed {
		if travel := arm.GripperOpen[i] - closed; travel != 0 {
			sum += (gripper.Position[i] - closed) / travel
		}
	}
	opening := min(max(sum/float64(len(arm.GripperClosed)), 0), 1)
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
			transforms = append(transforms, linkTransform{arm.FrameNames[i], arm.FrameNames[link.Parent], catalog.Transform(arm.Chain.LocalPose(i, positions))})
		}
	}
	return transforms
}

func transformsPayload(transforms []linkTransform) []byte {
	payload, _ := json.Marshal(map[string]any{"transforms": transforms})
	return payload
}

// decodeJSONSetpoint fills positions, which has one element per joint.
func decodeJSONSetpoint(positions []float64, payload []byte) error {
	// A null would otherwise read as zero, which is a position like any other.
	var setpoint struct {
		Target []*float64 `json:"q_target_rad"`
	}
	if err := json.Unmarshal(payload, &setpoint); err != nil {
		return err
	}
	if len(setpoint.Target) != len(positions) {
		return fmt.Errorf("q_target_rad has %d values, but the arm has %d joints", len(setpoint.Target), len(positions))
	}
	for i, value := range setpoint.Target {
		if value == nil {
			return fmt.Errorf("q_target_rad[%d] is null", i)
		}
		positions[i] = *value
	}
	return nil
}
