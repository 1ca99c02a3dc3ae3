package world

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/awp-edge/awp-edge/wire"
)

// catalog is the manifest, indexed, with a body for each embodiment.
type catalog struct {
	manifest     *wire.Manifest
	manifestJSON json.RawMessage
	lockstep     bool
	observations map[string]*wire.Channel
	commands     map[string]*wire.Channel
	types        map[string]*actionType
	bodies       []*body
	lanes        []*lane
}

type actionType struct {
	*wire.ActionSchema
	params *jsonschema.Schema
}

// body is the state of one embodiment.
type body struct {
	*wire.Embodiment
	laneOf map[string]*lane // by action type
	holder *session
	// estop says why the e-stop is engaged, and is nil while it is not.
	estop *estop
	// setback is the latest that nothing has overcome: a later action, a new holder, or the end of a stop.
	setback *setback
	// No submission is admitted before nextAdmissionNS, on the world clock.
	admissionGapNS, nextAdmissionNS int64
}

func newCatalog(manifest *wire.Manifest, settings Settings) (*catalog, error) {
	if err := checkTiming(manifest, settings); err != nil {
		return nil, err
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	c := &catalog{
		manifest:     manifest,
		manifestJSON: text,
		lockstep:     manifest.TimeModels[0] == wire.Lockstep,
		observations: channelsByID(manifest.ObservationChannels),
		commands:     channelsByID(manifest.CommandChannels),
		types:        map[string]*actionType{},
	}
	compiler, err := newCompiler(text)
	if err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	for i := range manifest.ActionSchemas {
		schema := &manifest.ActionSchemas[i]
		params, err := compiler.Compile(fmt.Sprintf("%s#/action_schemas/%d/params_schema", schemaURL, i))
		if err != nil {
			return nil, fmt.Errorf("params of %s: %w", schema.Type, err)
		}
		if len(schema.Preemption) == 0 || schema.CommandChannel != "" && c.commands[schema.CommandChannel] == nil {
			return nil, fmt.Errorf("%s lacks a preemption policy or names an undeclared command channel", schema.Type)
		}
		c.types[schema.Type] = &actionType{schema, params}
	}
	for i := range manifest.Embodiments {
		if err := c.addBody(&manifest.Embodiments[i]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func checkTiming(manifest *wire.Manifest, settings Settings) error {
	safeState := manifest.SafetyPolicy.SafeState
	switch {
	case len(manifest.TimeModels) != 1:
		return errors.New("a world runs in exactly one time model")
	case settings.Heartbeat < 100*time.Millisecond:
		return errors.New("the heartbeat interval must be at least 100 ms")
	case manifest.TimeModels[0] == wire.Lockstep:
		if settings.Tick <= 0 || manifest.TickAuthority != "barrier" {
			return errors.New("lockstep needs a tick length and the tick authority barrier")
		}
	case safeState == nil:
		return errors.New("streaming needs a safe state")
	case safeState.WatchdogMS > settings.ReconnectWindow.Milliseconds():
		return errors.New("the reconnect window must be at least as long as the session watchdog")
	}
	return nil
}

func (c *catalog) addBody(embodiment *wire.Embodiment) error {
	if embodiment.SharedControl {
		return fmt.Errorf("%s: an embodiment has one session at a time", embodiment.ID)
	}
	b := &body{Embodiment: embodiment, laneOf: map[string]*lane{}}
	groups := map[string]*lane{}
	for _, name := range embodiment.ActionTypes {
		t := c.types[name]
		if t == nil {
			return fmt.Errorf("%s offers the undeclared action type %s", embodiment.ID, name)
		}
		l := groups[t.ConcurrencyGroup]
		if l == nil || t.ConcurrencyGroup == "" {
			l = &lane{body: b}
			groups[t.ConcurrencyGroup] = l
			c.lanes = append(c.lanes, l)
		}
		b.laneOf[name] = l
	}
	for _, envelope := range c.manifest.SafetyPolicy.Envelopes {
		if envelope.Embodiment == embodiment.ID && envelope.MaxActionRateHz > 0 {
			b.admissionGapNS = int64(1e9 / envelope.MaxActionRateHz)
		}
	}
	c.bodies = append(c.bodies, b)
	return nil
}

func (c *catalog) body(id string) *body {
	for _, b := range c.bodies {
		if b.ID == id {
			return b
		}
	}
	return nil
}

// bodiesNamed takes no names to mean all.
func (c *catalog) bodiesNamed(ids []string) []*body {
	return slices.DeleteFunc(slices.Clone(c.bodies), func(b *body) bool {
		return len(ids) > 0 && !slices.Contains(ids, b.ID)
	})
}

func channelsByID(channels []wire.Channel) map[string]*wire.Channel {
	byID := map[string]*wire.Channel{}
	for i := range channels {
		byID[channels[i].ID] = &channels[i]
	}
	return byID
}

const schemaURL = "awp:///document.json"

// newCompiler holds one document at schemaURL, and follows no reference out of it.
func newCompiler(document []byte) (*jsonschema.Compiler, error) {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	return compiler, compiler.AddResource(schemaURL, parsed)
}

// firstViolation names one place where a value fails its schema, the same from run to run.
func firstViolation(err error) string {
	var violation *jsonschema.ValidationError
	if !errors.As(err, &violation) {
		return err.Error()
	}
	for len(violation.Causes) > 0 {
		violation = slices.MinFunc(violation.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	return violation.Error()
}
