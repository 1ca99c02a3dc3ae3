package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

var registeredModalities = []string{
	"image/jpeg", "image/raw", "audio/pcm", "text/event+json", "proprio/json", "servo/json", "pointcloud/xyz32", "tensor/raw",
}

func (o *Options) modalities() []string {
	return union(registeredModalities, []string{packed.StateModality, packed.FullStateModality, packed.SetpointModality, packed.ArrayModality}, o.Modalities)
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// find returns the item with this name, or an error that lists the names there are.
func find[T any](items []T, kind, name string, nameOf func(T) string) (T, error) {
	names := make([]string, len(items))
	for i, item := range items {
		if names[i] = nameOf(item); names[i] == name {
			return item, nil
		}
	}
	var none T
	return none, fmt.Errorf("the world has no %s %q; it has: %s", kind, name, strings.Join(names, ", "))
}

func findChannel(channels []wire.Channel, name string) (wire.Channel, error) {
	return find(channels, "channel", name, func(c wire.Channel) string { return c.ID })
}

func (s *Session) findEmbodiment(id string) (wire.Embodiment, error) {
	return find(s.manifest.Embodiments, "embodiment", id, func(e wire.Embodiment) string { return e.ID })
}

func (s *Session) findActionType(name string) (wire.ActionSchema, error) {
	return find(s.manifest.ActionSchemas, "action type", name, func(a wire.ActionSchema) string { return a.Type })
}

// parseManifest refuses a manifest that breaks the rules of the protocol's schema (AWP-AGT-002).
func parseManifest(data []byte) (*wire.Manifest, error) {
	var m wire.Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("the world's manifest is not valid: %w", err)
	}
	var c manifestCheck
	c.world(&m)
	for _, embodiment := range m.Embodiments {
		c.embodiment(embodiment)
	}
	for _, channel := range slices.Concat(m.ObservationChannels, m.CommandChannels) {
		c.channel(channel)
	}
	for _, action := range m.ActionSchemas {
		c.action(action)
	}
	c.safety(m.SafetyPolicy)
	if len(c.faults) > 0 {
		return nil, errors.New("the world's manifest is not valid: " + strings.Join(c.faults, "; "))
	}
	return &m, nil
}

var (
	identifierPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,127}$`)
	vendorPattern     = regexp.MustCompile(`^x-[a-z0-9]+\.[A-Za-z0-9_.-]+$`)
)

type manifestCheck struct{ faults []string }

func (c *manifestCheck) require(ok bool, format string, args ...any) {
	if !ok {
		c.faults = append(c.faults, fmt.Sprintf(format, args...))
	}
}

func (c *manifestCheck) identifiers(names ...string) {
	for _, name := range names {
		c.require(identifierPattern.MatchString(name), "%q is not an identifier", name)
	}
}

func oneOf[T comparable](value T, allowed ...T) bool { return slices.Contains(allowed, value) }

func (c *manifestCheck) world(m *wire.Manifest) {
	c.require(m.ProtocolVersion == wire.ProtocolVersion, "protocol_version is %q, not %s", m.ProtocolVersion, wire.ProtocolVersion)
	c.require(m.World.Name != "" && m.World.Version != "" && m.World.Vendor != "", "world lacks its name, version or vendor")
	c.require(len(m.TimeModels) > 0, "time_models is empty")
	c.require(len(m.Embodiments) > 0, "embodiments is empty")
	c.require(len(m.ObservationChannels) > 0, "observation_channels is empty")
	c.require(len(m.ActionSchemas) > 0, "action_schemas is empty")
	c.require(m.CommandChannels == nil || m.Capabilities.CommandChannels, "command_channels lacks its capability")
	c.identifiers(m.InitialStates...)
	for _, model := range m.TimeModels {
		switch model {
		case wire.Streaming:
			c.require(m.SafetyPolicy.SafeState != nil, "streaming lacks safety_policy.safe_state")
		case wire.Lockstep:
			c.require(m.TickPolicy == "on_tick" && oneOf(m.TickAuthority, "any_session", "barrier"), "lockstep lacks tick_policy or tick_authority")
		default:
			c.require(false, "%q is not a time model", model)
		}
	}
}

func (c *manifestCheck) embodiment(e wire.Embodiment) {
	c.identifiers(slices.Concat([]string{e.ID}, e.ActionTypes, e.Channels)...)
	c.require(e.Kind != "" && e.ActionTypes != nil && e.Channels != nil, "embodiment %q lacks kind, action_types or channels", e.ID)
	c.require(!e.SharedControl || e.Arbitration != "", "embodiment %q is shared without arbitration", e.ID)
}

func (c *manifestCheck) channel(ch wire.Channel) {
	c.identifiers(ch.ID)
	c.require(oneOf(ch.Modality, registeredModalities...) || vendorPattern.MatchString(ch.Modality),
		"channel %q has the unknown modality %q", ch.ID, ch.Modality)
	c.require(oneOf(ch.LossClass, wire.Reliable, wire.LatestWins), "channel %q has no valid loss_class", ch.ID)
	c.require(ch.RateHz >= 0 && ch.StaleAfterMS >= 0, "channel %q has a negative rate_hz or stale_after_ms", ch.ID)
	c.require(bytes.HasPrefix(ch.Schema, []byte("{")), "channel %q lacks a schema", ch.ID)
}

func (c *manifestCheck) action(a wire.ActionSchema) {
	c.identifiers(a.Type)
	c.require(len(a.ParamsSchema) > 0 && len(a.Preemption) > 0, "action %q lacks params_schema or preemption", a.Type)
	c.require(oneOf(a.Duration, wire.DurationInstant, wire.DurationExtended, wire.DurationStreaming), "action %q has no valid duration", a.Type)
	streaming := a.Duration == wire.DurationStreaming
	c.require(streaming == (a.CommandChannel != "") && streaming == (a.WatchdogMS > 0),
		"action %q must have command_channel and watchdog_ms if and only if it streams", a.Type)
	for _, policy := range a.Preemption {
		c.require(oneOf(policy, wire.PreemptQueue, wire.PreemptReplace, wire.PreemptBlend, wire.PreemptReject), "%q is not a preemption policy", policy)
	}
}

func (c *manifestCheck) safety(p wire.SafetyPolicy) {
	c.require(p.Envelopes != nil, "safety_policy lacks envelopes")
	for _, envelope := range p.Envelopes {
		c.identifiers(envelope.Embodiment)
		c.require(oneOf(envelope.OnViolation, "clamp", "reject"), "the envelope of %q has no valid on_violation", envelope.Embodiment)
	}
	if state := p.SafeState; state != nil {
		c.require(state.WatchdogMS > 0 && (oneOf(state.Behavior, "hold", "safe_stop", "park") || vendorPattern.MatchString(state.Behavior)),
			"safe_state lacks a valid behavior or watchdog_ms")
	}
}
