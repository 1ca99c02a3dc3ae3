package client

import (
	"context"
	"fmt"
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

// StreamMode is how an arm follows setpoints.
type StreamMode string

// The modes of a stream.
const (
	Settle StreamMode = "settle" // trails the setpoints, and never passes the latest
	Track  StreamMode = "track"  // follows without lag, and may pass a setpoint at which the stream ends abruptly
)

// ServoOptions say how an arm follows a stream.
type ServoOptions struct {
	// Mode defaults to the arm's stream_mode.
	Mode StreamMode
	// Reliable queues the setpoints, and the servo applies one in each tick. The action fails rather than skip one.
	Reliable bool
}

// Servo streams joint positions to an arm. One goroutine sends at a time.
type Servo struct {
	*Stream
	names   []string // of a setpoint's values
	payload []byte
}

// Servo starts to stream positions. It returns when the arm follows them.
func (a *Arm) Servo(ctx context.Context) (*Servo, error) { return a.ServoWith(ctx, ServoOptions{}) }

// ServoWith is Servo with options.
func (a *Arm) ServoWith(ctx context.Context, options ServoOptions) (*Servo, error) {
	s, params := a.Joints.session, map[string]any{"control": "position"}
	if options.Mode != "" {
		params["mode"] = options.Mode
	}
	for _, name := range a.embodiment.ActionTypes {
		action, _ := s.findActionType(name)
		if declared, _ := findChannel(s.manifest.CommandChannels, action.CommandChannel); declared.Modality != packed.SetpointModality ||
			options.Reliable != (declared.LossClass == wire.Reliable) {
			continue
		}
		if options.Reliable {
			params["first_seq"] = s.lastSeq(action.CommandChannel) + 1
		}
		stream, err := s.Stream(ctx, Request{Type: name, Embodiment: a.embodiment.ID, Params: params})
		if err != nil {
			return nil, err
		}
		return &Servo{Stream: stream, names: a.JointNames, payload: make([]byte, 0, packed.MaxSetpointBytes(len(a.JointNames)))}, nil
	}
	return nil, fmt.Errorf("%s takes no packed setpoints in %s mode", a.embodiment.ID, s.manifest.TimeModels[0])
}

// Send sends one position for each joint. Once the action has ended, the error says why.
func (v *Servo) Send(positions []float64) error {
	if err := checkVector("setpoint", positions, v.names); err != nil {
		return err
	}
	return v.Stream.Send(packed.AppendFloats(v.payload, positions))
}

// SendWithVelocity is Send with the velocities at those positions, which only Track uses.
func (v *Servo) SendWithVelocity(positions, velocities []float64) error {
	if err := checkVector("setpoint", positions, v.names); err != nil {
		return err
	}
	if err := checkVector("velocity", velocities, v.names); err != nil {
		return err
	}
	return v.Stream.Send(packed.AppendFloats(packed.AppendFloats(v.payload, positions), velocities))
}

// checkVector wants one finite value for each name.
func checkVector(what string, values []float64, names []string) error {
	if len(values) != len(names) {
		return fmt.Errorf("the %s has %d values, but needs %d, for %v", what, len(values), len(names), names)
	}
	for i, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("the %s of %s is %v", what, names[i], value)
		}
	}
	return nil
}
