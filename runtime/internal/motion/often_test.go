package motion

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/internal/packed"
)

func (config Config) roomy() {
	if box := config.arm().ToolBox; box != nil {
		*box = box.grown(9)
	}
}

// secondsTo repeats an order at a rate, or sends it once if that is 0, until a joint stays on its target.
func (r *rig) secondsTo(joint int, target, hz float64, order func() Order) (seconds float64) {
	for tick, sent := 0.0, 0.0; tick*r.dt < 4; tick++ {
		if tick*r.dt*hz >= sent {
			sent++
			r.order(order())
		}
		if r.tick(); math.Abs(r.at(0)[joint]-target) > 1e-4 {
			seconds = (tick + 1) * r.dt
		}
	}
	return seconds
}

func TestAResentMoveIsAsQuickAsOneSentOnce(t *testing.T) {
	for joint, order := range map[int]Order{
		0: {Kind: Move, SpeedScale: 0.5, Positions: shifted(0.5, 0.1, -0.2)},
		7: {Kind: Move, Group: gripperGroup, Positions: []float64{0}},
	} {
		for _, config := range []Config{jointsOnly(1000), jointsOnly(100), allEnvelopes(t, 1000)} {
			if config.roomy(); joint == 7 {
				config.Groups[gripperGroup].Joints[0].MaxFollowingError = 0.05
			}
			once := newRig(t, config, home()).secondsTo(joint, order.Positions[0], 0, func() Order { return order })
			often := newRig(t, config, home()).secondsTo(joint, order.Positions[0], 90, func() Order { return order })
			if often > once+0.011 || once > 2 {
				t.Errorf("joint %d at %v: %v s, against %v s", joint, config.Period, often, once)
			}
		}
	}
}

func TestAShiftedPlanIsReachedAsSoonAtAnyRateOfChunks(t *testing.T) {
	for _, hz := range []float64{2, 10, 30, 50, 100} {
		for blend, within := range map[bool]float64{true: blendSeconds, false: blendSeconds /* 0.2 s is beyond this arm */} {
			r := newRig(t, jointsOnly(1000), home())
			for tick, sent := 0.0, 0.0; tick < 3000; tick++ {
				seconds, bias := tick/1000, 0.1*math.Floor(tick/2000)
				if seconds*hz >= sent {
					order := sweepChunk(seconds, bias)
					order.StartNS, order.Blend, sent = r.now, blend, sent+1
					r.order(order)
				}
				r.tick()
				if off := r.at(0)[0] - sweep(seconds + 0.001)[0] - bias; seconds > 2+within && math.Abs(off) > 0.005 {
					t.Errorf("%v chunks a second, blend %v: %.4f rad off at %v s", hz, blend, off, seconds)
					break
				}
			}
		}
	}
}

func TestAChunkThatIsTooFastKeepsItsPath(t *testing.T) {
	const seconds = 1 / (2.4 * 1.5) // for 1 rad
	for _, points := range []int{1, 2, 8, 50} {
		for _, linear := range []bool{false, true} {
			for _, config := range []Config{jointsOnly(1000), jointsOnly(100), allEnvelopes(t, 1000)} {
				config.roomy()
				r, order := newRig(t, config, home()), Order{Kind: Follow, Linear: linear}
				for step := 1; step <= 2*points; step++ {
					share := 1 - math.Abs(float64(step-points))/float64(points)
					order.Times, order.Positions = append(order.Times, seconds*float64(step)/float64(points)), append(order.Positions, shifted(share, 0.2*share)...)
				}
				if !config.arm().Slow(&order, r.State(armGroup), 0) {
					t.Fatal("it was not slowed")
				}
				r.order(order)
				report, off := r.ends(Completed), 0.0
				for _, q := range r.sent {
					off = max(off, math.Abs(q[1]-home()[1]-0.2*q[0]))
				}
				if took := float64(len(r.sent)) * r.dt; off > 0.003 || r.furthest() < 0.995 || report.Clamped == 0 || took > 4 {
					t.Errorf("%d points, linear %v, %v: turned at %.4f, %.4f off the line, in %.2f s", points, linear, config.Period, r.furthest(), off, took)
				}
			}
		}
	}
}

func TestASlowedChunkIsValidWhereverItIsJoined(t *testing.T) {
	r, random := newRig(t, jointsOnly(1000), home()), rand.New(rand.NewPCG(1, 1))
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	for range 300 {
		order, seconds := Order{Kind: Follow, Linear: random.IntN(2) == 0}, 0.0
		for range 2 + random.IntN(10) {
			seconds += pick(2*MinStepSeconds, 0.001, 0.1, 0.1, 5000)
			order.Times, order.Positions = append(order.Times, seconds), append(order.Positions, shifted(pick(0, 0.1, 1, 1e300)*random.NormFloat64())...)
		}
		asked := order.Times
		nowS := math.Nextafter(pick(asked...)-pick(0, 0, MinStepSeconds, 0.05), 0)
		if r.arm().Slow(&order, r.State(armGroup), nowS) && !validChunk(&order, 7) {
			t.Fatalf("joined at %v, the times %v became %v", nowS, asked, order.Times)
		}
	}
}

func TestTheLongestChunkOfAnyGroupFitsItsDevicesOrders(t *testing.T) {
	for joints := 1; joints <= packed.MaxJoints; joints++ {
		points := MostPoints(joints)
		order := Order{Times: make([]float64, points), Positions: make([]float64, points*joints)}
		for size, device := len(order.Append(nil)), joints; device <= packed.MaxJoints; device++ {
			if size > MaxOrderBytes(device) {
				t.Fatalf("%d joints of %d need %d bytes, and get %d", joints, device, size, MaxOrderBytes(device))
			}
		}
	}
}

func TestAFeasibleChunkIsNotSlowed(t *testing.T) {
	r, order := newRig(t, allEnvelopes(t, 1000), home()), sweepChunk(0, 0)
	if times := slices.Clone(order.Times); r.arm().Slow(&order, r.State(armGroup), 0.1) || !slices.Equal(times, order.Times) {
		t.Error("it was changed")
	}
}

func TestTheLongestChunkIsOneSteadyMotion(t *testing.T) {
	r, order := newRig(t, jointsOnly(100), home()), Order{Kind: Follow}
	for step := 1.0; len(order.Times) < MostPoints(7); step++ {
		order.Times, order.Positions = append(order.Times, step/100), append(order.Positions, sweep(step/100)...)
	}
	r.order(order)
	r.run(1)
	for range len(order.Times) - 150 {
		if r.tick(); math.Hypot(r.velocity(0), r.velocity(1)) < 0.2 {
			t.Fatalf("it slows at tick %d", len(r.sent))
		}
	}
	r.ends(Completed)
}
