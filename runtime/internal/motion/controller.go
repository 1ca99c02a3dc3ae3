package motion

import (
	"errors"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

const (
	progressEveryNS = 100e6
	// The servo rides out missing readings for this long, and for at least minMissedTicks.
	missedSeconds      = 0.05
	minMissedTicks     = 5
	firstSampleSeconds = 2.0
	maxVetoRounds      = 2
	maxReports         = 256
)

// Controller decides what one device is told. It is used from one goroutine. Each tick calls Sense,
// Apply for every new order, Offer for every new setpoint, Act, and then NextReport until it is false.
type Controller struct {
	period
	groups  []*group
	guards  []guard
	scene   *collision.Scene
	command hal.Command

	posed        bool // a pose is known
	missed       int  // readings in a row
	eStopped     bool
	faulted      bool
	writeFailed  bool // since the last Sense
	shuttingDown bool

	reports       [maxReports]Report
	taken, queued uint64 // taken <= queued <= taken+maxReports
}

// period is the length of a tick.
type period struct{ dt float64 }

func (p period) ticks(seconds float64) int { return int(math.Ceil(seconds / p.dt)) }

// New returns a controller that waits for its first reading.
func New(config Config) (*Controller, error) {
	if config.Period <= 0 {
		return nil, errors.New("the servo's period must be positive")
	}
	c, joints := &Controller{period: period{config.Period.Seconds()}, scene: config.Scene}, 0
	for id, checker := range config.Groups {
		g, err := newGroup(Group(id), joints, checker, c.period)
		if err != nil {
			return nil, err
		}
		c.groups, joints = append(c.groups, g), joints+len(g.Joints)
	}
	c.command.Position, c.command.Velocity = make([]float64, joints), make([]float64, joints)
	if slices.ContainsFunc(c.groups, func(g *group) bool { return g.Takes&^hal.Positions != 0 }) {
		command := &c.command
		command.Kinds = make([]hal.Kinds, joints)
		command.Stiffness, command.Damping, command.Effort = make([]float64, joints), make([]float64, joints), make([]float64, joints)
	}
	for _, newGuards := range guards {
		c.guards = append(c.guards, newGuards(c)...)
	}
	if config.EStopped {
		c.engage(EStop, 0)
	}
	return c, nil
}

// Sense takes the outcome of hal.Arm.Read.
func (c *Controller) Sense(r *hal.State, err error, nowNS int64) {
	writeFailed, joints := c.writeFailed, len(c.command.Position)
	c.writeFailed = false
	if err != nil || len(r.Position) != joints || len(r.Velocity) != joints || !finite(r.Position...) || !finite(r.Velocity...) || !finite(r.Effort...) {
		patience := missedSeconds
		if !c.posed {
			patience = firstSampleSeconds
		}
		if c.missed++; c.missed > max(minMissedTicks, c.ticks(patience)) || err != nil && !errors.Is(err, hal.ErrNoSample) {
			c.fault(nowNS)
		}
		return
	}
	for _, g := range c.groups {
		if !c.posed || r.Passive {
			g.place(r.Position[g.first:])
			clear(g.Sent[:]) // the device obeys none of them
		}
		g.measure(r.Position[g.first:], r.Velocity[g.first:], r.Effort[min(g.first, len(r.Effort)):])
		if g.Placed() && g.Yield == rigid {
			g.feel()
		}
	}
	c.posed, c.missed, c.faulted = true, 0, writeFailed
}

// Act advances one period, however late it is called: a missed tick delays motion and never makes it jump.
// No action goes on from leaseNS. The command is nil until the first good reading, and valid until the next Act.
func (c *Controller) Act(nowNS, leaseNS int64) *hal.Command {
	for _, g := range c.groups {
		switch {
		case nowNS >= leaseNS:
			c.halt(g, LeaseExpired, nowNS)
		case g.Kind == Stream && nowNS-g.Stream.HeardNS >= g.Stream.WatchdogNS:
			c.halt(g, Watchdog, nowNS)
		case c.posed && c.missed == 0 && g.breached(nowNS):
			c.halt(g, MeasuredBreach, nowNS)
		}
		g.state.Status, g.state.LagS, g.state.Near = 0, 0, packed.Near{}
		clear(g.state.Limits[:])
	}
	if c.posed {
		c.drive(nowNS)
	}
	for _, g := range c.groups {
		c.conclude(g, nowNS)
		c.publish(g)
	}
	if !c.posed {
		return nil
	}
	c.command.EStopped, c.command.InCommand = c.eStopped, c.Status()&packed.Active != 0
	return &c.command
}

// drive moves every group by one tick. Every command is made here.
func (c *Controller) drive(nowNS int64) {
	for _, g := range c.groups {
		c.planSeat(g)
		g.aim(nowNS)
	}
	for _, guard := range c.guards {
		guard.steer()
	}
	for _, g := range c.groups {
		g.seek()
	}
	c.veto()
	for _, g := range c.groups {
		g.advance(nowNS)
	}
}

// veto lets each guard cut the accelerations. If a later one cuts what an earlier one has passed, all look again, since
// that is another motion. In the end they brake.
func (c *Controller) veto() {
	for round := 0; round < maxVetoRounds; round++ {
		again := false
		for i, guard := range c.guards {
			again = guard.veto() && i > 0 || again
		}
		if !again {
			return
		}
	}
	for _, g := range c.groups {
		g.cut(0)
	}
}

// planSeat waits while nobody knows where the joints are.
func (c *Controller) planSeat(g *group) {
	if c.posed && !c.faulted {
		g.Seat.plan(g)
	}
}

func (c *Controller) publish(g *group) {
	for i, x := range g.Axes {
		g.state.Applied[i] = x.P
		if !g.active() {
			g.state.Requested[i] = x.P
		}
		c.command.Position[g.first+i], c.command.Velocity[g.first+i] = x.P, x.V/c.dt
	}
	if c.command.Kinds != nil {
		g.output(&c.command)
	}
	g.state.Status |= statusIf(g.Yield == damped, packed.Damped) | statusIf(c.eStopped, packed.EStopped) | statusIf(c.faulted, packed.Faulted) |
		statusIf(g.active(), packed.Active) | statusIf(!g.still(), packed.Moving)
}

func statusIf(set bool, bit packed.Status) packed.Status {
	if set {
		return bit
	}
	return 0
}

// State is the group's state: its measured part as of the last Sense, and the rest as of the last Act.
func (c *Controller) State(group Group) *packed.State { return &c.groups[group].state }

// Status has each bit that any group has.
func (c *Controller) Status() (bits packed.Status) {
	for _, g := range c.groups {
		bits |= g.state.Status
	}
	return bits
}

// AtRest reports whether every commanded joint is still, and none is left to be seated.
func (c *Controller) AtRest() bool {
	for _, g := range c.groups {
		if !c.atRest(g) {
			return false
		}
	}
	return true
}

func (c *Controller) atRest(g *group) bool {
	return g.Yield == damped || g.still() && (!g.Seat.busy() || !c.posed || c.faulted)
}
