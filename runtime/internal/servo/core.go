package servo

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// core joins a driver to the motion controller, for the process and the Stepper alike.
// A tick is read, pollEStop, apply for each order, any setpoints, step, and nextReport.
type core struct {
	arm         hal.Arm
	controller  *motion.Controller
	estopSocket int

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

func openCore(arm *config.Arm, driver hal.ArmDriver, estopSocket int, estopped bool) (*core, error) {
	chain, err := kinematics.ForArm(arm.Device)
	if err != nil {
		return nil, err
	}
	controller, err := motion.New(motion.Config{Limits: arm.Limits, Tool: chain, Period: periodOf(arm), EStopped: estopped})
	if err != nil {
		return nil, err
	}
	device, err := driver.Open(arm.Device)
	if err != nil {
		return nil, fmt.Errorf("driver %s: %w", arm.Driver, err)
	}
	joints := len(arm.Device.Joints)
	return &core{
		arm:         device,
		controller:  controller,
		estopSocket: estopSocket,
		reading:     hal.State{Position: make([]float64, joints), Velocity: make([]float64, joints)},
		engagedNS:   math.MinInt64,
	}, nil
}

func (c *core) read(nowNS int64) { c.readErr = c.arm.Read(nowNS, &c.reading) }

func (c *core) pollEStop(nowNS int64) {
	if estop.Poll(c.estopSocket) {
		c.apply(&motion.Order{Kind: motion.EngageEStop}, nowNS)
	}
}

func (c *core) apply(order *motion.Order, nowNS int64) {
	switch {
	case order.Kind == motion.EngageEStop:
		c.engagedNS = max(c.engagedNS, cmp.Or(order.StartNS, rt.Now())) // a datagram tells no time
	case order.Kind == motion.ReleaseEStop && order.StartNS <= c.engagedNS:
		// The operator cannot have known of that demand.
		c.outrunReleases++
		return
	}
	c.controller.Apply(order, nowNS)
}

// step reports whether the driver was written to, which it is from the first good reading on.
func (c *core) step(nowNS, leaseNS int64) bool {
	command := c.controller.Step(motion.Input{NowNS: nowNS, LeaseNS: leaseNS, Reading: &c.reading, ReadErr: c.readErr})
	var writeErr error
	if command != nil {
		if writeErr = c.arm.Write(nowNS, command); writeErr != nil {
			c.controller.Fault(nowNS)
		}
	}
	c.noteFault(writeErr)
	return command != nil
}

var errBadReading = errors.New("the driver's readings are not finite")

// noteFault keeps the first error of each run of failures, which is the cause of the others.
func (c *core) noteFault(writeErr error) {
	status := c.controller.State(motion.ArmGroup).Status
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

// changedFault gives the fault's text once after each change.
func (c *core) changedFault() (text string, changed bool) {
	changed, c.faultChanged = c.faultChanged, false
	if changed && c.fault != nil {
		text = c.fault.Error()
	}
	return text, changed
}

func (c *core) nextReport(nowNS int64) (motion.Report, bool) {
	report, ok := c.controller.NextReport()
	if !ok && c.outrunReleases > 0 {
		c.outrunReleases--
		return motion.Report{Event: motion.ReleaseRefused, Cause: motion.EStop, TimeNS: nowNS}, true
	}
	return report, ok
}

// stamped gives a release the time at which it was asked for.
func stamped(order *motion.Order) motion.Order {
	copied := *order
	if copied.Kind == motion.ReleaseEStop && copied.StartNS == 0 {
		copied.StartNS = rt.Now()
	}
	return copied
}
