package motion

import (
	"math"
	"slices"
	"testing"
)

func TestAPassiveArmIsHeldWhereItWasLeft(t *testing.T) {
	r := newRig(t, jointsOnly(100), home())
	step := func() []float64 {
		r.now += int64(r.config.Period)
		return r.step(&r.reading, nil, r.now, r.now+1e8).Position
	}
	r.reading.Passive = true
	r.reading.Position[1] += 0.8
	left := slices.Clone(r.reading.Position)
	step()
	r.reading.Passive = false
	r.reading.Position[1] -= 0.01 // sag
	if command := step(); !slices.Equal(command, left) {
		t.Errorf("the command is %v, not %v", command, left)
	}
}

func TestPassivityEndsAGlideToABlockedJoint(t *testing.T) {
	m := newMishap(t, 1)
	j := &m.joints[lift]
	j.Jam()
	m.order(Order{Kind: Move, Positions: m.target(armGroup, lift, j.Position+0.3)})
	m.run(0.2)
	m.Apply(&Order{Kind: EngageEStop}, m.now)
	for range m.ticks(2) {
		if m.tick(); m.groups[armGroup].Seat.Gliding {
			break
		}
	}
	m.require(m.groups[armGroup].Seat.Gliding, "the command never began to glide")
	j.Free()
	m.reading.Passive = true
	for range m.ticks(1) {
		j.Place(0)
		m.tick()
	}
	m.reading.Passive = false
	m.run(2)
	m.require(math.Abs(m.command.Position[lift]) < 0.01, "an arm that was left at 0 was sent to %v", m.command.Position[lift])
}

func TestPassiveFingersThatHaveMovedLoseTheirSqueeze(t *testing.T) {
	m := newMishap(t, 1)
	m.grasp()
	m.joints[finger].Free()
	m.reading.Passive = true
	for range m.ticks(1) {
		m.joints[finger].Place(1)
		m.tick()
	}
	m.require(math.Abs(m.command.Position[finger]-1) < 0.001, "fingers that were opened to 1 are sent to %v", m.command.Position[finger])
}
