package actions

import (
	"cmp"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// Channel carries the setpoints of a streaming type.
type Channel struct {
	Name, Modality string
	Class          wire.LossClass
	MaxBytes       func(joints int) int
	// Decode gives the values of a setpoint for so many joints.
	Decode func(control motion.Control, joints int, payload []byte) ([]float64, error)
	// Direct is set if the servo can read the payload where the agent wrote it.
	Direct bool
}

// The streams of setpoints.
var (
	Servo       = streaming("servo", Channel{"servo_arm", "servo/json", wire.LatestWins, maxJSONBytes, decodeJSONSetpoint, false})
	ServoPacked = streaming("servo_packed", Channel{"servo_arm_packed", packed.SetpointModality, wire.LatestWins, packed.MaxSetpointBytes, decodePackedSetpoint, true})
	// ServoReliable follows ServoPacked in the table, since a released client takes the first type of that modality.
	ServoReliable = streaming("servo_reliable", Channel{"servo_arm_reliable", packed.SetpointModality, wire.Reliable, packed.MaxSetpointBytes, decodePackedSetpoint, true})
	// Setpoint stands in for them in lockstep, which has no command channels.
	Setpoint = &Type{
		Name: "setpoint", Description: "Hold one setpoint until the next, as a stream would.",
		For: everyKind, Only: wire.Lockstep, Duration: wire.DurationExtended,
		Params: streamSchema(object{"values": numbers(1, packed.MaxSetpointValues)}, "values"), Check: decoding(checkStream),
	}
)

// maxJSONBytes bounds the JSON that an inline setpoint makes the control thread parse.
func maxJSONBytes(joints int) int { return max(4096, 256+4*packed.MaxSetpointBytes(joints)) }

func decodePackedSetpoint(_ motion.Control, _ int, payload []byte) ([]float64, error) {
	return packed.DecodeSetpoint(nil, payload)
}

func streaming(name string, channel Channel) *Type {
	own := object{}
	if channel.Class == wire.Reliable {
		own["first_seq"] = object{"type": "integer", "minimum": 1}
	}
	check := func(r *Request, p *streamParams) world.Verdict {
		p.reliable = channel.Class == wire.Reliable
		return checkStream(r, p)
	}
	return &Type{
		Name: name, Description: "Follow the setpoints sent on ", For: everyKind, Only: wire.Streaming,
		Duration: wire.DurationStreaming, Channel: &channel, Params: streamSchema(own), Check: decoding(check),
	}
}

func streamSchema(properties object, required ...string) object {
	properties["control"], properties["mode"] = object{"enum": namesOf(controls)}, object{"enum": []string{"settle", "track"}}
	return joinable(properties, required...)
}

type streamParams struct {
	joined
	Control  string    `json:"control"`
	Mode     string    `json:"mode"`
	Values   []float64 `json:"values"`
	FirstSeq uint64    `json:"first_seq"`
	reliable bool
}

func checkStream(r *Request, p *streamParams) world.Verdict {
	control := controls[slices.Index(namesOf(controls), cmp.Or(p.Control, "position"))]
	if !r.Checker.Obeys(control.Control) {
		return refuse(wire.CodeParamsInvalid, "%s does not take %s commands, which need %s; it takes %q",
			r.Embodiment, control.Name, control.needs, namesOf(Controls(r.Checker)))
	}
	return world.Verdict{Plan: &Plan{Order: motion.Order{
		Kind: motion.Stream, Control: control.Control, Positions: p.Values, ClockOriginNS: r.ClockOriginNS, WatchdogNS: int64(r.Watchdog),
		Track: p.Mode == "track" || p.Mode == "" && r.Track, Reliable: p.reliable, FirstSeq: p.FirstSeq,
	}}}
}
