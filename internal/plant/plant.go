// Package plant is a position-controlled joint for tests, with the faults of a real one:
// it sags, lags, has only so much torque, runs into things and wraps its angle.
package plant

import (
	"math"
	"slices"
)

// Joint is a servo whose torque grows with the distance to its goal. Positions are in any one unit.
// With only Stiffness set, it follows its goal at once.
type Joint struct {
	// Stiffness is the torque per unit of distance. TorqueLimit, unless zero, bounds that torque.
	Stiffness, TorqueLimit float64
	// Weight is the torque that pulls the joint down where its link is level, as it is at Level.
	// TurnsPerUnit is zero if the pull is the same everywhere.
	Weight, Level, TurnsPerUnit float64
	// A goal takes DelayS to arrive, and the joint then trails it with the time constant LagS.
	DelayS, LagS float64
	// MaxVelocity and MaxAcceleration are the servo's own limits, unless zero.
	MaxVelocity, MaxAcceleration float64
	// Wraps makes Reading an angle from -π to π.
	Wraps bool

	Position, Velocity float64
	// Torque is what the motor gave in the last step.
	Torque float64

	// floor and ceiling are rigid, and nil where nothing is in the way.
	floor, ceiling *float64
	// grip is the least push that holds the object on the floor, or zero if there is none.
	grip          float64
	held, dropped bool
	push          float64
	goals         []goal
	nowS          float64
}

type goal struct{ dueS, position float64 }

// Place sets the joint down by hand, at rest and with no goal on its way.
func (j *Joint) Place(at float64) { j.Position, j.Velocity, j.goals = at, 0, j.goals[:0] }

// Block puts an obstacle at a position, on whichever side of the joint that is.
func (j *Joint) Block(at float64) {
	if at > j.Position {
		j.ceiling = &at
	} else {
		j.floor = &at
	}
}

// Jam holds the joint where it is.
func (j *Joint) Jam() {
	at := j.Position
	j.floor, j.ceiling = &at, &at
}

// Offer puts an object between fingers that close downwards. Once they have pressed on it
// with the torque grip, it falls as soon as they press less.
func (j *Joint) Offer(width, grip float64) {
	j.floor, j.grip, j.held, j.dropped = &width, grip, false, false
}

// Free takes all obstacles and the object away.
func (j *Joint) Free() { j.floor, j.ceiling, j.grip, j.held = nil, nil, 0, false }

// Holds reports whether the object is in the fingers.
func (j *Joint) Holds() bool { return j.held }

// Dropped reports whether the fingers have let the last object fall.
func (j *Joint) Dropped() bool { return j.dropped }

// Push is the torque that went into an obstacle or the object in the last step.
func (j *Joint) Push() float64 { return j.push }

// Reading is the position as the encoder gives it.
func (j *Joint) Reading() float64 {
	if j.Wraps {
		return math.Remainder(j.Position, 2*math.Pi)
	}
	return j.Position
}

// Sag is how far below its goal the joint stands when it is free.
func (j *Joint) Sag() float64 { return j.weight() / j.Stiffness }

func (j *Joint) weight() float64 {
	return j.Weight * math.Cos(2*math.Pi*j.TurnsPerUnit*(j.Position-j.Level))
}

// Step gives the joint a goal and lets seconds pass.
func (j *Joint) Step(position, seconds float64) {
	if seconds <= 0 {
		return
	}
	if len(j.goals) == 0 {
		j.goals = append(j.goals, goal{position: j.Position + j.Sag()})
	}
	j.goals = append(j.goals, goal{j.nowS + j.DelayS, position})
	for len(j.goals) > 1 && j.goals[1].dueS <= j.nowS {
		j.goals = slices.Delete(j.goals, 0, 1)
	}
	j.nowS += seconds

	j.Torque = bounded(j.Stiffness*(j.goals[0].position-j.Position), j.TorqueLimit)
	net := j.Torque - j.weight()
	way := net / j.Stiffness
	velocity := bounded(way*(1-math.Exp(-seconds/j.LagS))/seconds, j.MaxVelocity)
	if j.MaxAcceleration > 0 {
		velocity = bounded(velocity, math.Sqrt(2*j.MaxAcceleration*math.Abs(way)))
		velocity = j.Velocity + bounded(velocity-j.Velocity, j.MaxAcceleration*seconds)
	}
	j.move(j.Position+velocity*seconds, net, seconds)
}

func (j *Joint) move(to, net, seconds float64) {
	j.push = 0
	if j.floor != nil && to <= *j.floor {
		to, j.push = *j.floor, max(-net, 0)
	}
	if j.ceiling != nil && to >= *j.ceiling {
		to, j.push = *j.ceiling, max(net, j.push)
	}
	if to != j.Position { // it has only just got there
		j.push = 0
	}
	j.Position, j.Velocity = to, (to-j.Position)/seconds
	if j.grip > 0 && j.push >= j.grip {
		j.held = true
	} else if j.held {
		j.Free()
		j.dropped = true
	}
}

// bounded keeps a value within ±limit, unless limit is zero.
func bounded(value, limit float64) float64 {
	if limit == 0 {
		return value
	}
	return min(max(value, -limit), limit)
}
