package motion

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
)

const (
	progressEveryNS = 100e6
	// The servo rides out missing readings for this long, and for at least minMissedTicks.
	missedSeconds      = 0.05
	minMissedTicks     = 5
	firstSampleSeconds = 2.0
	maxReports         = 256
)

// vector holds a value per joint of one group.
type vector = [packed.MaxJoints]float64

// Controller decides what one device is told. It is used from one goroutine. Each tick calls
// Apply for every new order, Offer for every new setpoint, Step, and then NextReport until it is false.
type Controller struct {
	checker Checker
	dt      float64 // the period in seconds
	groups  [Groups]group
	guard   toolGuard
	command hal.Command

	posed        bool // a pose is known
	missed       int  // readings in a row
	eStopped     bool
	faulted      bool
	writeFailed  bool // since the last Step
	shuttingDown bool

	reports       [maxReports]Report
	taken, queued uint64 // taken <= queued <= taken+maxReports
	dropped       uint64
}

// group is the joints of one embodiment.
type group struct {
	id     Group
	first  int // index of its first joint in the device
	limits []JointLimits
	rates  []rates
	state  packed.State
	// standSeconds and settleSeconds, in ticks.
	standTicks, settleTicks int
	// Valid within one Step: the rest points, and where they are to go.
	rest, goal vector
	memory
}

// memory is what a group carries from tick to tick. Its fields are exported for Snapshot.
type memory struct {
	Axes  []axis
	Epoch uint64
	Kind  Kind // of the running epoch, or 0 once it has ended
	// Begun is set by the epoch's first tick that has a pose to start from.
	Begun bool
	// Tally is what the epoch's reports carry.
	Tally      Report
	ProgressNS int64
	// OwesRest is set while RestEpoch has had Ended but no AtRest.
	OwesRest  bool
	RestEpoch uint64
	ToolSpeed float64 // the epoch's limit, or 0

	Stream  stream
	Move    move
	Track   track
	Arrival arrival
	Monitor monitor
	// Contacts has an element for each axis.
	Contacts []contact
	Seat     seat
}

// New returns a controller that waits for its first reading.
func New(config Config) (*Controller, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	limits := config.Limits
	limits.Joints = slices.Clone(limits.Joints)
	c := &Controller{checker: Checker{Limits: limits, Tool: config.Tool}, dt: config.Period.Seconds()}
	c.command.Position = make([]float64, len(limits.Joints))
	c.command.Velocity = make([]float64, len(limits.Joints))
	c.guard = toolGuard{tool: config.Tool, box: limits.ToolBox, dt: c.dt}
	for id := range Group(Groups) {
		g := &c.groups[id]
		g.id = id
		g.first, g.limits = limits.group(id)
		for _, l := range g.limits {
			g.rates = append(g.rates, newRates(l.MaxVelocity*c.dt, l.MaxAcceleration*c.dt*c.dt, l.MaxJerk*c.dt*c.dt*c.dt))
		}
		g.standTicks, g.settleTicks = c.ticks(standSeconds), c.ticks(settleSeconds)
		c.forget(g)
		g.state.Joints = len(g.limits)
		g.state.ToolOrientation[3] = 1
	}
	if config.EStopped {
		c.engage(EStop, 0)
	}
	return c, nil
}

// forget leaves the group nothing but its epoch's number. It allocates.
func (c *Controller) forget(g *group) {
	n := len(g.limits)
	g.memory = memory{
		Axes: make([]axis, n), Contacts: make([]contact, n), Track: newTrack(n), Epoch: g.Epoch, ToolSpeed: c.checker.Limits.MaxToolSpeed,
	}
}

func (config Config) check() error {
	limits := config.Limits
	switch joints := len(limits.Joints); {
	case config.Period <= 0:
		return errors.New("the servo's period must be positive")
	case joints > packed.MaxJoints || limits.ArmJoints < 1 || limits.ArmJoints > joints:
		return fmt.Errorf("an arm has 1 to %d joints, gripper included", packed.MaxJoints)
	case config.Tool == nil && (limits.ToolBox != nil || limits.MaxToolSpeed > 0):
		return errors.New("limits on the tool need its kinematics")
	}
	for i, l := range limits.Joints {
		if !(l.Min <= l.Max) || !finite(l.MaxVelocity, l.MaxAcceleration, l.MaxJerk) ||
			min(l.MaxVelocity, l.MaxAcceleration, l.MaxJerk) <= 0 {
			return fmt.Errorf("joint %d needs a range, and positive limits of velocity, acceleration and jerk", i+1)
		}
	}
	return nil
}

// Step advances one period, however late it is called: a missed tick delays motion and never
// makes it jump. The command is nil until the first good reading, and valid until the next Step.
func (c *Controller) Step(in Input) *hal.Command {
	fresh := c.read(in)
	for i := range c.groups {
		g := &c.groups[i]
		switch {
		case in.NowNS >= in.LeaseNS:
			c.halt(g, LeaseExpired, in.NowNS)
		case g.Kind == Stream && in.NowNS-g.Stream.HeardNS >= g.Stream.WatchdogNS:
			c.halt(g, Watchdog, in.NowNS)
		}
		g.state.Status = 0
		if c.posed {
			if fresh {
				g.feel()
				c.checker.Excuse(g.id, &g.state)
				c.watch(g, in.NowNS)
			}
			c.drive(g, in.NowNS)
		}
		c.conclude(g, in.NowNS)
		c.publish(g)
	}
	if !c.posed {
		return nil
	}
	c.command.EStopped = c.eStopped
	return &c.command
}

// read takes the driver's reading, and reports whether it was good.
func (c *Controller) read(in Input) bool {
	writeFailed := c.writeFailed
	c.writeFailed = false
	r, joints := in.Reading, len(c.command.Position)
	if in.ReadErr != nil || r == nil || len(r.Position) != joints || len(r.Velocity) != joints ||
		!finite(r.Position...) || !finite(r.Velocity...) {
		patience := missedSeconds
		if !c.posed {
			patience = firstSampleSeconds
		}
		c.missed++
		if c.missed > max(minMissedTicks, c.ticks(patience)) || in.ReadErr != nil && !errors.Is(in.ReadErr, hal.ErrNoSample) {
			c.fault(in.NowNS)
		}
		return false
	}
	c.missed, c.faulted = 0, writeFailed
	if !c.posed || r.Passive {
		c.place(r.Position)
	}
	c.measure(r.Position, r.Velocity)
	return true
}

// place makes pose the command, at rest.
func (c *Controller) place(pose []float64) {
	c.posed = true
	for i := range c.groups {
		g := &c.groups[i]
		for j := range g.Axes {
			g.Axes[j] = axis{P: pose[g.first+j]}
			g.Contacts[j] = contact{Told: pose[g.first+j], Stood: pose[g.first+j], Weighing: g.standTicks, Unloaded: true}
			g.state.Position[j], g.state.Requested[j] = pose[g.first+j], pose[g.first+j]
		}
	}
}

func (c *Controller) measure(position, velocity []float64) {
	for i := range c.groups {
		g := &c.groups[i]
		for j := range g.limits {
			reading := position[g.first+j]
			if g.limits[j].Wraps { // no joint makes half a turn between two readings
				reading += 2 * math.Pi * math.Round((g.state.Position[j]-reading)/(2*math.Pi))
			}
			g.state.Position[j], g.state.Velocity[j] = reading, velocity[g.first+j]
		}
	}
	arm, gripper := &c.groups[ArmGroup].state, &c.groups[GripperGroup].state
	if tool := c.checker.Tool; tool != nil {
		arm.ToolPosition, arm.ToolOrientation = tool.ToolPose(arm.Position[:arm.Joints])
		gripper.ToolPosition, gripper.ToolOrientation = arm.ToolPosition, arm.ToolOrientation
	}
}

// drive moves the group by one tick. Every command is made here.
func (c *Controller) drive(g *group, nowNS int64) {
	for i, x := range g.Axes {
		g.rest[i] = g.rates[i].restPoint(x)
	}
	var accelerations vector
	if c.aim(g, nowNS) {
		guarded := g.id == ArmGroup && c.guard.tool != nil && (c.guard.box != nil || g.ToolSpeed > 0)
		if guarded {
			c.guard.steer(g)
		}
		for i, x := range g.Axes {
			// A joint beyond its range may stay or come back.
			goal := clamp(g.goal[i], min(g.limits[i].Min, g.rest[i]), max(g.limits[i].Max, g.rest[i]))
			accelerations[i] = g.rates[i].seek(x, g.rest[i], goal)
		}
		if guarded {
			c.guard.veto(g, &accelerations)
		}
	} else {
		for i, x := range g.Axes {
			accelerations[i] = g.rates[i].towards(x, 0)
		}
	}
	for i, x := range g.Axes {
		next := g.rates[i].advance(x, accelerations[i])
		// Only rounding can pass the range here.
		next.P = clamp(next.P, min(g.limits[i].Min, x.P), max(g.limits[i].Max, x.P))
		g.Axes[i] = next
	}
	if g.Seat.busy() {
		g.Seat.follow(g)
	}
}

// aim sets this tick's goal, or reports false if the group is to brake.
func (c *Controller) aim(g *group, nowNS int64) bool {
	if c.planSeat(g); g.Seat.Gliding {
		g.goal = g.Seat.Goal
		return true
	}
	if g.Seat.Due || !g.active() {
		return false
	}
	g.goal = g.rest
	switch g.Kind {
	case Stream:
		g.Stream.aim(g)
	case Move:
		g.Move.aim(g, &c.guard)
	case Follow:
		g.Track.aim(g, nowNS, c.dt)
	}
	g.Begun = true
	g.limitSqueeze()
	return true
}

// planSeat waits while nobody knows where the joints are.
func (c *Controller) planSeat(g *group) {
	if c.posed && !c.faulted {
		g.Seat.plan(g)
	}
}

func (c *Controller) atRest(g *group) bool {
	return g.still() && (!g.Seat.busy() || !c.posed || c.faulted)
}

func (c *Controller) publish(g *group) {
	for i, x := range g.Axes {
		g.state.Applied[i] = x.P
		if !g.active() {
			g.state.Requested[i] = x.P
		}
		c.command.Position[g.first+i], c.command.Velocity[g.first+i] = x.P, x.V/c.dt
	}
	g.state.Status |= statusIf(c.eStopped, packed.EStopped) | statusIf(c.faulted, packed.Faulted) |
		statusIf(g.active(), packed.Active) | statusIf(!g.still(), packed.Moving)
}

func statusIf(set bool, bit packed.Status) packed.Status {
	if set {
		return bit
	}
	return 0
}

func (c *Controller) ticks(seconds float64) int { return int(math.Ceil(seconds / c.dt)) }

// active reports whether the running epoch may move the group.
func (g *group) active() bool { return g.Kind != 0 && g.Kind != Stop }

func (g *group) still() bool {
	for _, x := range g.Axes {
		if !x.still() {
			return false
		}
	}
	return true
}

// State is the group's state as of the last Step.
func (c *Controller) State(group Group) *packed.State { return &c.groups[group].state }

// AtRest reports whether every commanded joint is still, and none is left to be seated.
func (c *Controller) AtRest() bool {
	return c.atRest(&c.groups[ArmGroup]) && c.atRest(&c.groups[GripperGroup])
}
