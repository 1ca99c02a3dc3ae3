package actions

import (
	"encoding/json"
	"fmt"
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
	// Decode fills values, which has one element per joint.
	Decode func(values []float64, payload []byte) error
	// Direct is set if the servo can read the payload where the agent wrote it.
	Direct bool
}

// The streams of setpoints.
var (
	Servo       = streaming("servo", Channel{"servo_arm", "servo/json", func(int) int { return setpointMaxBytes }, decodeJSONSetpoint, false})
	ServoPacked = streaming("servo_packed", Channel{"servo_arm_packed", packed.SetpointModality, packed.SetpointBytes, packed.DecodeSetpoint, true})
)

func streaming(name string, channel Channel) *Type {
	return &Type{
		Name: name, Description: "Follow the joint positions sent on ",
		For: config.Manipulator, Duration: wire.DurationStreaming, Channel: &channel,
		Params: record(object{"control": object{"enum": []string{"position"}}}),
		Check: func(r *Request) world.Verdict {
			return world.Verdict{Plan: &Plan{Order: motion.Order{
				Kind: motion.Stream, ClockOriginNS: r.ClockOriginNS, WatchdogNS: r.Schema.WatchdogMS * int64(time.Millisecond),
			}}}
		},
	}
}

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
