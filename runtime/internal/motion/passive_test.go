package motion

import (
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
