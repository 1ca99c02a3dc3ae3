package motion

import (
	"math"
	"testing"
	"time"
)

func TestMoveIsStraightInJointSpace(t *testing.T) {
	for _, config := range []Config{jointsOnly(1000), allEnvelopes(t, 1000), allEnvelopes(t, 50)} {
		r := newRig(t, config, home())
		r.order(Order{Kind: Move, SpeedScale: 1, Positions: shifted(0.4, 0.1, 0, -0.04)})
		if report := r.ends(Completed); report.Clamped != 0 {
			t.Errorf("clamped: %v", report.Violation())
		}
		r.isAt(shifted(0.4, 0.1, 0, -0.04))
		for _, q := range r.sent {
			if off := math.Abs(q[1] - home()[1] - q[0]/4); off > 1e-3 {
				t.Fatalf("%v rad off the line at period %v", off, config.Period)
			}
		}
	}
}

func TestSlowSetpointsGiveSteadyMotion(t *testing.T) {
	for _, hz := range []float64{10, 30, 50, 1000} {
		r := newRig(t, jointsOnly(1000), home())
		r.stream(time.Second)
		start, slowest, fastest := r.now, math.Inf(1), 0.0
		elapsed := func() float64 { return float64(r.now-start) / 1e9 }
		for k := 0.0; elapsed() < 3; r.tick() {
			if elapsed() >= (k+0.1*math.Sin(k*k))/hz { // a tenth of a period early or late
				r.offer(shifted(0.5 * k / hz))
				k++
			}
			if elapsed() > 1 {
				slowest, fastest = min(slowest, r.velocity(0)), max(fastest, r.velocity(0))
			}
		}
		lag := elapsed() - r.at(0)[0]/0.5
		t.Logf("%v Hz: %.3f to %.3f rad/s, %.0f ms behind", hz, slowest, fastest, lag*1e3)
		if braking := 0.5/8/2 + 8.0/150/2; slowest < 0.4 || fastest > 0.6 || lag > braking+1.5/hz+0.002 {
			t.Errorf("%v Hz is uneven or late", hz)
		}
	}
}

func TestToolStopsAtTheWallAndComesBack(t *testing.T) {
	for _, rate := range []int{50, 1000} {
		r := newRig(t, allEnvelopes(t, rate), home())
		r.order(Order{Kind: Move, Positions: shifted(1.2)})
		if report := r.ends(OutOfEnvelope); report.Envelope != ToolPosition || report.Clamped != 1 {
			t.Errorf("%+v", report)
		}
		if gap := r.config.arm().ToolBox.Max[1] - r.tool[1]; gap > 0.003 {
			t.Errorf("stopped %v m from the wall", gap)
		}
		r.order(Order{Kind: Move, Positions: shifted()})
		r.ends(Completed)
		r.isAt(shifted())
	}
}

func TestArmOutsideMayOnlyComeBack(t *testing.T) {
	for _, config := range []Config{jointsOnly(1000), allEnvelopes(t, 1000)} {
		outside := 3.0
		if config.arm().Tool != nil {
			outside = 0.9
		}
		r := newRig(t, config, append(shifted(outside), 0.02))
		r.holds()
		r.stream(300 * time.Millisecond)
		r.offer(shifted(outside + 0.2))
		r.ends(Watchdog)
		r.order(Order{Kind: Move, Positions: shifted()})
		r.ends(Completed)
	}
}

func TestBlockedArmFailsAndResumesFromWhereItIs(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	r.disturb = func(q []float64) { q[0] = min(q[0], 0.1) }
	r.order(Order{Kind: Move, Positions: shifted(2)})
	if report := r.ends(MeasuredBreach); report.Envelope != FollowingError || report.Joint != 0 {
		t.Errorf("%+v", report)
	}
	r.await(AtRest)
	r.isAt(shifted(0.1))

	r.disturb = func(q []float64) { q[0] = -0.5 } // moved by hand
	r.holds()
	r.stream(time.Second)
	r.ends(Watchdog)
	r.isAt(shifted(-0.5))
}

func TestPushingTheToolOutOfItsBoxIsABreach(t *testing.T) {
	config := allEnvelopes(t, 1000)
	config.arm().Joints[0].MaxFollowingError = 0
	r := newRig(t, config, home())
	r.stream(time.Minute)
	push := 0.0
	r.disturb = func(q []float64) { push += 0.0005; q[0] += push }
	if report := r.ends(MeasuredBreach); report.Envelope != ToolPosition || report.Joint != ToolY {
		t.Errorf("%+v", report)
	}
}

func TestSagAndGlitchesNeitherCreepNorFail(t *testing.T) {
	r := newRig(t, allEnvelopes(t, 100), home())
	r.disturb = func(q []float64) {
		if q[1] -= 0.02; len(r.sent)%7 == 0 {
			q[6]++
		}
	}
	for range 20 {
		for len(r.sent)%7 != 1 {
			r.tick()
		}
		r.stream(200 * time.Millisecond)
		r.ends(Watchdog)
	}
	r.isAt(home())
}

func TestGripperCompletesOnAnObject(t *testing.T) {
	r := newRig(t, jointsOnly(1000), append(shifted(), 0.04))
	r.disturb = func(q []float64) { q[7] = max(q[7], 0.03) }
	for range 3 {
		r.order(Order{Kind: Move, Group: gripperGroup, Positions: []float64{0}})
		r.ends(Completed)
		if squeeze := 0.03 - r.at(0)[7]; math.Abs(squeeze-0.005) > 1e-4 {
			t.Fatalf("squeezes by %v m", squeeze)
		}
	}
	r.order(Order{Kind: Move, Group: gripperGroup, Positions: []float64{0.04}})
	r.ends(Completed)
	r.isAt(append(shifted(), 0.04))
}

func TestCheckerNamesThePointAtFault(t *testing.T) {
	config := allEnvelopes(t, 1000)
	checker := config.arm()
	for want, second := range map[Envelope][]float64{
		NoEnvelope: shifted(0.05), JointPosition: shifted(3), ToolPosition: shifted(1.2),
		JointVelocity: shifted(0.2), ToolSpeed: shifted(0.149, 0.16),
	} {
		point, v, ok := checker.Chunk([]float64{0, 0.1}, append(shifted(), second...))
		if v.Envelope != want || ok != (want == NoEnvelope) || !ok && point != 1 {
			t.Errorf("want %v, got point %d: %v", want, point, v)
		}
	}
}
