package catalog

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/wire"
)

// The channels. All but Transforms exist once per arm, under Arm.Name.
const (
	Proprio      = "proprio"
	Joints       = "joints"
	FullJoints   = "joints_full" // once per group, under Group.Name
	ArmState     = "arm_state"
	GripperState = "gripper_state"
	Transforms   = "awp.tf"
)

const (
	proprioRateHz    = 100
	stateRateHz      = 10
	transformsRateHz = 25
	// A general-purpose kernel stalls for longer than two periods of a fast channel now and then.
	minStaleAfterMS = 100
)

func (c *Catalog) declareChannels(sensors []Sensor) error {
	shared := []wire.Channel{observation(Transforms, "proprio/json", transformsRateHz, wire.LatestWins, object{"fields": []string{"transforms"}})}
	for _, sensor := range sensors {
		channels, err := c.addSensor(sensor)
		if err != nil {
			return err
		}
		shared = append(shared, channels...)
	}
	m := &c.Manifest
	for _, g := range c.Groups {
		own := append(kinds[g.Kind].channels(g), fullChannel(g))
		m.Embodiments = append(m.Embodiments, wire.Embodiment{ID: g.ID, Kind: string(g.Kind), MultiBindGroup: "robot", Channels: ids(own, shared)})
		m.ObservationChannels = append(m.ObservationChannels, own...)
	}
	m.ObservationChannels = append(m.ObservationChannels, shared...)
	return nil
}

func ids(lists ...[]wire.Channel) []string {
	var names []string
	for _, channels := range lists {
		for _, channel := range channels {
			names = append(names, channel.ID)
		}
	}
	return names
}

func observation(id, modality string, rateHz float64, class wire.LossClass, schema object) wire.Channel {
	return wire.Channel{
		ID: id, Modality: modality, RateHz: wire.Rate(rateHz), LossClass: class, Schema: encode(schema),
		StaleAfterMS: max(minStaleAfterMS, int64(math.Ceil(2000/rateHz))),
	}
}

// kinds is what sets the kinds of embodiment apart.
var kinds = map[config.Kind]struct {
	channels    func(*Group) []wire.Channel
	concurrency string
	// ownNames is set for one that shares its servo, and so cannot have its arm's names.
	ownNames bool
}{
	config.Manipulator: {armChannels, "arm_motion", false},
	config.Body:        {armChannels, "arm_motion", false},
	config.Base:        {armChannels, "arm_motion", false},
	config.Gripper:     {gripperChannels, "gripper_motion", true},
}

func fullChannel(g *Group) wire.Channel {
	schema := jointSchema(g)
	schema["measures_effort"], schema["controls"] = g.Arm.Info.MeasuresEffort, actions.Controls(&g.Checker)
	if g.Closed != nil {
		schema["closed_rad"], schema["open_rad"] = g.Closed, g.Open
	}
	if g.Checker.Obeys(motion.Impede) {
		schema["max_stiffness"] = column(g, func(j motion.JointLimits) float64 { return j.MaxStiffness })
		schema["max_damping"] = column(g, func(j motion.JointLimits) float64 { return j.MaxDamping })
		schema["max_effort"] = column(g, func(j motion.JointLimits) float64 { return j.MaxEffort })
		schema["max_effort_rate"] = column(g, func(j motion.JointLimits) float64 { return j.MaxEffortRate })
	}
	return observation(g.Name(FullJoints), packed.FullStateModality, g.Arm.Info.RateHz, wire.LatestWins, schema)
}

func armChannels(g *Group) []wire.Channel {
	arm, proprio := g.Arm, jointSchema(g)
	proprio["fields"] = []string{"q_rad", "dq_radps", "ee_pose"}
	return []wire.Channel{
		observation(arm.Name(Proprio), "proprio/json", min(proprioRateHz, arm.Info.RateHz), wire.LatestWins, proprio),
		observation(arm.Name(Joints), packed.StateModality, arm.Info.RateHz, wire.LatestWins, jointSchema(g)),
		observation(arm.Name(ArmState), "text/event+json", stateRateHz, wire.Reliable, stateSchema(nil)),
	}
}

func gripperChannels(g *Group) []wire.Channel {
	schema := stateSchema(object{"opening": object{"type": "number", "description": "0 is closed and 1 is open."}})
	return []wire.Channel{observation(g.Arm.Name(GripperState), "text/event+json", stateRateHz, wire.Reliable, schema)}
}

func stateSchema(more object) object {
	properties := object{
		"phase":  object{"enum": []string{"idle", "moving", "stopping", "e_stop"}},
		"e_stop": object{"type": "boolean"},
		"fault":  object{"type": "string"},
	}
	for name, schema := range more {
		properties[name] = schema
	}
	return object{"type": "object", "properties": properties, "required": []string{"phase", "e_stop"}}
}

// jointSchema gives the order and limits of a group's joints.
func jointSchema(g *Group) object {
	schema, prismatic := jointLimits(g), []string{}
	for _, joint := range config.Part(g.Group, g.Arm.Device.Joints) {
		if joint.Prismatic {
			prismatic = append(prismatic, joint.Name)
		}
	}
	schema["frame"], schema["prismatic_joints"], schema["rest_rad"] = g.Base, prismatic, g.Rest
	return schema
}

// column has a limit of each joint, in the order of joint_names. An unbounded value is null.
func column(g *Group, field func(motion.JointLimits) float64) []any {
	values := make([]any, len(g.Limits.Joints))
	for i, joint := range g.Limits.Joints {
		if value := field(joint); !math.IsInf(value, 0) {
			values[i] = value
		}
	}
	return values
}

// jointLimits gives a prismatic joint's limits twice: released agents read them among the radians,
// and AWP-UNI-001 wants fields that name metres, in which every other joint has null.
func jointLimits(g *Group) object {
	limits := object{
		"joint_names":             g.JointNames,
		"min_rad":                 column(g, func(j motion.JointLimits) float64 { return j.Min }),
		"max_rad":                 column(g, func(j motion.JointLimits) float64 { return j.Max }),
		"max_velocity_radps":      column(g, func(j motion.JointLimits) float64 { return j.MaxVelocity }),
		"max_acceleration_radps2": column(g, func(j motion.JointLimits) float64 { return j.MaxAcceleration }),
		"max_jerk_radps3":         column(g, func(j motion.JointLimits) float64 { return j.MaxJerk }),
		"max_following_error_rad": column(g, func(j motion.JointLimits) float64 { return j.MaxFollowingError }),
	}
	joints := config.Part(g.Group, g.Arm.Device.Joints)
	if !slices.ContainsFunc(joints, func(joint hal.Joint) bool { return joint.Prismatic }) {
		return limits
	}
	for name, values := range maps.Clone(limits) {
		if strings.Contains(name, "_rad") {
			metres := slices.Clone(values.([]any))
			for i, joint := range joints {
				if !joint.Prismatic {
					metres[i] = nil
				}
			}
			limits[strings.Replace(name, "_rad", "_m", 1)] = metres
		}
	}
	return limits
}
