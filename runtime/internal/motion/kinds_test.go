package motion

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/packed"
)

func (r *rig) streamOf(control Control, track bool) {
	r.order(Order{Kind: Stream, Control: control, Track: track, WatchdogNS: 2e8})
}

// feed sends setpoints at a rate, and calls each after every tick.
func (r *rig) feed(seconds, hz float64, setpoint func(t float64) []float64, each func(t float64)) {
	for tick, sent := 0.0, 0.0; tick*r.dt < seconds; tick++ {
		if t := tick * r.dt; t*hz >= sent {
			if sent++; !r.offer(setpoint(t)).Applied() {
				r.Fatalf("the setpoint at %v s was refused", t)
			}
		}
		if r.tick(); each != nil {
			each(tick * r.dt)
		}
	}
}

func steady(values ...float64) func(float64) []float64 {
	return func(float64) []float64 { return values }
}

func (r *rig) pose() kinematics.Pose { return r.arm().Tool.(*kinematics.Chain).Tool(r.at(0)) }

func valuesOf(pose kinematics.Pose) []float64 {
	q := pose.Rotation.Quaternion()
	return append(pose.Position[:], q[:]...)
}

func roomyRig(t testing.TB, rateHz int) *rig {
	config := allEnvelopes(t, rateHz)
	config.roomy()
	return newRig(t, config, home())
}

func TestVelocitiesAreFollowedUpToTheRange(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	r.streamOf(Velocity, false)
	r.feed(0.6, 30, steady(3, -0.6, 0, 0, 0, 0, 0), nil)
	if math.Abs(r.velocity(0)-1.5)+math.Abs(r.velocity(1)+0.3) > 1e-3 || r.State(armGroup).Status&packed.Clamped == 0 {
		t.Errorf("twice too fast became %v and %v rad/s", r.velocity(0), r.velocity(1))
	}
	r.feed(3, 30, steady(1, 0, 0, 0, 0, 0, 0), nil)
	if math.Abs(r.at(0)[0]-2.9) > 1e-9 {
		t.Errorf("it stopped at %v", r.at(0)[0])
	}
	r.feed(0.4, 30, steady(-1, 0, 0, 0, 0, 0, 0), nil)
	if r.ends(Watchdog); r.at(0)[0] > 2.5 {
		t.Errorf("it came back only to %v", r.at(0)[0])
	}
}

func TestAPoseStreamKeepsToItsCircle(t *testing.T) {
	for _, rate := range []int{1000, 100} {
		for track, allowed := range map[bool][2]float64{true: {0.001, 0.03}, false: {0.003, 0.15}} {
			r := roomyRig(t, rate)
			start, off, late := r.pose(), 0.0, 0.0
			circle := func(t float64) kinematics.Pose {
				sin, cos := math.Sincos(2 * t)
				return twist{0.05 * (cos - 1), 0.05 * sin, 0, 0, 0, 0.2 * sin}.from(start)
			}
			r.streamOf(Pose, track)
			r.feed(7, 30, func(t float64) []float64 {
				values := valuesOf(circle(t))
				for k := 3; k < 7 && int(t*30)%2 == 0; k++ {
					values[k] = -values[k]
				}
				return values
			}, func(t float64) {
				if p := r.pose().Position.Sub(start.Position); t > 1 {
					off = max(off, math.Hypot(math.Hypot(p[0]+0.05, p[1])-0.05, p[2]))
					late = max(late, r.pose().Position.Sub(circle(t).Position).Norm()/0.1, r.pose().Rotation.TurnTo(circle(t).Rotation).Norm()/0.4)
				}
			})
			if t.Logf("%d Hz, tracking %v: %.2f mm off, %.0f ms late", rate, track, off*1e3, late*1e3); off > allowed[0] || late > allowed[1] {
				t.Error("too much")
			}
		}
	}
}

func TestAPoseOutOfReachIsMetWithoutShaking(t *testing.T) {
	for _, rate := range []int{1000, 100} {
		for _, track := range []bool{false, true} {
			r := roomyRig(t, rate)
			start, shake := r.pose(), 0.0
			r.streamOf(Pose, track)
			r.feed(8, 30, steady(valuesOf(twist{2}.from(start))...), func(t float64) {
				for i := 0; i < 7 && t > 7; i++ {
					shake = max(shake, math.Abs(r.velocity(i)))
				}
			})
			if gained := r.pose().Position[0] - start.Position[0]; shake > 0.02 || gained < 0.2 || r.State(armGroup).Status&packed.Clamped == 0 {
				t.Errorf("%d Hz, tracking %v: it gained %.3f m, moves at %.3f rad/s, and has status %v", rate, track, gained, shake, r.State(armGroup).Status)
			}
			r.feed(5, 30, steady(valuesOf(start)...), nil)
			if miss := r.pose().Position.Sub(start.Position).Norm(); miss > 1e-5 {
				t.Errorf("%d Hz, tracking %v: it came back to within %v m", rate, track, miss)
			}
		}
	}
}

func TestAResentPoseMoveArrives(t *testing.T) {
	r := roomyRig(t, 1000)
	target := twist{0, 0.2}.from(r.pose())
	for range 30 {
		r.order(Order{Kind: Move, Control: Pose, Positions: valuesOf(target)})
		r.run(1.0 / 30)
	}
	r.order(Order{Kind: Move, Control: Pose, Positions: valuesOf(target)})
	if r.ends(Completed); r.pose().Position.Sub(target.Position).Norm() > 1e-5 || len(r.sent) > 1100 {
		t.Errorf("at %v after %d ticks", r.pose().Position, len(r.sent))
	}
	r.order(Order{Kind: Move, Control: Pose, Positions: valuesOf(twist{2}.from(target))})
	r.ends(OutOfEnvelope)
}

func TestATwistMovesTheToolAndOwesNothingAtAWall(t *testing.T) {
	r := newRig(t, allEnvelopes(t, 1000), home())
	start := r.pose()
	r.streamOf(Twist, false)
	r.feed(1, 30, steady(0, 0.1, 0, 0, 0, 0.3), nil)
	r.feed(0.5, 30, steady(0, 0, 0, 0, 0, 0), nil)
	want := twist{0, 0.1, 0, 0, 0, 0.3}.from(start)
	if got := r.pose(); got.Position.Sub(want.Position).Norm() > 0.001 || got.Rotation.TurnTo(want.Rotation).Norm() > 0.003 || !r.groups[0].still() {
		t.Errorf("at %v, want %v", got, want)
	}
	r.feed(3, 30, steady(0, 0.2, 0, 0, 0, 0), nil)
	atWall := r.pose().Position
	r.feed(0.4, 30, steady(0, -0.2, 0, 0, 0, 0), nil)
	if back := atWall[1] - r.pose().Position[1]; math.Abs(atWall[1]-start.Position[1]-0.198) > 0.002 || back < 0.05 || math.Abs(atWall[0]-start.Position[0]) > 0.005 {
		t.Errorf("it stood at %v from %v, and came back %v m", atWall, start.Position, back)
	}
}

func TestTheToolsQuaternionNeverFlips(t *testing.T) {
	r := roomyRig(t, 100)
	r.arm().Joints[6].Min = -9
	r.streamOf(Velocity, false)
	last := r.State(armGroup).ToolOrientation
	r.feed(4, 100, steady(1, 0, 0, 0, 0, 0, -1), func(float64) {
		q := r.State(armGroup).ToolOrientation
		if math.Abs(q[0]-last[0])+math.Abs(q[1]-last[1])+math.Abs(q[2]-last[2])+math.Abs(q[3]-last[3]) > 0.1 {
			t.Fatalf("from %v to %v", last, q)
		}
		last = q
	})
	if last[3] > 0 {
		t.Errorf("the tool has not made half a turn: %v", last)
	}
}

// body is joints of unit inertia, on a device that takes impedances. It checks every command.
type body struct {
	testing.TB
	*Controller
	now, epoch int64
	reading    hal.State
	last       []spring
}

var springy = JointLimits{
	Min: -50, Max: 50, MaxVelocity: 20, MaxAcceleration: 20, MaxJerk: 500, MaxFollowingError: 1,
	Impedance: Impedance{MaxStiffness: 200, MaxDamping: 30, MaxEffort: 40, MaxEffortRate: 2000, HoldStiffness: 150, HoldDamping: 20},
}

func newBody(t testing.TB, joints int, limits Limits) *body {
	limits.Joints = slices.Repeat([]JointLimits{springy}, joints)
	c, err := New(Config{Groups: []Checker{{Limits: limits}}, Period: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	b := &body{TB: t, Controller: c, now: 1e12, reading: hal.State{Position: make([]float64, joints), Velocity: make([]float64, joints)}, last: make([]spring, joints)}
	b.run(1)
	return b
}

func (b *body) order(order Order) {
	b.epoch++
	order.Epoch = uint64(b.epoch)
	b.Apply(&order, b.now)
}

func (b *body) offer(values ...float64) Verdict {
	return b.Offer(&Setpoint{Seq: uint64(b.now), SessionNS: b.now, Values: values}, b.now)
}

func (b *body) run(ticks int) (c *hal.Command) {
	for range ticks {
		b.now += 1e6
		c = b.step(&b.reading, nil, b.now, math.MaxInt64)
		for i, kind := range c.Kinds {
			q, v := &b.reading.Position[i], &b.reading.Velocity[i]
			s := spring{c.Position[i], c.Velocity[i], c.Stiffness[i], c.Damping[i], c.Effort[i]}
			effort := s.at(*q, *v)
			switch {
			case kind&b.groups[0].Takes == 0 || !finite(effort):
				b.Fatalf("the device got kind %v: %+v", kind, s)
			case kind != hal.Impedances:
				*v = s.Velocity
			case math.Abs(effort) > 40+1e-6, math.Abs(effort-b.last[i].at(*q, *v)) > 2+1e-6 && math.Abs(effort) < 40-1e-6,
				s.Stiffness < 0 || s.Stiffness > 200 || s.Damping < 0 || s.Damping > 30:
				b.Fatalf("an effort of %v from %+v, after %+v", effort, s, b.last[i])
			default:
				*v += effort * b.dt
			}
			*q, b.last[i] = *q+*v*b.dt, s
		}
	}
	return c
}

func TestImpedanceBoundsGainsAndEffortButNotTheTarget(t *testing.T) {
	b := newBody(t, 1, Limits{Takes: hal.Impedances})
	b.order(Order{Kind: Stream, Control: Impede, WatchdogNS: 3e9})
	for _, c := range []struct {
		values []float64
		want   Verdict
	}{{[]float64{1, 0, 201, 1, 0}, Outside}, {[]float64{1, 0, 1, -1, 0}, Outside}, {[]float64{1, 0, 1, 1}, Malformed}, {[]float64{2, 0, 100, 20, 10}, Taken}} {
		if got := b.offer(c.values...); got != c.want {
			t.Errorf("%v was %v", c.values, got)
		}
	}
	if b.run(100); b.State(0).Limits[0] != uint8(Effort) {
		t.Errorf("the mark is %v", Envelope(b.State(0).Limits[0]))
	}
	if c := b.run(2000); math.Abs(b.reading.Position[0]-2.1) > 1e-3 || c.Position[0] != 2 || c.Effort[0] != 10 || !c.InCommand {
		t.Errorf("at %v, with %+v", b.reading.Position, c)
	}
}

func TestAGroupStopsAsConfigured(t *testing.T) {
	for _, limits := range []Limits{{Takes: hal.Impedances}, {Takes: hal.Impedances | hal.Positions}, {Takes: hal.Impedances, Damps: true}} {
		b := newBody(t, 1, limits)
		b.order(Order{Kind: Stream, Control: Impede, WatchdogNS: 2e8})
		b.offer(9, 0, 3, 1, 0)
		b.run(199)
		c, stopped := b.run(1), b.reading.Position[0]
		if c.InCommand || limits.Damps != (c.Stiffness[0] == 0 && c.Damping[0] == 20) {
			t.Errorf("%+v: at the watchdog the device got %+v", limits, c)
		}
		if b.run(2000); math.Abs(b.reading.Velocity[0]) > 1e-3 || b.reading.Position[0] > stopped+1 || !b.AtRest() {
			t.Errorf("%+v: it went from %v to %+v", limits, stopped, b.reading)
		}
		b.order(Order{Kind: Move, Positions: []float64{0.5}, SpeedScale: 0.1})
		if b.run(4000); math.Abs(b.reading.Position[0]-0.5) > 1e-3 || b.State(0).Status != 0 {
			t.Errorf("%+v: a move ended at %v, with status %v", limits, b.reading.Position, b.State(0).Status)
		}
	}
}

func TestABaseTakesTheTwistsThatItCanDrive(t *testing.T) {
	b := newBody(t, 3, Limits{Takes: hal.Velocities, Drives: []int{0, -1, 5}})
	b.order(Order{Kind: Stream, Control: Twist, WatchdogNS: 5e8})
	if b.offer(1, 0.1, 0, 0, 0, 0) != Malformed || b.offer(1, 0, 0, 0, 0, -0.5) != Taken {
		t.Fatal("it does not tell sideways from forwards")
	}
	if c := b.run(400); math.Abs(c.Velocity[0]-1)+math.Abs(c.Velocity[1])+math.Abs(c.Velocity[2]+0.5) > 1e-4 {
		t.Errorf("it drives at %v", c.Velocity)
	}
	if c := b.run(400); !slices.Equal(c.Velocity, []float64{0, 0, 0}) || b.groups[0].Obeys(Position) {
		t.Errorf("after the watchdog it drives at %v", c.Velocity)
	}
}

func TestOrdersThatBringTheirSetpointsMakeOneStream(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	for step := range 100 {
		r.order(Order{Kind: Stream, Track: true, WatchdogNS: 2e8, Positions: shifted(0.01 * float64(step))})
		r.run(0.02)
	}
	if math.Abs(r.velocity(0)-0.5) > 0.01 || r.at(0)[0] < 0.98 {
		t.Errorf("at %v rad and %v rad/s", r.at(0)[0], r.velocity(0))
	}
	r.ends(Watchdog)
}
