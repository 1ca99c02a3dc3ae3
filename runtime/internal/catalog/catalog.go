// Package catalog names what a configured robot offers to agents: its manifest
// and its tree of coordinate frames.
package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
	"github.com/awp-edge/awp-edge/wire"
)

// InitialState is the one state that world.reset knows: every arm at its rest pose.
const InitialState = "rest"

// Catalog is immutable once built.
type Catalog struct {
	Manifest  wire.Manifest
	FrameTree wire.FrameTree
	Arms      []*Arm
	// Groups is in the order of the manifest's embodiments.
	Groups []*Group
}

// Arm is a configured arm with the names under which agents know it.
type Arm struct {
	*config.Arm
	Chain *kinematics.Chain
	// FrameNames has an element for each of Chain.Frames.
	FrameNames []string
	Index      int
}

// Group is an embodiment.
type Group struct {
	actions.Body
	Arm *Arm
	// Index is its place among its arm's groups.
	Index   motion.Group
	Checker motion.Checker
	// Actions are the types that it is offered, by their names in the manifest.
	Actions map[string]*actions.Type
}

// Name is this arm's version of a channel, frame or streaming action type.
// The first arm has the plain names.
func (a *Arm) Name(plain string) string {
	if a.Index == 0 {
		return plain
	}
	return plain + "." + a.Device.ID
}

// Name is this group's version of a channel or an action type that other kinds have too.
func (g *Group) Name(plain string) string {
	if kinds[g.Kind].ownNames {
		return plain + "." + g.ID
	}
	return g.Arm.Name(plain)
}

// Base names the root link of the arm's URDF.
func (a *Arm) Base() string { return a.Name("base") }

// New describes robot as a world in one time model.
func New(robot *config.Robot, mode wire.TimeModel, version string, sensors ...Sensor) (*Catalog, error) {
	c := &Catalog{}
	for i := range robot.Arms {
		if err := c.addArm(&robot.Arms[i], robot.Safety.CommandWatchdog); err != nil {
			return nil, err
		}
	}
	c.nameFrames()
	c.Manifest = wire.Manifest{
		ProtocolVersion: "0.1",
		World:           wire.Identity{Name: robot.Name, Version: version, Vendor: "awpedge"},
		TimeModels:      []wire.TimeModel{mode},
		Capabilities:    wire.Capabilities{Task: true},
		SafetyPolicy:    c.safetyPolicy(robot),
		Extensions:      wire.Vendor{wire.MethodWhy: true},
	}
	// A reset moves the arms without an action, which no real arm may do.
	if !slices.ContainsFunc(robot.Arms, func(arm config.Arm) bool { return !arm.Info.Simulated }) {
		c.Manifest.InitialStates = []string{InitialState}
	}
	if err := c.declareChannels(sensors); err != nil {
		return nil, err
	}
	c.declareActions(robot, mode)
	if mode == wire.Lockstep {
		c.pauseBetweenTicks()
	}
	return c, c.checkNames(robot)
}

func (c *Catalog) addArm(configured *config.Arm, watchdog time.Duration) error {
	chain, checkers, err := configured.Kinematics()
	if err != nil {
		return fmt.Errorf("arm %s: %w", configured.Device.ID, err)
	}
	arm := &Arm{Arm: configured, Chain: chain, Index: len(c.Arms)}
	c.Arms = append(c.Arms, arm)
	scene := arm.NewScene(chain)
	for i := range arm.Groups {
		body := actions.Body{Group: &arm.Groups[i], Base: arm.Base(), Watchdog: watchdog, Scene: scene, Rest: config.Part(&arm.Groups[i], arm.Device.Rest)}
		for _, joint := range config.Part(body.Group, arm.Device.Joints) {
			body.JointNames = append(body.JointNames, joint.Name)
		}
		if body.MovesTool {
			body.Planner = planner.New(chain, body.Limits, body.Rest)
		}
		c.Groups = append(c.Groups, &Group{body, arm, motion.Group(i), checkers[i], map[string]*actions.Type{}})
	}
	return nil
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
				return fmt.Errorf("two channels would be named %q: give the camera or sensor another id", channel.ID)
			}
			seen[channel.ID] = true
		}
	}
	for _, g := range c.Groups { // lockstep declares no command channels, but takes the same file
		for _, row := range actions.Table {
			if row.Channel != nil && g.offers(row) {
				seen[g.Name(row.Channel.Name)] = true
			}
		}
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

func encode(value object) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // a checked configuration holds nothing that JSON cannot
	}
	return data
}
