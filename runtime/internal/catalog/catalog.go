// Package catalog names what a configured robot offers to agents: its manifest
// and its tree of coordinate frames.
package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/wire"
)

// InitialState is the one state that world.reset knows: every arm at its rest pose.
const InitialState = "rest"

// Catalog is immutable once built.
type Catalog struct {
	Manifest  wire.Manifest
	FrameTree wire.FrameTree
	Arms      []*Arm
}

// Arm is a configured arm with the names under which agents know it.
type Arm struct {
	*config.Arm
	Chain *kinematics.Chain
	// JointNames is in the driver's order: the arm's joints, then the gripper's.
	JointNames []string
	// FrameNames has an element for each of Chain.Frames.
	FrameNames []string
	suffix     string
}

// Name is this arm's version of a channel, frame or streaming action type.
// The first arm has the plain names.
func (a *Arm) Name(plain string) string { return plain + a.suffix }

// Base names the root link of the arm's URDF.
func (a *Arm) Base() string { return a.Name("base") }

// New describes robot as a world in one time model.
func New(robot *config.Robot, mode wire.TimeModel, version string) (*Catalog, error) {
	c := &Catalog{}
	for i := range robot.Arms {
		arm, err := newArm(&robot.Arms[i], i)
		if err != nil {
			return nil, err
		}
		c.Arms = append(c.Arms, arm)
	}
	c.nameFrames()
	c.Manifest = wire.Manifest{
		ProtocolVersion: "0.1",
		World:           wire.Identity{Name: robot.Name, Version: version, Vendor: "awpedge"},
		TimeModels:      []wire.TimeModel{mode},
		Capabilities:    wire.Capabilities{Task: true},
		SafetyPolicy:    c.safetyPolicy(robot),
	}
	// A reset moves the arms without an action, which no real arm may do.
	if !slices.ContainsFunc(robot.Arms, func(arm config.Arm) bool { return !arm.Info.Simulated }) {
		c.Manifest.InitialStates = []string{InitialState}
	}
	c.declareChannels(robot)
	c.declareActions(robot)
	if mode == wire.Lockstep {
		c.pauseBetweenTicks()
	} else {
		c.declareStreaming(robot)
	}
	return c, c.checkNames(robot)
}

func newArm(configured *config.Arm, index int) (*Arm, error) {
	chain, err := kinematics.ForArm(configured.Device)
	if err != nil {
		return nil, fmt.Errorf("arm %s: %w", configured.Device.ID, err)
	}
	arm := &Arm{Arm: configured, Chain: chain}
	if index > 0 {
		arm.suffix = "." + configured.Device.ID
	}
	for _, joint := range configured.Device.Joints {
		arm.JointNames = append(arm.JointNames, joint.Name)
	}
	return arm, nil
}

func (c *Catalog) pauseBetweenTicks() {
	m := &c.Manifest
	m.TickPolicy, m.TickAuthority = "on_tick", "barrier"
	m.Capabilities.Seed, m.Capabilities.Snapshot, m.Capabilities.Replay = true, true, true
	for i := range m.ObservationChannels {
		m.ObservationChannels[i].RateHz, m.ObservationChannels[i].StaleAfterMS = 0, 0
	}
}

func (c *Catalog) checkNames(robot *config.Robot) error {
	seen := map[string]bool{}
	for _, channels := range [][]wire.Channel{c.Manifest.ObservationChannels, c.Manifest.CommandChannels} {
		for _, channel := range channels {
			if seen[channel.ID] {
				return fmt.Errorf("two channels would be named %q: give the camera another id", channel.ID)
			}
			seen[channel.ID] = true
		}
	}
	for _, arm := range c.Arms { // lockstep declares no command channels, but takes the same file
		seen[arm.Name(ServoJSON)], seen[arm.Name(ServoPacked)] = true, true
	}
	for _, binding := range robot.Network.Bindings {
		for _, name := range binding.Channels {
			if !seen[name] {
				return fmt.Errorf("network.binding.%s.channels: there is no channel %q; the channels are %v", binding.Name, name, slices.Sorted(maps.Keys(seen)))
			}
		}
	}
	return nil
}

// object is a JSON object under construction.
type object = map[string]any

func (c *Catalog) embodiment(id string) *wire.Embodiment {
	for i := range c.Manifest.Embodiments {
		if c.Manifest.Embodiments[i].ID == id {
			return &c.Manifest.Embodiments[i]
		}
	}
	panic("catalog: no embodiment " + id)
}

func encode(value object) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // a checked configuration holds nothing that JSON cannot
	}
	return data
}
