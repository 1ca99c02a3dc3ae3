package motion

import (
	"fmt"
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// vector holds a value per joint of one group.
type vector = [packed.MaxJoints]float64

// group is the joints of one embodiment, with one owner and one law at a time.
type group struct {
	Checker
	period
	id    Group
	first int // index of its first joint in the device
	rates []rates
	laws  []law // by Control
	tool  jacobian
	state packed.State
	// standSeconds, in ticks.
	standTicks int

	// Valid within one Act: the rest points, where the law wants them, where they are to go, and the way there.
	rest, wanted, goal, acceleration vector
	// Unless it is seeking, the group brakes. Leading goals are the rest points of a motion, which run ahead of it.
	seeking, leading bool
	// asked is the impedance law's.
	asked impedance
	// guardedBy is the envelope for which a guard has held the group back.
	guardedBy Envelope
	// tripped is set by a guard that can only end the epoch.
	tripped bool
	memory
}

// memory is what a group carries from tick to tick, beside its law's own. Its fields are exported for Snapshot.
type memory struct {
	// Each has an element per joint.
	Axes     []axis
	Contacts []contact

	Epoch   uint64
	Kind    Kind // of the running epoch, or 0 once it has ended
	Control Control
	// Succeeds is the Kind of the epoch that this one took over from, under the same law, or 0.
	Succeeds Kind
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
	Monitor monitor
	Seat    seat
	Lag     lag
	// Yield says whose impedance the device gets, and Sent is the last that it got.
	Yield yield
	Sent  impedance
}

func newGroup(id Group, first int, checker Checker, p period) (*group, error) {
	if err := checker.valid(); err != nil {
		return nil, fmt.Errorf("group %d: %w", id+1, err)
	}
	g := &group{Checker: checker, period: p, id: id, first: first, tool: jacobian{Tool: checker.Tool}, standTicks: p.ticks(standSeconds)}
	for _, l := range g.Joints {
		g.rates = append(g.rates, newRates(l.MaxVelocity*p.dt, l.MaxAcceleration*p.dt*p.dt, l.MaxJerk*p.dt*p.dt*p.dt))
	}
	g.forget()
	return g, nil
}

// forget leaves the group nothing but its epoch's number. It allocates.
func (g *group) forget() {
	n := len(g.Joints)
	g.memory = memory{Axes: make([]axis, n), Contacts: make([]contact, n), Epoch: g.Epoch, ToolSpeed: g.MaxToolSpeed}
	g.state, g.laws = packed.State{Joints: n, ToolOrientation: [4]float64{3: 1}}, nil
	for _, newLaw := range laws {
		g.laws = append(g.laws, newLaw(g))
	}
	g.stop()
	g.Seat.Due = false
}

// stop is the group's way to stop. Without an active epoch it brakes anyway.
func (g *group) stop() {
	if g.Seat.Due, g.Yield = true, rigid; g.Damps {
		g.Yield = damped
	}
}

func (g *group) law() law { return g.laws[g.Control] }

// place makes pose the command, at rest. Fingers that still stand on what they hold keep their squeeze.
func (g *group) place(pose []float64) {
	g.Seat.Gliding = false
	for i := range g.Axes {
		if g.stillGrasps(i, pose[i]) {
			g.Axes[i] = axis{P: g.squeezed(i, g.Axes[i].P)}
		} else {
			g.Axes[i], g.Contacts[i] = axis{P: pose[i]}, contact{Told: pose[i], Stood: pose[i], Weighing: g.standTicks, Unloaded: true}
		}
		g.state.Position[i], g.state.Requested[i] = pose[i], pose[i]
	}
}

func (g *group) measure(position, velocity, effort []float64) {
	for i := range g.Joints {
		reading := position[i]
		if g.Joints[i].Wraps { // no joint makes half a turn between two readings
			reading += 2 * math.Pi * math.Round((g.state.Position[i]-reading)/(2*math.Pi))
		}
		g.state.Position[i], g.state.Velocity[i] = reading, velocity[i]
	}
	copy(g.state.Effort[:len(g.Joints)], effort)
	if g.Tool != nil {
		was, q := g.state.ToolOrientation, &g.state.ToolOrientation
		g.state.ToolPosition, *q = g.Tool.ToolPose(g.state.Position[:len(g.Joints)])
		if was[0]*q[0]+was[1]*q[1]+was[2]*q[2]+was[3]*q[3] < 0 && !g.FirstRules { // the same rotation, without a jump
			*q = [4]float64{-q[0], -q[1], -q[2], -q[3]}
		}
	}
	if !g.Placed() || g.Yield != rigid {
		g.trail()
	}
	g.Excuse(&g.state)
}

// trail keeps the limiter on joints that are not told where to be, so that it can take over at any moment.
func (g *group) trail() {
	for i := range g.Axes {
		x, position := &g.Axes[i], g.state.Position[i]
		if x.P = position; g.Yield == damped {
			x.V, x.A = 0, 0
		} else if g.Yield == impeded {
			x.V, x.A = clamp(g.state.Velocity[i]*g.dt, -g.rates[i].v, g.rates[i].v), 0
		}
		g.Contacts[i] = contact{Told: position, Stood: position, Weighing: g.standTicks, Unloaded: true}
	}
	g.Seat = seat{}
}

// aim sets this tick's goal, unless the group is to brake.
func (g *group) aim(nowNS int64) {
	for i, x := range g.Axes {
		g.rest[i] = g.rates[i].restPoint(x)
	}
	g.leading, g.guardedBy, g.tripped = false, NoEnvelope, false
	switch g.seeking = g.Seat.Gliding || g.active() && !g.Seat.Due; {
	case g.Seat.Gliding:
		g.goal = g.Seat.Goal
	case g.seeking:
		g.goal = g.rest
		g.law().step(nowNS)
		g.Begun, g.Stream.Owed = true, false
		g.state.Status |= statusIf(g.Kind == Stream && g.Stream.Clamped, packed.Clamped)
		g.limitSqueeze()
		g.wanted, g.seeking = g.goal, g.Control != Impede
	}
}

// seek picks each joint's acceleration.
func (g *group) seek() {
	for i, x := range g.Axes {
		if g.seeking {
			low, high := g.reach(i)
			g.acceleration[i] = g.rates[i].seek(x, g.rest[i], clamp(g.goal[i], low, high))
		} else {
			g.acceleration[i] = g.rates[i].towards(x, 0)
		}
	}
}

// reach is where a joint may go. One that is beyond its range may stay or come back.
func (g *group) reach(joint int) (low, high float64) {
	return min(g.Joints[joint].Min, g.rest[joint]), max(g.Joints[joint].Max, g.rest[joint])
}

// cut keeps only a share of what the accelerations do beyond braking.
func (g *group) cut(share float64) {
	for i, x := range g.Axes {
		braking := g.rates[i].towards(x, 0)
		g.acceleration[i] = braking + share*(g.acceleration[i]-braking)
	}
}

func (g *group) advance(nowNS int64) {
	if g.Yield != rigid {
		return
	}
	for i, x := range g.Axes {
		next := g.rates[i].advance(x, g.acceleration[i])
		// Only rounding can pass the range here.
		next.P = clamp(next.P, min(g.Joints[i].Min, x.P), max(g.Joints[i].Max, x.P))
		g.Axes[i] = next
	}
	if g.Seat.busy() {
		g.Seat.follow(g)
	} else if g.active() {
		g.Lag.measure(g, nowNS)
	}
}

// active reports whether the running epoch may move the group.
func (m *memory) active() bool { return m.Kind != 0 && m.Kind != Stop }

func (g *group) still() bool {
	for _, x := range g.Axes {
		if !x.still() {
			return false
		}
	}
	return true
}
