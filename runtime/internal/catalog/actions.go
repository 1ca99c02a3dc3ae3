package catalog

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	maxQueue = 8
	// abortMarginMS covers the servo's report.
	abortMarginMS = 1000
)

// offers reports whether a group has a row of the table, in some time model.
func (g *Group) offers(row *actions.Type) bool {
	return slices.Contains(row.For, g.Kind) && !slices.ContainsFunc(row.Needs, func(c motion.Control) bool { return !g.Checker.Obeys(c) })
}

// declareActions offers each embodiment its rows of the table.
func (c *Catalog) declareActions(robot *config.Robot, mode wire.TimeModel) {
	m := &c.Manifest
	m.Capabilities.CommandChannels = mode == wire.Streaming
	for i, g := range c.Groups {
		for _, row := range actions.Table {
			if !g.offers(row) || row.Only != "" && row.Only != mode {
				continue
			}
			schema := c.actionSchema(robot, g, row)
			if g.Actions[schema.Type] = row; row.Channel != nil {
				m.CommandChannels = append(m.CommandChannels, commandChannel(g, row.Channel))
				m.Embodiments[i].Channels = append(m.Embodiments[i].Channels, schema.CommandChannel)
			}
			m.Embodiments[i].ActionTypes = append(m.Embodiments[i].ActionTypes, schema.Type)
			if !slices.ContainsFunc(m.ActionSchemas, func(s wire.ActionSchema) bool { return s.Type == schema.Type }) {
				m.ActionSchemas = append(m.ActionSchemas, schema)
			}
		}
	}
	if robot.SchemasByReference {
		m.Defs = map[string]json.RawMessage{}
		for i := range m.ActionSchemas {
			s := &m.ActionSchemas[i]
			m.Defs[s.Type], s.ParamsSchema = s.ParamsSchema, encode(object{"$ref": "#/$defs/" + s.Type})
		}
	}
}

func (c *Catalog) actionSchema(robot *config.Robot, g *Group, row *actions.Type) wire.ActionSchema {
	s := wire.ActionSchema{
		Type: row.Name, Description: row.Description, ParamsSchema: encode(row.Params), Duration: row.Duration,
		RequiresApproval: row.RequiresApproval, ConcurrencyGroup: kinds[g.Kind].concurrency, Preemption: wire.Preemptions{wire.PreemptReplace},
	}
	if kinds[g.Kind].ownNames && len(row.For) > 1 {
		s.Type = g.Name(row.Name)
	}
	switch row.Duration {
	case wire.DurationExtended:
		s.Preemption = append(s.Preemption, wire.PreemptQueue, wire.PreemptBlend, wire.PreemptReject)
		s.MaxQueue, s.MaxAbortMS, s.MaxDurationMS = maxQueue, c.longestStopMS(), robot.Safety.MaxActionDuration.Milliseconds()
	case wire.DurationStreaming:
		s.Type, s.CommandChannel = g.Name(row.Name), g.Name(row.Channel.Name)
		s.Description += s.CommandChannel + "."
		s.Preemption = append(s.Preemption, wire.PreemptReject)
		s.WatchdogMS, s.MaxAbortMS = robot.Safety.CommandWatchdog.Milliseconds(), c.longestStopMS()
	}
	return s
}

func commandChannel(g *Group, channel *actions.Channel) wire.Channel {
	schema := jointSchema(g)
	schema["fields"], schema["optional_fields"] = []string{"q_target_rad"}, []string{"dq_target_radps"}
	schema["controls"] = actions.Controls(&g.Checker)
	return wire.Channel{
		ID: g.Name(channel.Name), Modality: channel.Modality, RateHz: wire.Rate(g.Arm.Info.RateHz), LossClass: channel.Class, Schema: encode(schema),
	}
}

func (c *Catalog) longestStopMS() int64 {
	seconds := 0.0
	for _, g := range c.Groups {
		for _, joint := range g.Limits.Joints {
			seconds = max(seconds, joint.LongestStopSeconds())
		}
	}
	return int64(math.Ceil(1000*seconds)) + abortMarginMS
}
