package motion

import "github.com/awp-edge/awp-edge/internal/packed"

// Apply takes an order and copies its points. Nothing moves before the next Act has seen the lease.
func (c *Controller) Apply(order *Order, nowNS int64) {
	switch {
	case order.Kind == EngageEStop:
		c.engage(EStop, nowNS)
	case order.Kind == ReleaseEStop:
		c.release(nowNS)
	case int(order.Group) < len(c.groups) && order.Epoch > c.groups[order.Group].Epoch:
		c.open(c.groups[order.Group], order, nowNS)
	}
}

// open ends the running epoch and starts the order's. After a refused order the group brakes.
func (c *Controller) open(g *group, order *Order, nowNS int64) {
	// An order that takes over from another goes on where that was, and the monitor keeps its count.
	mustSeat := g.Seat.Due
	if g.Succeeds = g.Kind; !g.Begun || g.Control != order.Control {
		g.Succeeds = 0
	}
	if !g.active() {
		g.Monitor, g.Lag, mustSeat = monitor{}, lag{}, g.still() || g.Seat.Due && g.strained()
		g.Checker = Checker{Limits: g.Limits, Tool: g.Tool}
		g.Excuse(&g.state)
	}
	c.end(g, Superseded, nowNS)
	g.Epoch, g.Kind, g.Begun, g.ProgressNS = order.Epoch, Stop, false, nowNS
	g.Tally = Report{Group: g.id, Epoch: order.Epoch}
	if order.Kind == Stop {
		g.stop()
	} else {
		if cause := c.admit(g, order, nowNS); cause != 0 {
			c.end(g, cause, nowNS)
			return
		}
		if g.Kind, g.Seat.Due = order.Kind, mustSeat; order.Control != Impede {
			g.Yield = rigid
		}
		if order.MaxToolSpeed > 0 && g.Tool != nil && (g.ToolSpeed == 0 || order.MaxToolSpeed < g.ToolSpeed) {
			g.ToolSpeed = order.MaxToolSpeed
		}
	}
	c.tell(g, Started, 0, nowNS)
}

// admit loads an order that moves, or returns why it is refused.
func (c *Controller) admit(g *group, order *Order, nowNS int64) Cause {
	switch {
	case c.shuttingDown:
		return ShuttingDown
	case c.faulted:
		return DriverFault
	case c.eStopped:
		return EStop
	case int(order.Control) >= len(g.laws) || g.laws[order.Control] == nil || !finite(order.MaxToolSpeed) || order.MaxToolSpeed < 0:
		return Invalid
	case order.Kind == Stream && order.WatchdogNS > 0:
		g.openStream(order, nowNS)
	case order.Kind != Move && order.Kind != Follow:
		return Invalid
	}
	g.Control = order.Control
	if cause := g.law().accept(*order, nowNS); cause != 0 || order.Kind != Stream || len(order.Positions) == 0 {
		return cause
	}
	switch g.offer(&Setpoint{SessionNS: nowNS - order.ClockOriginNS, Values: order.Positions}, nowNS) {
	case Malformed:
		return Invalid
	case Outside:
		return OutOfEnvelope
	}
	return 0
}

// end closes the running epoch, if there is one. With no epoch, a group brakes, seats and holds.
func (c *Controller) end(g *group, cause Cause, nowNS int64) {
	if g.Kind == 0 {
		return
	}
	if cause == Completed {
		g.Tally.Fraction = 1
	} else if cause != Superseded {
		g.stop()
	}
	c.tell(g, Ended, cause, nowNS)
	g.Kind, g.OwesRest, g.RestEpoch = 0, true, g.Epoch
	g.Seat.Due, g.ToolSpeed = true, g.MaxToolSpeed
}

// halt forgets all pending motion. A running Stop goes on to complete.
func (c *Controller) halt(g *group, cause Cause, nowNS int64) {
	if g.active() {
		c.end(g, cause, nowNS)
	}
}

// conclude reports what this tick has finished.
func (c *Controller) conclude(g *group, nowNS int64) {
	if g.tripped {
		c.halt(g, MeasuredBreach, nowNS)
	} else if g.Begun && g.active() {
		if cause := g.law().outcome(); cause != 0 {
			c.end(g, cause, nowNS)
		}
	}
	if g.active() && nowNS-g.ProgressNS >= progressEveryNS {
		g.ProgressNS = nowNS
		c.tell(g, Progress, 0, nowNS)
	}
	if g.active() {
		return
	}
	if c.planSeat(g); !c.atRest(g) {
		return
	}
	c.tellRest(g, nowNS)
	c.end(g, Completed, nowNS) // a Stop
	c.tellRest(g, nowNS)
}

// Fault engages the e-stop for a failed hal.Arm.Write. The fault stands until a whole tick succeeds.
func (c *Controller) Fault(nowNS int64) {
	c.writeFailed = true
	c.fault(nowNS)
}

func (c *Controller) fault(nowNS int64) {
	c.faulted = true
	c.engage(DriverFault, nowNS)
}

func (c *Controller) engage(cause Cause, nowNS int64) {
	if !c.eStopped {
		c.eStopped = true
		c.push(Report{Event: EStopEngaged, Cause: cause, TimeNS: nowNS})
		c.stopAll()
	}
	c.haltAll(cause, nowNS)
}

func (c *Controller) release(nowNS int64) {
	if c.faulted {
		c.push(Report{Event: ReleaseRefused, Cause: DriverFault, TimeNS: nowNS})
		return
	}
	c.eStopped = false
	c.push(Report{Event: EStopReleased, TimeNS: nowNS})
}

// Shutdown stops every group and refuses all later motion. Tick on until AtRest.
func (c *Controller) Shutdown(nowNS int64) {
	c.shuttingDown = true
	c.haltAll(ShuttingDown, nowNS)
	c.stopAll()
}

// stopAll also stops the groups that are idle.
func (c *Controller) stopAll() {
	for _, g := range c.groups {
		g.stop()
	}
}

func (c *Controller) haltAll(cause Cause, nowNS int64) {
	for _, g := range c.groups {
		c.halt(g, cause, nowNS)
	}
}

// note records the limit last met, for the epoch's reports.
func (g *group) note(v Violation) {
	g.Tally.Envelope, g.Tally.Joint, g.Tally.Value, g.Tally.Bound = v.Envelope, v.Joint, v.Value, v.Bound
}

// restrain records that an envelope altered this tick's motion. It counts once for
// a Stream's setpoint, and once for a Move or Follow that had no point clamped.
func (g *group) restrain(v Violation) {
	g.state.Status, g.guardedBy = g.state.Status|packed.Clamped, v.Envelope
	if !g.active() {
		return
	}
	g.note(v)
	if g.Tally.Clamped == 0 || g.Kind == Stream && !g.Stream.Counted {
		g.Tally.Clamped++
		g.Stream.Counted = true
	}
}

func (c *Controller) tell(g *group, event Event, cause Cause, nowNS int64) {
	report := g.Tally
	report.Event, report.Cause, report.TimeNS = event, cause, nowNS
	c.push(report)
}

func (c *Controller) tellRest(g *group, nowNS int64) {
	if g.OwesRest {
		g.OwesRest = false
		c.push(Report{Event: AtRest, Group: g.id, Epoch: g.RestEpoch, TimeNS: nowNS})
	}
}

func (c *Controller) push(report Report) {
	if c.queued-c.taken == maxReports {
		return // cannot be: callers take the reports after each order and tick
	}
	c.reports[c.queued%maxReports] = report
	c.queued++
}

// NextReport takes the oldest waiting report.
func (c *Controller) NextReport() (Report, bool) {
	if c.taken == c.queued {
		return Report{}, false
	}
	c.taken++
	return c.reports[(c.taken-1)%maxReports], true
}
