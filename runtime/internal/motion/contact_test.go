package motion

import (
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/plant"
)

var contactRuns = flag.Uint64("contact-runs", 1500, "how many random histories of contact to play")

// The joints of a mishap. The finger is the arm's or a gripper's.
const (
	lift, roll, finger = 0, 1, 2

	mishapTolerance, mishapSqueeze = 0.06, 0.1
)

// mishap is an arm that sags, lags, wraps, is blocked and grasps, and is stopped in every way.
type mishap struct {
	*testing.T
	*Controller
	random  *rand.Rand
	seed    uint64
	joints  [3]plant.Joint
	fingers Group
	every   time.Duration
	now     int64
	epoch   uint64
	reading hal.State
	readErr error
	frozen  bool
	// pressed is how far each command has been seen to go on without its joint.
	pressed [3]float64
}

func newMishap(t *testing.T, seed uint64) *mishap {
	m := &mishap{T: t, random: rand.New(rand.NewPCG(seed, 13)), seed: seed, now: 1e12}
	m.every, m.fingers = time.Second/time.Duration([]int{50, 100, 100, 250}[seed%4]), Group(m.random.IntN(2))
	var limits Limits
	for i := range m.joints {
		m.joints[i] = plant.Joint{Stiffness: 100, TorqueLimit: 30, DelayS: m.between(0, 0.06), LagS: m.between(0, 0.06), Position: 1}
		limits.Joints = append(limits.Joints, JointLimits{
			Min: -2, Max: 2, MaxVelocity: m.between(1, 2), MaxAcceleration: m.between(5, 25), MaxJerk: m.between(100, 600),
			MaxFollowingError: 0.4, Tolerance: mishapTolerance,
		})
	}
	m.joints[lift].Weight, m.joints[lift].TurnsPerUnit = m.between(-4, 4), float64(m.random.IntN(2))/(2*math.Pi)
	m.joints[roll].Wraps, m.joints[roll].Position = true, m.between(2.5, 3.1)
	limits.Joints[roll].Min, limits.Joints[roll].Max, limits.Joints[roll].Wraps = math.Inf(-1), math.Inf(1), true
	limits.Joints[finger].MaxSqueeze = mishapSqueeze
	groups := []Checker{{Limits: limits}}
	if m.fingers != armGroup {
		groups = []Checker{{Limits: Limits{Joints: limits.Joints[:finger]}}, {Limits: Limits{Joints: limits.Joints[finger:]}}}
	}
	var err error
	if m.Controller, err = New(Config{Groups: groups, Period: m.every}); err != nil {
		t.Fatal(err)
	}
	m.reading = hal.State{Position: make([]float64, 3), Velocity: make([]float64, 3)}
	m.run(1)
	return m
}

func (m *mishap) between(low, high float64) float64 { return low + (high-low)*m.random.Float64() }

func (m *mishap) require(holds bool, format string, args ...any) {
	if !holds {
		m.Helper()
		m.Fatalf("seed %d: "+format, append([]any{m.seed}, args...)...)
	}
}

func (m *mishap) tick() {
	m.now += int64(m.every)
	for i := range m.joints {
		m.reading.Position[i], m.reading.Velocity[i] = m.joints[i].Reading()+m.between(-4e-4, 4e-4), m.joints[i].Velocity
	}
	leaseNS := int64(math.MaxInt64)
	if m.frozen {
		leaseNS = 0
	}
	command := m.step(&m.reading, m.readErr, m.now, leaseNS)
	for i := range m.joints {
		j := &m.joints[i]
		j.Step(command.Position[i], m.dt)
		if m.pressed[i] += math.Abs(command.Velocity[i]) * m.dt; j.Velocity != 0 || m.readErr != nil {
			m.pressed[i] = 0
		}
	}
	m.require(!m.joints[finger].Dropped(), "the object fell")
}

func (m *mishap) run(seconds float64) {
	for range m.ticks(seconds) {
		m.tick()
	}
}

func (m *mishap) order(order Order) {
	m.epoch++
	order.Epoch = m.epoch
	m.Apply(&order, m.now)
}

// finish steps until the last order has ended, and says why it has.
func (m *mishap) finish() Report {
	for range m.ticks(20) {
		m.tick()
		for report, ok := m.NextReport(); ok; report, ok = m.NextReport() {
			if report.Event == Ended && report.Epoch == m.epoch {
				return report
			}
		}
	}
	m.require(false, "an action never ended")
	return Report{}
}

// target is a group's command with one joint changed.
func (m *mishap) target(group Group, joint int, position float64) []float64 {
	pose := slices.Clone(m.command.Position)
	pose[joint] = position
	return pose[m.groups[group].first:][:len(m.groups[group].Joints)]
}

func (m *mishap) mustMove(group Group, joint int, position float64) {
	m.order(Order{Kind: Move, Group: group, Positions: m.target(group, joint, position)})
	report := m.finish()
	m.require(report.Cause == Completed, "a move of joint %d: %v: %v", joint, report.Cause, report.Violation())
}

func (m *mishap) grasp() {
	m.joints[finger].Offer(m.between(0.2, 0.8), 100*mishapSqueeze/2)
	m.mustMove(m.fingers, finger, 0)
	m.run(0.5)
	m.require(m.joints[finger].Holds(), "the fingers do not hold the object")
}

// start begins an action, and returns what keeps it going.
func (m *mishap) start(target []float64) (feed func()) {
	switch m.random.IntN(3) {
	case 0:
		m.order(Order{Kind: Move, Positions: target})
	case 1:
		m.order(Order{Kind: Follow, Times: []float64{m.between(1, 2)}, Positions: target})
	default:
		m.order(Order{Kind: Stream, WatchdogNS: 1e8})
		return func() { m.Offer(&Setpoint{Seq: uint64(m.now), SessionNS: m.now, Values: target}, m.now) }
	}
	return func() {}
}

func (m *mishap) stop() {
	switch m.random.IntN(6) {
	case 0:
		for group := range Group(len(m.groups)) {
			m.order(Order{Kind: Stop, Group: group})
		}
	case 1:
		m.Apply(&Order{Kind: EngageEStop}, m.now)
	case 2:
		m.frozen = true
	case 3:
		m.readErr = errors.New("the bus is down")
		m.run(m.between(0.05, 0.5))
		m.readErr = nil
	case 4:
		m.Shutdown(m.now)
	default: // the watchdog, a breach or the action's own end
	}
	for deadline := m.now + 20e9; m.now < deadline; {
		if m.tick(); m.AtRest() && !m.groups[armGroup].active() {
			return
		}
	}
	m.require(false, "the arm never came to rest")
}

// play moves one joint, perhaps into an obstacle, and stops. It returns how far the joint goes when it is freed.
func (m *mishap) play() (freed float64) {
	joint := m.random.IntN(2)
	j := &m.joints[joint]
	from, sagBefore, way := j.Position, j.Sag(), math.Copysign(m.between(0.2, 0.9), m.between(-1, 1))
	if joint == lift && math.Abs(from+way) > 1.9 {
		way = -way
	}
	if m.random.IntN(4) > 0 {
		j.Block(from + m.between(0.1, 1)*way)
	}
	feed := m.start(m.target(armGroup, joint, m.command.Position[joint]+way))
	for range m.ticks(m.between(0, 1.5)) {
		feed()
		m.tick()
	}
	m.stop()
	command, pressed := slices.Clone(m.command.Position), m.pressed[joint]
	m.run(0.6)
	m.require(math.Abs(j.Position-from) <= math.Abs(way)+mishapTolerance, "joint %d went %v for a move of %v", joint, j.Position-from, way)

	// What was sag at the last standstill is taken for sag still. A block that the command never went on into cannot be told from sag.
	allowed := math.Abs(j.Sag()-sagBefore) + 0.2*mishapTolerance
	if pressed < mishapTolerance/4 {
		allowed += mishapTolerance
	}
	m.require(j.Push() <= j.Stiffness*allowed, "joint %d is left pushing with %v", joint, j.Push())
	stood := j.Position
	j.Free()
	m.frozen = false
	m.Apply(&Order{Kind: ReleaseEStop}, m.now)
	m.run(1)
	m.require(math.Abs(j.Position-stood) <= allowed, "joint %d went %v when freed", joint, j.Position-stood)
	m.require(slices.Equal(command, m.command.Position), "the command went from %v to %v with no action", command, m.command.Position)
	return math.Abs(j.Position - stood)
}

func TestStopsHoldThroughContact(t *testing.T) {
	var freed []float64
	for seed := range *contactRuns {
		m := newMishap(t, seed)
		grasps := m.random.IntN(2) == 0
		if grasps {
			m.grasp()
		}
		for round := 0; round < 2 && !m.shuttingDown; round++ {
			freed = append(freed, m.play())
		}
		if fingers := &m.joints[finger]; grasps {
			m.require(fingers.Holds() && fingers.Push() <= 1.1*mishapSqueeze*fingers.Stiffness, "the fingers press with %v", fingers.Push())
			fingers.Free() // the object slips
		}
		if !m.shuttingDown {
			m.mustMove(m.fingers, finger, 1)
		}
	}
	slices.Sort(freed)
	t.Logf("%d stops: a freed joint went %.4f rad at the median, %.4f at p99 and %.4f at most",
		len(freed), freed[len(freed)/2], freed[len(freed)*99/100], freed[len(freed)-1])
}

func TestStopsDoNotLowerAHeavyJoint(t *testing.T) {
	r := newRig(t, jointsOnly(100), home())
	r.disturb = func(q []float64) { q[1] -= 0.15 }
	r.run(0.5)
	r.order(Order{Kind: Stop})
	r.run(1)
	r.isAt(home())
}

func TestNoisyFingersCompleteAGrasp(t *testing.T) {
	r, random := newRig(t, jointsOnly(100), home()), rand.New(rand.NewPCG(1, 1))
	r.disturb = func(q []float64) { q[7] = max(q[7], 0.015) + 4e-4*(random.Float64()-0.5) }
	for range 2 {
		r.order(Order{Kind: Move, Group: gripperGroup, Positions: []float64{0}})
		r.ends(Completed)
	}
}

func TestAMoveThatEndsShortSaysSo(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	r.disturb = func(q []float64) { q[2] = min(q[2], 0.3) }
	r.order(Order{Kind: Move, Positions: shifted(0, 0, 0.4)})
	if text := r.ends(FellShort); text.Violation().String() != "the remaining distance of joint 3 is 0.1, above its limit of 0.05" {
		t.Error(text.Violation())
	}
}

func TestResendingAMoveHidesNoBreach(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	r.order(Order{Kind: Move, Positions: shifted(1)})
	r.run(0.1)
	r.disturb = func(q []float64) { q[1] += 0.5 }
	for range 3 {
		r.order(Order{Kind: Move, Positions: shifted(1)})
		r.run(0.01)
	}
	if !slices.ContainsFunc(r.reports, func(report Report) bool { return report.Cause == MeasuredBreach }) {
		t.Error("30 ms beyond the following error's limit were no breach")
	}
}

func TestASaggedPoseMayBeAskedForAndLeft(t *testing.T) {
	config := jointsOnly(1000)
	config = config.rejecting(true)
	r := newRig(t, config, append(shifted(-2.9), 0.02))
	r.disturb = func(q []float64) { q[0] -= 0.035 }
	r.run(0.1)
	r.stream(time.Second)
	for _, c := range []struct {
		position float64
		want     Verdict
	}{{-2.935, Taken}, {-3.1, Outside}, {2.935, Outside}, {-2.8, Taken}} {
		if got := r.offer(shifted(c.position)); got != c.want {
			t.Errorf("%v was %v", c.position, got)
		}
		r.run(0.1)
	}
	r.ends(Watchdog)
	r.isAt(shifted(-2.8))
}
