package actions

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// setpointMaxBytes bounds the JSON that an inline setpoint makes the control thread parse.
const setpointMaxBytes = 4096

// Channel carries the setpoints of a streaming type.
type Channel struct {
	Name, Modality string
	MaxBytes       func(joints int) int
	// Decode appends the values of a setpoint for so many joints.
	Decode func(values []float64, joints int, payload []byte) ([]float64, error)
	// Direct is set if the servo can read the payload where the agent wrote it.
	Direct bool
}

// The streams of setpoints.
var (
	Servo       = streaming("servo", Channel{"servo_arm", "servo/json", func(int) int { return setpointMaxBytes }, decodeJSONSetpoint, false})
	ServoPacked = streaming("servo_packed", Channel{"servo_arm_packed", packed.SetpointModality, packed.MaxSetpointBytes, decodePackedSetpoint, true})
)

type streamParams struct {
	Mode string `json:"mode"`
}

func streaming(name string, channel Channel) *Type {
	return &Type{
		Name: name, Description: "Follow the joint positions sent on ",
		For: config.Manipulator, Duration: wire.DurationStreaming, Channel: &channel,
		Params: record(object{"control": object{"enum": []string{"position"}}, "mode": object{"enum": []string{"settle", "track"}}}),
		Check: decoding(func(r *Request, p *streamParams) world.Verdict {
			return world.Verdict{Plan: &Plan{Order: motion.Order{
				Kind: motion.Stream, ClockOriginNS: r.ClockOriginNS, WatchdogNS: r.Schema.WatchdogMS * int64(time.Millisecond),
				Track: p.Mode == "track" || p.Mode == "" && r.Track,
			}}}
		}),
	}
}

func decodePackedSetpoint(values []float64, _ int, payload []byte) ([]float64, error) {
	return packed.DecodeSetpoint(values, payload)
}

func decodeJSONSetpoint(values []float64, joints int, payload []byte) ([]float64, error) {
	// A null would otherwise read as zero, which is a value like any other.
	var setpoint struct {
		Positions  []*float64 `json:"q_target_rad"`
		Velocities []*float64 `json:"dq_target_radps"`
	}
	if err := json.Unmarshal(payload, &setpoint); err != nil {
		return nil, err
	}
	all := slices.Concat(setpoint.Positions, setpoint.Velocities)
	if len(setpoint.Positions) != joints || slices.Contains(all, nil) {
		return nil, fmt.Errorf("q_target_rad needs a number for each of %d joints", joints)
	}
	for _, value := range all {
		values = append(values, *value)
	}
	return values, nil
}
