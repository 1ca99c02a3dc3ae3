// Package loop is an arm's servo: the phases of its tick, and the process that runs them in real time.
package loop

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// A Clock starts each tick.
type Clock = iter.Seq[rt.Tick]

// World is the other side of a tick: the gateway and its agents.
type World interface {
	// Await gives the core the orders and setpoints that have come, and returns the end of the lease.
	// If the tick is to act, it may first publish the state and wait for an answer.
	Await(tick rt.Tick, acts bool) (leaseNS int64)
	// Report takes the outcome. Commanded is set in each tick that acts, from the driver's first good reading on.
	Report(tick rt.Tick, commanded bool)
}

// Core joins a driver to the motion controller, in real time and in lockstep alike.
type Core struct {
	*motion.Controller
	Device      hal.Arm
	estopSocket int
	// clock is used only if the device starts the ticks.
	clock deviceClock

	reading hal.State
	readErr error

	// engagedNS is the rt.Now of the last demand for the e-stop, even if it was engaged already.
	engagedNS      int64
	outrunReleases int // still to be reported

	// fault is why the driver engaged the e-stop. It stays until the release.
	fault        error
	faultChanged bool
	faultStands  bool
}

// Open opens an arm's device, which the caller closes, and makes its controller.
func Open(arm *config.Arm, driver hal.ArmDriver, estopSocket int, estopped bool) (*Core, error) {
	chain, groups, err := arm.Kinematics()
	if err != nil {
		return nil, err
	}
	controller, err := motion.New(motion.Config{Groups: groups, Scene: arm.NewScene(chain), Period: arm.Period(), EStopped: estopped})
	if err != nil {
		return nil, err
	}
	device, err := driver.Open(arm.Device)
	if err != nil {
		return nil, fmt.Errorf("driver %s: %w", arm.Driver, err)
	}
	joints := len(arm.Device.Joints)
	return &Core{
		Controller: controller, Device: device, estopSocket: estopSocket, engagedNS: math.MinInt64,
		reading: hal.State{Position: make([]float64, joints), Velocity: make([]float64, joints), Effort: make([]float64, joints)},
	}, nil
}

// metronome returns what waits for each tick in real time.
func (c *Core) metronome(period, earlyWake time.Duration) func() rt.Tick {
	if device, ok := c.Device.(hal.Clocked); ok {
		c.clock = deviceClock{device: device, periodNS: int64(period)}
		return c.clock.wait
	}
	return rt.NewTimer(period, earlyWake).Wait
}

// Run ticks for as long as the clock does.
func (c *Core) Run(clock Clock, world World) {
	for tick := range clock {
		c.Tick(tick, world)
	}
}

// Tick senses, awaits, acts and reports. An idle one only takes and answers orders.
func (c *Core) Tick(tick rt.Tick, world World) {
	nowNS := tick.WokeNS
	c.readErr = c.Device.Read(nowNS, &c.reading)
	if c.clock.idle && c.readErr == nil {
		world.Await(tick, false)
		world.Report(tick, false)
		return
	}
	c.Sense(&c.reading, c.readErr, nowNS)
	command := c.Act(nowNS, world.Await(tick, true))
	var writeErr error
	if command != nil {
		if writeErr = c.Device.Write(nowNS, command); writeErr != nil {
			c.Fault(nowNS)
		}
	}
	c.noteFault(writeErr)
	world.Report(tick, command != nil)
}

// PollEStop heeds a datagram on the e-stop's socket, and reports whether there was one.
func (c *Core) PollEStop(nowNS int64) bool {
	demanded := estop.Poll(c.estopSocket)
	if demanded {
		c.Apply(&motion.Order{Kind: motion.EngageEStop}, nowNS)
	}
	return demanded
}

// Apply passes an order on, unless it is a release that the e-stop has outrun.
func (c *Core) Apply(order *motion.Order, nowNS int64) {
	switch {
	case order.Kind == motion.EngageEStop:
		c.engagedNS = max(c.engagedNS, cmp.Or(order.StartNS, rt.Now())) // a datagram tells no time
	case order.Kind == motion.ReleaseEStop && order.StartNS <= c.engagedNS:
		// The operator cannot have known of that demand.
		c.outrunReleases++
		return
	}
	c.Controller.Apply(order, nowNS)
}

var errBadReading = errors.New("the driver's readings are not finite")

// noteFault keeps the first error of each run of failures, which is the cause of the others.
func (c *Core) noteFault(writeErr error) {
	status := c.Status()
	stands := writeErr != nil || status&packed.Faulted != 0
	switch {
	case stands && !c.faultStands:
		c.fault, c.faultChanged = errBadReading, true
		if writeErr != nil {
			c.fault = writeErr
		} else if c.readErr != nil {
			c.fault = c.readErr
		}
	case !stands && c.fault != nil && status&packed.EStopped == 0:
		c.fault, c.faultChanged = nil, true
	}
	c.faultStands = stands
}

// ChangedFault gives the fault's text once after each change.
func (c *Core) ChangedFault() (text string, changed bool) {
	changed, c.faultChanged = c.faultChanged, false
	if changed && c.fault != nil {
		text = c.fault.Error()
	}
	return text, changed
}

// NextReport takes the oldest waiting report.
func (c *Core) NextReport(nowNS int64) (motion.Report, bool) {
	report, ok := c.Controller.NextReport()
	if !ok && c.outrunReleases > 0 {
		c.outrunReleases--
		return motion.Report{Event: motion.ReleaseRefused, Cause: motion.EStop, TimeNS: nowNS}, true
	}
	return report, ok
}
