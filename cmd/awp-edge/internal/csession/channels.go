package csession

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

// schema is what the library is told of a channel's schema, so that a policy needs no JSON parser.
type schema struct {
	JointNames    []string `json:"joint_names"`
	Width, Height int
	DType         string
	Shape         []int
}

// subscribe takes a channel's name. It gives the modality, the schema, the dtype and each length of the shape.
func (h *holder) subscribe(r request) ([]string, error) {
	// The library asks again only if shm refused it the channel, and the world offers each subscription once.
	if refused, ok := h.channels.Load(r.args[0]); ok {
		if err := refused.(*client.Channel).Close(h.ctx); err != nil {
			return nil, err
		}
	}
	channel, err := h.session.Load().Channel(h.ctx, r.args[0])
	if err != nil {
		return nil, err
	}
	h.channels.Store(r.args[0], channel)
	declared := channel.Declared()
	var s schema
	if err := json.Unmarshal(declared.Schema, &s); err != nil {
		return nil, err
	}
	if declared.Modality == "image/raw" && s.DType == "" {
		s.DType, s.Shape = "uint8", []int{s.Height, s.Width, 3}
	}
	results := []string{declared.Modality, string(declared.Schema), s.DType}
	for _, length := range s.Shape {
		results = append(results, strconv.Itoa(length))
	}
	return results, nil
}

// arm takes an embodiment's id, or none for the first that the session reads. It gives the id, the channels of
// its state, its setpoints and its reliable setpoints, and each joint's name.
func (h *holder) arm(r request) ([]string, error) {
	session := h.session.Load()
	manifest, granted := session.Manifest(), session.Granted().ActionTypes
	var ids []string
	for _, e := range manifest.Embodiments {
		ids = append(ids, e.ID)
		setpoints, reliable := setpointChannel(manifest, e, wire.LatestWins), setpointChannel(manifest, e, wire.Reliable)
		mine := len(granted) == 0 || slices.Contains(granted, streamType(manifest, setpoints))
		if r.args[0] != e.ID && (r.args[0] != "" || !mine) {
			continue
		}
		for _, state := range manifest.ObservationChannels {
			if state.Modality == packed.FullStateModality && slices.Contains(e.Channels, state.ID) {
				var s schema
				err := json.Unmarshal(state.Schema, &s)
				return append([]string{e.ID, state.ID, setpoints, reliable}, s.JointNames...), err
			}
		}
	}
	return nil, fmt.Errorf("the world has no embodiment %q with joints; it has %v", r.args[0], ids)
}

func setpointChannel(manifest *wire.Manifest, e wire.Embodiment, class wire.LossClass) string {
	for _, c := range manifest.CommandChannels {
		if c.Modality == packed.SetpointModality && c.LossClass == class && slices.Contains(e.ActionTypes, streamType(manifest, c.ID)) {
			return c.ID
		}
	}
	return ""
}

// streamType is the action that follows a command channel.
func streamType(manifest *wire.Manifest, channel string) string {
	for _, action := range manifest.ActionSchemas {
		if channel != "" && action.CommandChannel == channel {
			return action.Type
		}
	}
	return ""
}
