package motion

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
)

var seeds = flag.Uint64("seeds", 45, "how many random histories to play")

func TestNoInputBreaksALimit(t *testing.T) {
	histories := []uint64{25, 140} // the tool's speed peaks between samples, and within a tick
	for seed := range *seeds {
		histories = append(histories, 1000+seed)
	}
	for _, seed := range histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rate := []int{50, 100, 250, 1000, 4000}[seed%5]
			config := jointsOnly(rate)
			if seed%3 != 0 {
				config = allEnvelopes(t, rate)
			}
			config = config.rejecting(seed%4 == 3)
			if seed%7 < 3 { // a brisk arm, whose brakes are short and uneven
				for i := range 7 {
					l := &config.arm().Joints[i]
					l.MaxVelocity, l.MaxAcceleration, l.MaxJerk = 3, 40/float64(1+i%3), 2000/float64(1+i%4)
				}
			}
			a := abuser{newRig(t, config, home()), rand.New(rand.NewPCG(seed, 1))}
			for acts := 0; acts < 20 || len(a.sent) < 10_000; acts++ {
				a.act()
			}
			a.Shutdown(a.now)
			a.run(1)
			a.holds()
			a.checkHistory()
		})
	}
}

type abuser struct {
	*rig
	random *rand.Rand
}

func (a abuser) rarely() bool { return a.random.IntN(12) == 0 }

func (a abuser) spoil(values []float64) []float64 {
	if a.rarely() {
		absurd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -1e300, 5e-324, 1e9}
		values[a.random.IntN(len(values))] = absurd[a.random.IntN(len(absurd))]
	}
	if a.rarely() {
		return append(values, 0)[:a.random.IntN(len(values)+2)]
	}
	return values
}

// wander is a random walk of so many rows from the present pose.
func (a abuser) wander(group Group, rows int) (positions []float64) {
	first, joints := a.groups[group].first, a.groups[group].Joints
	size := math.Pow(10, 1-4*a.random.Float64())
	positions = append(positions, a.at(0)[first:][:len(joints)]...)
	for i := range rows * len(joints) {
		positions = append(positions, positions[i]+size*a.random.NormFloat64())
	}
	return a.spoil(positions[len(joints):])
}

func (a abuser) act() {
	group := Group(a.random.IntN(5) / 4)
	switch a.random.IntN(19) {
	case 0, 1, 2:
		a.order(Order{Kind: Stream, Group: group, Track: a.random.IntN(2) == 0, WatchdogNS: int64(200 * time.Millisecond)})
		for range a.random.IntN(20) {
			a.seq += uint64(a.random.IntN(5) - 1)
			a.Offer(&Setpoint{group, a.seq, a.now + a.random.Int64N(3e8) - 5e7, a.wander(group, 1)}, a.now)
			a.run(a.random.Float64() * 0.1)
		}
	case 3, 4:
		a.order(Order{Kind: Move, Group: group, SpeedScale: a.random.Float64() * 1.1, Positions: a.wander(group, 1)})
	case 5, 6, 7:
		times := []float64{a.random.Float64() * 0.1}
		for i := range a.random.IntN(266) {
			times = append(times, times[i]+1e-4+a.random.Float64()*0.05)
		}
		order := Order{
			Kind: Follow, Group: group, Positions: a.wander(group, len(times)), Times: a.spoil(times),
			StartNS: a.random.Int64N(2) * (a.now - a.random.Int64N(1e9)), Blend: a.random.IntN(2) == 0, Linear: a.rarely(),
		}
		if g := a.groups[group]; validChunk(&order, len(g.Joints)) && !g.Reject && a.random.IntN(2) == 0 {
			g.Slow(&order, &g.state, 0)
		}
		a.order(order)
	case 8:
		a.order(Order{Kind: Kind(a.random.IntN(9)), Group: Group(a.random.IntN(3))})
	case 9:
		a.now += a.random.Int64N(2e9) - 1e9
	case 10:
		a.frozen = a.random.IntN(2) == 0
	case 12, 13, 14:
		a.track()
	case 15, 16, 17, 18:
		a.streamOtherKind()
	case 11:
		a.readErr = hal.ErrNoSample
	}
	a.run(a.random.Float64() * a.random.Float64())
	a.frozen, a.readErr = false, nil
	a.tick()
	a.Apply(&Order{Kind: ReleaseEStop}, a.now)
}

// track streams a motion that has noise, jitter, reversals and dropouts, and that may run into a limit and end there.
func (a abuser) track() {
	a.order(Order{Kind: Stream, Track: true, WatchdogNS: int64(200 * time.Millisecond)})
	gap, noise, told := math.Pow(10, -1-2*a.random.Float64()), math.Pow(10, -1-5*a.random.Float64()), a.random.IntN(3) == 0
	pose, velocity := slices.Clone(a.at(0)[:7]), make([]float64, 7)
	for range int(1.5 * a.random.Float64() / gap) {
		values := make([]float64, 7)
		for i := range pose {
			if velocity[i] == 0 || a.random.Float64() < gap {
				velocity[i] = 2 * a.random.NormFloat64()
			}
			pose[i] = clamp(pose[i]+velocity[i]*gap, -2.9, 2.9)
			values[i] = pose[i] + noise*a.random.NormFloat64()
		}
		if told {
			values = a.spoil(append(values, velocity...))
		}
		if a.seq++; !a.rarely() {
			a.Offer(&Setpoint{armGroup, a.seq, a.now - a.random.Int64N(int64(gap*1e9)), values}, a.now)
		}
		a.run(gap * 2 * a.random.Float64())
	}
}

func (a abuser) streamOtherKind() {
	control := []Control{Velocity, Pose, Twist, Impede}[a.random.IntN(4)]
	a.order(Order{Kind: []Kind{Stream, Stream, Stream, Move}[a.random.IntN(4)], Control: control, Track: a.random.IntN(2) == 0, WatchdogNS: 2e8})
	values, size := make([]float64, 7), math.Pow(10, 0.5-3*a.random.Float64())
	for range a.random.IntN(40) {
		for i := range values {
			values[i] += size * a.random.NormFloat64()
		}
		setpoint := slices.Clone(values)
		if control == Twist {
			setpoint = setpoint[:twistValues]
		} else if control == Pose && a.arm().Tool != nil {
			setpoint = valuesOf(twist(values).from(a.pose()))
		}
		a.offer(a.spoil(setpoint))
		a.run(0.05 * a.random.Float64())
	}
}

func TestNoImpedanceBreaksALimit(t *testing.T) {
	for seed := range *seeds {
		b := newBody(t, 2, Limits{Takes: hal.Impedances | hal.Kinds(seed%2)*hal.Positions, Damps: seed%3 == 0})
		a := abuser{random: rand.New(rand.NewPCG(seed, 5))}
		for range 60 {
			switch a.random.IntN(8) {
			case 0:
				b.order(Order{Kind: Kind(a.random.IntN(7)), Control: Control(a.random.IntN(6)), Positions: []float64{1, -1}, WatchdogNS: 1e8})
			case 1, 2:
				b.order(Order{Kind: Stream, Control: Impede, WatchdogNS: 1e8})
			default:
				values := make([]float64, 10)
				for i := range values {
					values[i] = []float64{3, 10, 210, 31, 60}[i/2] * (a.random.Float64() - []float64{0.5, 0.5, 0.01, 0.01, 0.5}[i/2])
				}
				b.offer(a.spoil(values)...)
			}
			b.run(a.random.IntN(120))
		}
	}
}

// checkHistory wants exactly one Ended for each epoch, and a run that really moved.
func (a abuser) checkHistory() {
	ended := map[uint64]int{}
	for _, report := range a.reports {
		switch report.Event {
		case Started:
			ended[report.Epoch] += 0
		case Ended:
			ended[report.Epoch]++
		}
		if !finite(report.Fraction, report.Value, report.Bound) {
			a.Errorf("report %+v is not finite", report)
		}
	}
	for epoch, count := range ended {
		if count != 1 {
			a.Errorf("epoch %d ended %d times", epoch, count)
		}
	}
	if a.at(0)[0] == home()[0] && !a.config.arm().Reject {
		a.Error("the arm never moved")
	}
}

func randomRates(random *rand.Rand) (l JointLimits, dt float64) {
	spread := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	return JointLimits{Min: -10, Max: 10, MaxVelocity: spread(0.2, 5), MaxAcceleration: spread(1, 100), MaxJerk: spread(10, 1e4)}, 1 / spread(50, 4000)
}

func TestVanishingSpeedsBreakNoLimit(t *testing.T) {
	for _, tiny := range []float64{5e-324, 1e-310, 1e-200, 1e-20} {
		r := newRig(t, allEnvelopes(t, 1000), home())
		for _, order := range []Order{
			{Kind: Move, SpeedScale: tiny, Positions: shifted(0.1)},
			{Kind: Follow, MaxToolSpeed: tiny, Times: []float64{0.05}, Positions: shifted(0.1)},
		} {
			r.order(order)
			r.run(0.2)
			r.isAt(home())
		}
	}
}

func TestBrakeFormulaMatchesBrakingTickByTick(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		l, dt := randomRates(random)
		r := newRates(l.MaxVelocity*dt, l.MaxAcceleration*dt*dt, l.MaxJerk*dt*dt*dt)
		x := axis{random.NormFloat64(), r.v * (2*random.Float64() - 1), r.a * (2*random.Float64() - 1)}
		var b brake
		b.plan(r, x)
		for k := 0.0; k <= b.ticks()+3; k++ {
			if p, v := b.at(k); math.Abs(p-x.P) > 1e-8*max(1, math.Abs(p)) || math.Abs(v-x.V) > 1e-10 {
				t.Fatalf("%+v: tick %v is %v, %v by formula and %+v by steps", b, k, p, v, x)
			}
			x = r.advance(x, r.towards(x, 0))
		}
		if !x.still() {
			t.Fatalf("%+v: still moving: %+v", b, x)
		}
	}
}

// shortestTime is the duration of the time-optimal move from rest to rest, in continuous time.
func shortestTime(l JointLimits, distance float64) float64 {
	speedUp := func(v float64) float64 {
		a := min(l.MaxAcceleration, math.Sqrt(v*l.MaxJerk))
		return v/a + a/l.MaxJerk
	}
	low, high := 0.0, l.MaxVelocity
	for range 60 {
		if peak := (low + high) / 2; peak*speedUp(peak) > distance {
			high = peak
		} else {
			low = peak
		}
	}
	return speedUp(low) + distance/low
}

func TestStepIsReachedQuicklyWithoutOvershoot(t *testing.T) {
	random, worst := rand.New(rand.NewPCG(3, 3)), 0.0
	for i := range 400 {
		l, dt := randomRates(random)
		target := math.Pow(10, 0.5-4*random.Float64())
		r := newRig(t, Config{Groups: []Checker{{Limits: Limits{Joints: []JointLimits{l}}}}, Period: time.Duration(dt * 1e9)}, []float64{0})
		if i%2 == 0 {
			r.order(Order{Kind: Move, Positions: []float64{target}})
		} else {
			r.stream(time.Hour)
			r.offer([]float64{target})
		}
		shortest := math.Ceil(shortestTime(l, target) / r.dt)
		for ticks := 1.0; math.Abs(r.at(0)[0]-target) > 1e-10; ticks++ {
			r.tick()
			if worst = max(worst, ticks/shortest); worst > 1.5 || r.at(0)[0] > target+1e-10 {
				t.Fatalf("case %d, %+v: at %v of %v after %v ticks; the optimum is %v", i, l, r.at(0), target, ticks, shortest)
			}
		}
		r.run(10 * r.dt)
		if r.isAt([]float64{target}); !r.AtRest() {
			t.Fatalf("case %d: not at rest on the target: %+v", i, r.groups[0].Axes)
		}
	}
	t.Logf("the slowest step took %.3f times the optimum", worst)
}
