// Package controller serves joints of package plant over a link, for tests to block, free and inspect.
// The joints' time is that of the commands: it stands still while none comes, and a controller
// that has waited for a CPU goes through the motion that it missed at that motion's own speed.
package controller

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/plant"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// RateHz is the servo's rate in Options, low enough for many robots to share a core.
const RateHz = 250

// Joint is a plant's joint, and what has happened to it.
type Joint struct {
	Name string
	plant.Joint
	// Command is the last position that awp-edge gave.
	Command float64
	// Lowest and Highest bound the position, and HardestPush the push, since the last Mark.
	Lowest, Highest, HardestPush float64
}

// Mark forgets the extremes so far.
func (j *Joint) Mark() { j.Lowest, j.Highest, j.HardestPush = j.Position, j.Position, j.Push() }

func (j *Joint) step(command, seconds float64) {
	j.Command = command
	j.Step(command, seconds)
	j.Lowest, j.Highest, j.HardestPush = min(j.Lowest, j.Position), max(j.Highest, j.Position), max(j.HardestPush, j.Push())
}

// Controller runs until the test ends. Its methods are safe for concurrent use.
type Controller struct {
	t    testing.TB
	name string

	mu        sync.Mutex
	link      *link
	joints    []Joint
	commandNS int64 // zero before the first command
}

// Start serves the joints, which are in the order of `awp-edge check`.
func Start(t testing.TB, joints ...Joint) *Controller {
	c := &Controller{t: t, name: NewLinkName(t), joints: slices.Clone(joints)}
	for i := range c.joints {
		c.joints[i].Command = c.joints[i].Position
		c.joints[i].Mark()
	}
	c.link = rig.Must(openLink(c.name, joints))(t)
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { c.serve(quit) })
	t.Cleanup(func() { close(quit); running.Wait(); _ = c.link.segment.Close() })
	return c
}

// Options is the table that joins an arm with driver "link" to this controller.
func (c *Controller) Options() string {
	return fmt.Sprintf("[arm.options]\nname = %q\nrate_hz = %d\ntimeout_ms = 60000\n", c.name, RateHz)
}

// Change alters a joint between two steps.
func (c *Controller) Change(name string, change func(*Joint)) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.joints, func(j Joint) bool { return j.Name == name })
	if i < 0 {
		c.t.Fatalf("the controller has no joint %q", name)
	}
	change(&c.joints[i])
}

// Joint is a copy of a joint as it is now.
func (c *Controller) Joint(name string) (joint *Joint) {
	c.t.Helper()
	c.Change(name, func(j *Joint) { joint = new(*j) })
	return joint
}

// Break begins a new run, as after a stall. The joints keep their last command until the release.
func (c *Controller) Break() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link.state.run++
	c.commandNS = 0
}

func (c *Controller) serve(quit <-chan struct{}) {
	poll := time.NewTicker(time.Second / RateHz / 2)
	defer poll.Stop()
	for {
		c.mu.Lock()
		if next, ok := c.link.receive(); ok {
			c.follow(&next)
		}
		c.link.report(c.joints)
		c.mu.Unlock()
		select {
		case <-quit:
			return
		case <-poll.C:
		}
	}
}

// follow spreads the periods since the last command along the way to this one.
func (c *Controller) follow(next *command) {
	periods := 1.0
	if c.commandNS != 0 {
		periods = max(1, math.Round(float64(next.timeNS-c.commandNS)/1e9*RateHz))
	}
	c.commandNS = next.timeNS
	for left := periods; left > 0; left-- {
		for i := range c.joints {
			j := &c.joints[i]
			j.step(j.Command+(next.position[i]-j.Command)/left, 1.0/RateHz)
		}
	}
}
