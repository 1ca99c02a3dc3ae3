package motion

import (
	"cmp"
	"math"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

const (
	poseValues = 7
	// UnitTolerance admits a unit quaternion written to two decimals.
	UnitTolerance = 0.02
	// The tool turns at most this fast, in rad/s, and without a limit of its own moves at most this fast, in m/s.
	maxTurnRate, freeToolSpeed = 4.0, 2.0
	// The solution uses this share of the velocity limits, and stays within this long of the arm.
	solutionShare, leashSeconds = 0.9, 0.05
	// postureGain, per metre that the tool goes, draws a spare joint towards where it began.
	postureGain = 3
	// A tool that gets no nearer than reachTolerance, in metres, is out of reach.
	reachTolerance = 0.001
	// So is one that does less than this share of each step towards it.
	stuckShare = 0.05
)

// poseLaw takes a position and a quaternion (x, y, z, w), as a stream or as one Move. Each tick it moves a
// solution for the joints one step towards the pose, so the arm never jumps to another posture.
type poseLaw struct {
	g      *group
	solver solver
	Target kinematics.Pose
	// Solution is where the joints are to be, Posture where they began, and Goal the last that they were given.
	Solution, Posture, Goal vector
	// The Tracker follows the position, and Turned, the sum of the setpoints' turns.
	Tracking   bool
	Tracker    tracker
	Turned     kinematics.Vec3
	GlideTicks float64
	// Miss is the solution's distance from its aim, and Settled is set once it gets no nearer.
	Miss    float64
	Settled bool
	Stuck   int // ticks in which it has hardly followed
	Arrival arrival
}

func newPoseLaw(g *group) law {
	if g.Tool == nil || !g.Placed() {
		return nil
	}
	return &poseLaw{g: g, Tracker: tracker{Joints: make([]estimate, twistValues)}}
}

// poseLimits are for the tracker alone, which judges noise by them.
var poseLimits = [twistValues]JointLimits{
	{MaxVelocity: freeToolSpeed, MaxAcceleration: 5}, {MaxVelocity: freeToolSpeed, MaxAcceleration: 5}, {MaxVelocity: freeToolSpeed, MaxAcceleration: 5},
	{MaxVelocity: maxTurnRate, MaxAcceleration: 15}, {MaxVelocity: maxTurnRate, MaxAcceleration: 15}, {MaxVelocity: maxTurnRate, MaxAcceleration: 15},
}

func (p *poseLaw) accept(order Order, _ int64) Cause {
	p.Stuck = 0
	if p.Tracking, p.Arrival, p.GlideTicks = order.Track && order.Kind == Stream, (arrival{}), 0; order.Kind != Move {
		return streamsOnly(&order)
	}
	if !finite(order.Positions...) {
		return Invalid
	}
	return [...]Cause{Malformed: Invalid, Outside: OutOfEnvelope}[p.take(order.Positions, false)]
}

// IsUnit reports whether a quaternion is an orientation.
func IsUnit(q [4]float64) bool {
	return math.Abs(math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3]))-1) <= UnitTolerance
}

func (p *poseLaw) offer(values []float64) Verdict { return p.take(values, true) }

func (p *poseLaw) take(values []float64, streamed bool) Verdict {
	if len(values) != poseValues || !IsUnit([4]float64(values[3:])) {
		return Malformed
	}
	g, verdict := p.g, Taken
	target := kinematics.Pose{Position: kinematics.Vec3(values), Rotation: kinematics.FromQuaternion([4]float64(values[3:]))}
	if v, ok := g.Point(target.Position); !ok {
		if verdict = g.outside(v); verdict == Outside {
			return verdict
		}
	}
	target.Position = g.inside(target.Position)
	if streamed && verdict == Taken && g.ToolSpeed > 0 {
		if verdict = g.paced(target.Position); verdict == Outside {
			return verdict
		}
	}
	if p.Tracking {
		if g.Stream.Taken > 0 {
			p.Turned = p.Turned.Add(p.Target.Rotation.TurnTo(target.Rotation))
		}
		coordinates := twistOf(target.Position, p.Turned)
		p.Tracker.take(g, poseLimits[:], coordinates[:], nil)
	}
	p.Target = target
	return verdict
}

// inside is the nearest position at which the guard lets the tool stand.
func (g *group) inside(position kinematics.Vec3) kinematics.Vec3 {
	for i, p := range position {
		if position[i] = clamp(p, -farthest, farthest); g.ToolBox != nil {
			position[i] = clamp(p, g.ToolBox.Min[i]+steerMargin, g.ToolBox.Max[i]-steerMargin)
		}
	}
	return position
}

func (p *poseLaw) step(int64) {
	g := p.g
	pose := p.locate()
	if g.Kind == Stream && g.Stream.Taken == 0 {
		return
	}
	if p.Tracking {
		if age, due, running := p.Tracker.tick(g); running {
			p.track(pose, age, due)
			return
		}
	} else if g.Kind == Stream && g.Stream.Unseen {
		g.Stream.Unseen, p.GlideTicks = false, glideStretch*g.Stream.Gap/g.dt
	}
	p.approach(pose, p.Target, 1/max(p.GlideTicks, 1))
	p.GlideTicks--
	g.goal, p.Goal = p.Solution, p.Solution
}

// locate returns the solution's pose. A solution that the arm cannot keep up with is pulled back first.
func (p *poseLaw) locate() kinematics.Pose {
	g, excess := p.g, 1.0
	if !g.Begun && g.Succeeds == 0 {
		p.Solution, p.Posture, p.Goal = g.rest, g.rest, g.rest
	}
	for i := range g.Joints {
		excess = max(excess, math.Abs(p.Goal[i]-g.rest[i])/(g.Joints[i].MaxVelocity*max(leashSeconds, 2*g.dt)))
	}
	for i := range g.Joints {
		p.Solution[i] -= (p.Goal[i] - g.rest[i]) * (1 - 1/excess)
	}
	p.Goal = g.rest
	return p.solver.linearise(g.Tool, p.Solution[:len(g.Joints)])
}

// approach moves the solution from its pose by a share of the way to aim, or as far as one tick allows.
// It returns the twist that it tried for.
func (p *poseLaw) approach(pose, aim kinematics.Pose, share float64) twist {
	g, s := p.g, &p.solver
	way := twistOf(aim.Position.Sub(pose.Position), pose.Rotation.TurnTo(aim.Rotation))
	p.Miss = way.shift().Norm()
	shift := min(share, steerSpeed*cmp.Or(g.ToolSpeed, freeToolSpeed)*g.dt/p.Miss)
	turn := min(share, maxTurnRate*g.dt/way.turn().Norm())
	if s.lever > 0.1 { // in step, unless the orientation may be out of reach for good
		shift, turn = min(shift, turn), min(shift, turn)
	}
	way = twistOf(way.shift().Scale(shift), way.turn().Scale(turn))
	size := way.shift().Norm() + s.lever*way.turn().Norm()

	var step vector
	for again := true; ; again = false {
		for i := range g.Joints {
			step[i] = s.freedom[i] * min(postureGain*way.shift().Norm(), 0.1) * (p.Posture[i] - p.Solution[i])
		}
		s.factorise(size)
		if s.solve(way, &step); !again || !s.hinder(g.Joints, &p.Solution, &step) {
			break
		}
	}
	pace := 0.0
	for i := range g.Joints {
		pace = max(pace, math.Abs(step[i])/(solutionShare*g.rates[i].v))
	}
	if p.Settled = pace < 1e-6; !p.Settled {
		for i := range g.Joints {
			q, l := p.Solution[i], &g.Joints[i]
			p.Solution[i] = clamp(q+step[i]/max(pace, 1), min(l.Min, q), max(l.Max, q))
		}
	}
	if p.Stuck++; p.Miss <= reachTolerance || s.gain(&step, way.shift()) > stuckShare {
		p.Stuck = 0
	}
	if p.Stuck > g.ticks(heldSeconds) {
		g.restrain(Violation{Reach, ToolX, p.Miss, reachTolerance})
	}
	copy(g.state.Requested[:len(g.Joints)], p.Solution[:])
	return way
}

// track aims at the rest point of the joint motion that the estimated motion of the tool takes.
func (p *poseLaw) track(pose kinematics.Pose, age, due float64) {
	g := p.g
	var ahead, velocity, acceleration twist
	bandwidth, doubt := float64(maxBandwidth), 0.0
	for k := range ahead {
		e := &p.Tracker.Joints[k]
		x := e.motion(g, age, due)
		ahead[k], velocity[k], acceleration[k] = x.P-e.Last, x.V, x.A
		bandwidth, doubt = min(bandwidth, e.Bandwidth), max(doubt, e.Usual*maxTurnRate/poseLimits[k].MaxVelocity)
	}
	aim := ahead.from(p.Target)
	aim.Position = g.inside(aim.Position)
	p.approach(pose, aim, 1)
	// A solution that is not on the motion does not have its velocity.
	astray := max(p.Miss-2*velocity.shift().Norm(), 0) / (5 * reachTolerance)
	var v, a vector
	p.solver.solve(velocity.scaled(1/(1+astray*astray)), &v)
	p.solver.solve(acceleration.scaled(1/(1+astray*astray)), &a)
	for i := range g.Joints {
		g.chase(i, axis{p.Solution[i], v[i], a[i]}, bandwidth, doubt)
	}
	p.Goal = g.goal
}

func (p *poseLaw) outcome() Cause {
	switch g := p.g; {
	case g.Kind == Move && p.Stuck > g.ticks(stallSeconds):
		return OutOfEnvelope
	case g.Kind != Move || !p.Settled || p.Miss > reachTolerance:
		return 0
	}
	return p.Arrival.judge(p.g, &p.Solution)
}
