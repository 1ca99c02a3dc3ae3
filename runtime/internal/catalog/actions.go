package catalog

import (
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/wire"
)

// The action types. The two streaming ones exist once per arm, under Arm.Name.
const (
	MoveToPose       = "move_to_pose"
	MoveJoints       = "move_joints"
	FollowTrajectory = "follow_trajectory"
	GripperSet       = "gripper_set"
	Stop             = "stop"
	Park             = "park"
	Servo            = "servo"
	ServoFast        = "servo_packed"
)

const (
	armGroup = "arm_motion"
	maxQueue = 8
	// abortMarginMS covers the servo's report.
	abortMarginMS = 1000
)

var (
	positive = object{"type": "number", "exclusiveMinimum": 0}
	fraction = object{"type": "number", "exclusiveMinimum": 0, "maximum": 1}
	joints   = numbers(1, packed.MaxJoints)

	allPolicies = wire.Preemptions{wire.PreemptReplace, wire.PreemptQueue, wire.PreemptBlend, wire.PreemptReject}
)

func numbers(least, most int) object {
	return object{"type": "array", "items": object{"type": "number"}, "minItems": least, "maxItems": most}
}

func record(properties object, required ...string) object {
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func (c *Catalog) declareActions(robot *config.Robot) {
	extended := func(name, description string, params object) wire.ActionSchema {
		return wire.ActionSchema{
			Type: name, Description: description, ParamsSchema: encode(params),
			Duration: wire.DurationExtended, Preemption: allPolicies, ConcurrencyGroup: armGroup, MaxQueue: maxQueue,
			MaxAbortMS: c.longestStopMS(), MaxDurationMS: robot.Safety.MaxActionDuration.Milliseconds(),
		}
	}
	pose := record(object{"frame": object{"type": "string"}, "p_m": numbers(3, 3), "q": numbers(4, 4)}, "frame", "p_m", "q")
	point := record(object{"t_s": object{"type": "number", "minimum": 0}, "positions_rad": joints}, "t_s", "positions_rad")
	park := extended(Park, "Move to the rest pose, once an operator approves.", record(object{}))
	park.RequiresApproval = true
	forArms := []wire.ActionSchema{
		extended(MoveToPose, "Move the tool to a pose, in a straight line where the arm can.",
			record(object{"pose": pose, "max_velocity_mps": positive}, "pose")),
		extended(MoveJoints, "Move all joints so that they arrive together.",
			record(object{"q_rad": joints, "speed_scale": fraction}, "q_rad")),
		extended(FollowTrajectory, "Follow a chunk of timed joint positions. Steps already past are dropped.", record(object{
			"space":         object{"enum": []string{"joint"}},
			"points":        object{"type": "array", "items": point, "minItems": 1, "maxItems": motion.MaxPoints},
			"interpolation": object{"enum": []string{"cubic", "linear"}},
			"timed_from":    object{"enum": []string{"start", "basis"}},
		}, "points")),
		{
			Type: Stop, Description: "Brake to a hold. It can be refused like any submission; action.cancel cannot.",
			ParamsSchema: encode(record(object{})), Duration: wire.DurationInstant,
			Preemption: wire.Preemptions{wire.PreemptReplace}, ConcurrencyGroup: armGroup,
		},
		park,
	}
	gripperSet := extended(GripperSet, "Set the gripper's opening, from 0 (closed) to 1 (open).",
		record(object{"opening": object{"type": "number", "minimum": 0, "maximum": 1}, "speed_scale": fraction}, "opening"))
	gripperSet.ConcurrencyGroup = "gripper_motion"

	for _, arm := range c.Arms {
		c.offer(arm.Device.ID, forArms...)
		if arm.GripperID != "" {
			c.offer(arm.GripperID, gripperSet)
		}
	}
}

func (c *Catalog) declareStreaming(robot *config.Robot) {
	m := &c.Manifest
	m.Capabilities.CommandChannels = true
	for _, arm := range c.Arms {
		for _, kind := range []struct{ action, channel, modality string }{
			{Servo, ServoJSON, "servo/json"},
			{ServoFast, ServoPacked, packed.SetpointModality},
		} {
			schema := jointSchema(arm)
			schema["fields"] = []string{"q_target_rad"}
			channel := wire.Channel{
				ID: arm.Name(kind.channel), Modality: kind.modality, RateHz: wire.Rate(arm.Info.RateHz),
				LossClass: wire.LatestWins, Schema: encode(schema),
			}
			m.CommandChannels = append(m.CommandChannels, channel)
			embodiment := c.embodiment(arm.Device.ID)
			embodiment.Channels = append(embodiment.Channels, channel.ID)
			c.offer(arm.Device.ID, wire.ActionSchema{
				Type: arm.Name(kind.action), Description: "Follow the joint positions sent on " + channel.ID + ".",
				ParamsSchema: encode(record(object{"control": object{"enum": []string{"position"}}})),
				Duration:     wire.DurationStreaming, ConcurrencyGroup: armGroup,
				Preemption:     wire.Preemptions{wire.PreemptReplace, wire.PreemptReject},
				CommandChannel: channel.ID, WatchdogMS: robot.Safety.CommandWatchdog.Milliseconds(), MaxAbortMS: c.longestStopMS(),
			})
		}
	}
}

// offer gives an embodiment action types, and declares those that are new.
func (c *Catalog) offer(id string, schemas ...wire.ActionSchema) {
	embodiment := c.embodiment(id)
	for _, schema := range schemas {
		embodiment.ActionTypes = append(embodiment.ActionTypes, schema.Type)
		if !slices.ContainsFunc(c.Manifest.ActionSchemas, func(s wire.ActionSchema) bool { return s.Type == schema.Type }) {
			c.Manifest.ActionSchemas = append(c.Manifest.ActionSchemas, schema)
		}
	}
}

func (c *Catalog) longestStopMS() int64 {
	seconds := 0.0
	for _, arm := range c.Arms {
		for _, joint := range arm.Limits.Joints {
			seconds = max(seconds, joint.LongestStopSeconds())
		}
	}
	return int64(math.Ceil(1000*seconds)) + abortMarginMS
}
