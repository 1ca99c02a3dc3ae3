package haltest

import (
	"math"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
)

// closingPerS is the share of its distance from the target that a joint under velocities is told to cover in a second.
const closingPerS = 10

// use makes every joint follow command.Position through one kind of command. The gains are the default hold gains.
func (l *loop) use(kind hal.Kinds) {
	for i, joint := range l.joints {
		c := &l.command
		c.Kinds[i], c.Velocity[i], c.Stiffness[i], c.Damping[i] = kind, 0, 0, 0
		if kind == hal.Impedances && joint.Prismatic {
			c.Stiffness[i], c.Damping[i] = 1000, 40
		} else if kind == hal.Impedances {
			c.Stiffness[i], c.Damping[i] = 50, 2
		}
	}
}

// steer closes the loop around joints that take velocities.
func (l *loop) steer() {
	c := &l.command
	if len(c.Kinds) == 0 || c.Kinds[0] != hal.Velocities {
		return
	}
	for i := range l.joints {
		c.Velocity[i] = min(closingPerS, l.info.RateHz/4) * (c.Position[i] - l.state.Position[i])
	}
	if l.base {
		sin, cos := math.Sincos(l.state.Position[2])
		c.Velocity[0], c.Velocity[1] = cos*c.Velocity[0]+sin*c.Velocity[1], cos*c.Velocity[1]-sin*c.Velocity[0]
	}
}

func startLoopOf(t *testing.T, rig ArmRig, kind hal.Kinds) *loop {
	t.Helper()
	l := startLoop(t, rig)
	if l.info.Takes&kind == 0 {
		return nil
	}
	l.use(kind)
	return l
}

// yieldsUnderImpedances needs a device without load, in which a spring and an effort balance.
func yieldsUnderImpedances(t *testing.T, rig ArmRig) {
	l := startLoopOf(t, rig, hal.Impedances)
	if l == nil {
		return
	}
	c := &l.command
	l.expectStill(c.Position, l.cycle)
	for i := range l.joints {
		l.move(i)
	}
	// An effort, and then a velocity, each hold the first joint one stride from its target.
	for _, push := range []func(offset float64){
		func(offset float64) { c.Effort[0] = c.Stiffness[0] * offset },
		func(offset float64) { c.Velocity[0] = c.Stiffness[0] * offset / c.Damping[0] },
	} {
		l.expectHeldAside(push)
		push(0)
		l.await(c.Position, func() {})
	}
}

func (l *loop) expectHeldAside(push func(offset float64)) {
	l.t.Helper()
	aside, offset, felt := slices.Clone(l.command.Position), l.step(0), false
	aside[0] += offset
	push(offset)
	l.await(aside, func() { felt = felt || l.state.Effort[0]*offset > 0 })
	if l.info.MeasuresEffort && !felt {
		l.t.Error("no effort was read in the direction of the push")
	}
}

func movesAtVelocities(t *testing.T, rig ArmRig) {
	if l := startLoopOf(t, rig, hal.Velocities); l != nil {
		for i := range l.joints {
			l.move(i)
		}
	}
}
