package client

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

// JointState is one tick of an arm's servo, in SI units. Reading into the same
// JointState again reuses its slices.
type JointState struct {
	Seq        uint64
	MonoTimeNS int64 // when it was measured, on the session clock

	Position, Velocity []float64 // measured
	Requested          []float64 // what the action asked for
	Applied            []float64 // what the driver was told, after the limits
	ToolPosition       [3]float64
	ToolOrientation    [4]float64 // x, y, z, w
	SetpointSeq        uint64     // of the last setpoint that the servo took; see Stream.Seq

	EStopped bool // the e-stop is engaged
	Faulted  bool // the driver has a standing fault
	Active   bool // an action may move the arm
	Moving   bool // the commanded velocity is not zero
	Clamped  bool // a limit altered this tick's request
}

// Arm is the fast path to one of awp-edge's arms. One goroutine reads it at a time.
type Arm struct {
	// JointNames gives the order of the joints in states and setpoints.
	JointNames []string
	// Joints is the channel that Read decodes. Set its Timed or Spin for the lowest latency.
	Joints *Channel

	embodiment wire.Embodiment
	frame      Frame
	state      packed.State
}

// Arm subscribes to an arm's packed state. An empty id means the first arm that the session can read.
func (s *Session) Arm(ctx context.Context, id string) (*Arm, error) {
	for _, embodiment := range s.manifest.Embodiments {
		if id != embodiment.ID && (id != "" || !s.options.Observer && !oneOf(embodiment.ID, s.embodiments...)) {
			continue
		}
		for _, name := range embodiment.Channels {
			if declared, _ := findChannel(s.manifest.ObservationChannels, name); declared.Modality == packed.StateModality {
				return s.openArm(ctx, embodiment, declared)
			}
		}
	}
	return nil, fmt.Errorf("%s gives this session no arm %q with packed joint state; read a proprio/json Channel instead", s.manifest.World.Name, id)
}

func (s *Session) openArm(ctx context.Context, embodiment wire.Embodiment, declared wire.Channel) (*Arm, error) {
	var schema struct {
		JointNames []string `json:"joint_names"`
	}
	if err := json.Unmarshal(declared.Schema, &schema); err != nil || len(schema.JointNames) == 0 {
		return nil, fmt.Errorf("the schema of channel %s lists no joint_names", declared.ID)
	}
	channel, err := s.Channel(ctx, declared.ID)
	if err != nil {
		return nil, err
	}
	return &Arm{JointNames: schema.JointNames, Joints: channel, embodiment: embodiment}, nil
}

// Read waits for a state that it has not returned before, and gives the newest.
func (a *Arm) Read(ctx context.Context, into *JointState) error {
	if err := a.Joints.Read(ctx, &a.frame); err != nil {
		return err
	}
	return a.decode(into)
}

// Poll is Read without the wait. It reports whether there was a new state.
func (a *Arm) Poll(into *JointState) (bool, error) {
	if got, err := a.Joints.Poll(&a.frame); !got {
		return false, err
	}
	err := a.decode(into)
	return err == nil, err
}

func (a *Arm) decode(into *JointState) error {
	state := &a.state
	if err := state.Decode(a.frame.Payload); err != nil {
		return fmt.Errorf("channel %s: %w", a.Joints.info.Name, err)
	}
	n := state.Joints
	*into = JointState{
		Seq: a.frame.Seq, MonoTimeNS: a.frame.MonoTimeNS,
		Position:     append(into.Position[:0], state.Position[:n]...),
		Velocity:     append(into.Velocity[:0], state.Velocity[:n]...),
		Requested:    append(into.Requested[:0], state.Requested[:n]...),
		Applied:      append(into.Applied[:0], state.Applied[:n]...),
		ToolPosition: state.ToolPosition, ToolOrientation: state.ToolOrientation, SetpointSeq: state.SetpointSeq,
		EStopped: state.Status&packed.EStopped != 0,
		Faulted:  state.Status&packed.Faulted != 0,
		Active:   state.Status&packed.Active != 0,
		Moving:   state.Status&packed.Moving != 0,
		Clamped:  state.Status&packed.Clamped != 0,
	}
	return nil
}
