package gateway

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/wire"
)

// Bounds on the JSON payloads: a number takes at most 25 bytes, a name 128, and a fault is cut short.
const (
	proprioMaxBytes        = 1024 + 2*25*packed.MaxJoints
	stateMaxBytes          = 4096
	faultMaxBytes          = 512
	transformsBytesPerLink = 512
)

// derived is a channel that the gateway makes from the servos' states.
type derived struct {
	fanout.SourceConfig
	// arm is the one whose state dates each frame.
	arm    int
	encode func(read stateReader) []byte
}

func (g *Gateway) sourceConfig(name string, maxPayloadBytes int) fanout.SourceConfig {
	channels := g.catalog.Manifest.ObservationChannels
	declared := channels[slices.IndexFunc(channels, func(c wire.Channel) bool { return c.ID == name })]
	return fanout.SourceConfig{
		Name: name, Class: declared.LossClass, MaxPayloadBytes: maxPayloadBytes,
		RateHz: float64(declared.RateHz), StaleAfter: time.Duration(declared.StaleAfterMS) * time.Millisecond,
	}
}

// declared reports whether a group has a channel.
func (g *Gateway) declared(group *catalog.Group, name string) bool {
	return slices.Contains(g.catalog.Manifest.Embodiments[slices.Index(g.catalog.Groups, group)].Channels, name)
}

// packedState is a channel that the servo itself writes, unless it runs in lockstep.
type packedState struct {
	fanout.SourceConfig
	full bool
}

func (g *Gateway) packedStates(group *catalog.Group) (all []packedState) {
	if name := group.Arm.Name(catalog.Joints); g.declared(group, name) {
		all = append(all, packedState{g.sourceConfig(name, packed.StateBytes(len(group.Rest))), false})
	}
	return append(all, packedState{g.sourceConfig(group.Name(catalog.FullJoints), packed.FullStateBytes(len(group.Rest))), true})
}

func (g *Gateway) derivedChannels() (all []derived) {
	for _, group := range g.catalog.Groups {
		add := func(plain string, maxBytes int, encode func(state *packed.State, fault string) []byte) {
			if arm, name := group.Arm.Index, group.Arm.Name(plain); g.declared(group, name) {
				all = append(all, derived{g.sourceConfig(name, maxBytes), arm, func(read stateReader) []byte {
					state := read(arm)
					return encode(&state.groups[group.Index], state.fault)
				}})
			}
		}
		add(catalog.Proprio, proprioMaxBytes, func(s *packed.State, _ string) []byte { return proprioPayload(group, s) })
		for _, name := range []string{catalog.ArmState, catalog.GripperState} {
			add(name, stateMaxBytes, func(s *packed.State, fault string) []byte { return statePayload(s, fault, gripperOpening(group, s)) })
		}
		for _, channel := range g.packedStates(group) {
			if g.Mode == wire.Lockstep {
				all = append(all, derived{channel.SourceConfig, group.Arm.Index, func(read stateReader) []byte {
					state := &read(group.Arm.Index).groups[group.Index]
					return state.AppendDetail(state.Append(nil))[:channel.MaxPayloadBytes]
				}})
			}
		}
	}
	transforms := g.sourceConfig(catalog.Transforms, transformsBytesPerLink*len(g.catalog.FrameTree.Frames))
	return append(all, derived{transforms, 0, func(read stateReader) []byte {
		links := []linkTransform{}
		for i, arm := range g.catalog.Arms {
			if state := read(i); state.known {
				links = appendTransforms(links, arm, state.positions())
			}
		}
		return transformsPayload(links)
	}})
}

func (g *Gateway) startSources(c *controlState) error {
	if g.Mode == wire.Lockstep {
		return g.startLockstep(c)
	}
	for _, channel := range g.derivedChannels() {
		source := g.hub.AddSource(channel.SourceConfig)
		g.background(func(ctx context.Context) { g.publish(ctx, source, channel) })
	}
	for arm := range g.processes {
		if err := g.startFastPath(arm, c.executor.StreamEpoch); err != nil {
			return err
		}
	}
	return g.startSensors((*sensor.Sensor).Start, g.readState)
}

// publish runs one derived channel at its rate while anyone reads it, and sleeps otherwise.
func (g *Gateway) publish(ctx context.Context, source *fanout.Source, channel derived) {
	period := time.Duration(float64(time.Second) / channel.RateHz)
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var last []byte
	var lastSeq uint64
	ticking := true
	for {
		select {
		case <-ctx.Done():
			return
		case <-source.Changed():
		case <-ticker.C:
		}
		if wanted := source.Wanted(); !wanted {
			ticker.Stop()
			ticking = false
			continue
		} else if !ticking {
			ticker.Reset(period)
			ticking = true
		}
		state := g.readState(channel.arm)
		if !state.known && (channel.Class != wire.Reliable || state.fault == "") {
			continue
		}
		payload := channel.encode(func(arm int) *armState {
			if arm == channel.arm {
				return state
			}
			return g.readState(arm)
		})
		var err error
		switch {
		case channel.Class == wire.Reliable && bytes.Equal(payload, last):
			err = source.Refresh(rt.Now(), payload)
		case channel.Class == wire.Reliable:
			err = source.Publish(rt.Now(), payload)
		case state.Seq != lastSeq: // a dead servo's last state is not news
			err = source.Publish(state.TimeNS, payload)
		}
		if err != nil {
			g.Log.Error().Err(err).Str("channel", channel.Name).Msg("frame not published")
		}
		last, lastSeq = payload, state.Seq
	}
}
