package client

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

// part is an embodiment with joints: an arm, a gripper, a body or a base.
type part struct {
	wire.Embodiment
	schema jointSchema
	joints *Channel

	frame Frame
	state packed.State
	// unread is set while frame has not been returned.
	unread bool
}

// bounds has a limit of each joint, which is nil if there is none.
type bounds []*float64

func (b bounds) of(joint int) float64 {
	if joint >= len(b) || b[joint] == nil {
		return math.Inf(1)
	}
	return *b[joint]
}

type jointSchema struct {
	JointNames      []string  `json:"joint_names"`
	MaxVelocity     bounds    `json:"max_velocity_radps"`
	MaxAcceleration bounds    `json:"max_acceleration_radps2"`
	MaxJerk         bounds    `json:"max_jerk_radps3"`
	MaxStiffness    bounds    `json:"max_stiffness"`
	MaxDamping      bounds    `json:"max_damping"`
	Closed          []float64 `json:"closed_rad"` // a gripper's
	Controls        []struct {
		Name Control `json:"name"`
	} `json:"controls"`
}

// findPart with an empty id finds the first that the session can read, grippers aside.
func (s *Session) findPart(ctx context.Context, id string) (*part, error) {
	for _, embodiment := range s.manifest.Embodiments {
		if id != embodiment.ID && (id != "" || !s.options.Observer && !oneOf(embodiment.ID, s.embodiments...)) {
			continue
		}
		plain, full := s.channelOf(embodiment, packed.StateModality), s.channelOf(embodiment, packed.FullStateModality)
		if plain.ID != "" || full.ID != "" && id != "" {
			return s.openPart(ctx, embodiment, plain, full)
		}
	}
	return nil, fmt.Errorf("%s gives this session no arm %q with packed joint state; read a proprio/json Channel instead", s.manifest.World.Name, id)
}

func (s *Session) channelOf(embodiment wire.Embodiment, modality string) wire.Channel {
	for _, name := range embodiment.Channels {
		if declared, _ := findChannel(s.manifest.ObservationChannels, name); declared.Modality == modality {
			return declared
		}
	}
	return wire.Channel{}
}

func (s *Session) openPart(ctx context.Context, embodiment wire.Embodiment, plain, richest wire.Channel) (p *part, err error) {
	if richest.ID == "" {
		richest = plain
	}
	p = &part{Embodiment: embodiment}
	if err := json.Unmarshal(richest.Schema, &p.schema); err != nil || len(p.schema.JointNames) == 0 {
		return nil, fmt.Errorf("the schema of channel %s lists no joint_names", richest.ID)
	}
	// Policies and configurations set an arm's rate and binding by the plain channel's name.
	if plain.ID != "" && (s.channelByName(plain.ID) != nil || s.channelByName(richest.ID) == nil) {
		richest = plain
	}
	p.joints, err = s.Channel(ctx, richest.ID)
	return p, err
}

// actionType is the embodiment's version of a type. A gripper has its own.
func (p *part) actionType(plain string) string {
	if own := plain + "." + p.ID; slices.Contains(p.ActionTypes, own) {
		return own
	}
	return plain
}

func (p *part) detailed() bool { return p.joints.declared.Modality == packed.FullStateModality }

func (p *part) decode() (err error) {
	if p.unread = false; p.detailed() {
		err = p.state.DecodeDetailed(p.frame.Payload)
	} else {
		err = p.state.Decode(p.frame.Payload)
	}
	if err != nil {
		return fmt.Errorf("channel %s: %w", p.joints.info.Name, err)
	}
	p.unread = true
	return nil
}
