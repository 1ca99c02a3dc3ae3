package so101

import (
	"math"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/sts/ststest"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const (
	elbow, gripper = 2, 5
	closed         = -0.1745
	// The object falls below this torque, which is less than an overloaded servo keeps.
	grip = 150
)

// offer puts a rigid object a little inside the open jaw.
func (b *bench) offer() {
	b.With(gripper, func(s *ststest.Servo) { s.Shaft.Offer(s.Shaft.Position-100, grip) })
}

func (b *bench) awaitGrasp() {
	rig.Eventually(b.t, "the grasp", func() bool { return b.Servo(gripper).Shaft.Holds() })
}

func (b *bench) lead(index int) int {
	s := b.Servo(index)
	return s.Goal() - s.Position()
}

func (b *bench) expectHeld(arm *arm, after string) {
	b.t.Helper()
	arm.pass(15)
	if jaw := &b.Servo(gripper).Shaft; !jaw.Holds() || jaw.Push() > 500 {
		b.t.Fatalf("after %s the jaw presses with %g, and holds the object: %v", after, jaw.Push(), jaw.Holds())
	}
}

func TestAGraspLastsThroughEveryStop(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limits   []string
		maxTicks int
	}{"the example": {nil, 125}, "the first release's example": {releasedLimits, 630}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.Burden()
			b.start(append([]string{"command_watchdog_ms = 5000", "command_watchdog_ms = 1000"}, c.limits...)...).release()
			arm := connect(t, b.Instance)
			b.offer()
			rig.Check(t, arm.move(1, 0, 0, 0, 0, 0, closed).Wait(rig.Context(t)))
			rig.Eventually(t, "the overload bit", func() bool { return b.Servo(gripper).Overloaded() })
			b.expectHeld(arm, "the overload")
			if fault := b.status().Arms[0].Fault; fault != "" || -b.lead(gripper) > c.maxTicks {
				t.Fatalf("the goal is %d ticks into the object, with the fault %q", -b.lead(gripper), fault)
			}

			carry := arm.move(0.05, 1.5, 0, 0, 0, 0, closed)
			arm.pass(5)
			rig.Check(t, carry.Cancel(rig.Context(t)))
			b.expectHeld(arm, "a cancel")

			stream := arm.stream()
			rig.Check(t, stream.Send([]float64{0.1, 0, 0, 0, 0, closed}))
			if err := stream.Wait(rig.Context(t)); err == nil || !strings.Contains(err.Error(), "watchdog") {
				t.Fatalf("a silent stream ended with %v", err)
			}
			b.expectHeld(arm, "the watchdog")

			arm.move(0.05, 1.5, 0, 0, 0, 0, closed)
			b.Run("estop")
			b.expectHeld(arm, "an e-stop")
			b.release()
			b.expectHeld(arm, "its release")

			b.With(elbow, func(s *ststest.Servo) { s.Heat(62) })
			b.awaitFault("elbow_flex")
			b.expectHeld(arm, "another servo's fault")
			b.With(elbow, func(s *ststest.Servo) { s.Heat(40) })
			b.release()
			rig.Check(t, arm.move(0.5, 0, 0, 0, 0, 0, closed).Wait(rig.Context(t)))
			b.expectHeld(arm, "that release and a move")

			b.With(gripper, func(s *ststest.Servo) { s.Shaft.Free() })
			rig.Check(t, arm.move(0.5, 0.2, 0, 0, 0, 0, 1).Wait(rig.Context(t)))
			rig.Eventually(t, "the jaw to open", func() bool { return b.Servo(gripper).Position() == 2915 })
		})
	}
}

func TestAGraspOutlivesTheServoProcess(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.With(gripper, func(s *ststest.Servo) { s.LimitTorque(50, 80); s.Shaft.Offer(s.Shaft.Position-100, 450) })
	b.start(releasedLimits...).release()
	arm := connect(t, b.Instance)
	arm.move(1, 0, 0, 0, 0, 0, closed)
	b.awaitGrasp()
	b.killServo()
	b.release()
	b.expectHeld(arm, "a new servo process")
}

func TestAGraspIsBoundedByTheLoadLimitAndByHeat(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.With(gripper, func(s *ststest.Servo) { s.LimitTorque(100, 80) }) // as from the factory
	b.start(append([]string{"rate_hz = 20", "rate_hz = 20\nmax_load_percent = 40"}, releasedLimits...)...).release()
	arm := connect(t, b.Instance)
	b.offer()
	rig.Check(t, arm.move(1, 0, 0, 0, 0, 0, closed).Wait(rig.Context(t)))
	b.awaitGrasp()
	arm.pass(30)
	if push, fault := b.Servo(gripper).Shaft.Push(), b.status().Arms[0].Fault; push != 400 || fault != "" {
		t.Fatalf("the jaw presses with %g, with the fault %q", push, fault)
	}
	b.With(gripper, func(s *ststest.Servo) { s.Heat(61) })
	b.awaitFault("servo 6 (gripper) is at 61 °C")
	rig.Eventually(t, "the squeeze to end", func() bool { return b.Servo(gripper).Shaft.Push() == 0 })
	b.With(gripper, func(s *ststest.Servo) { s.Heat(65) })
	rig.Eventually(t, "the torque to go off", func() bool { return !b.Servo(gripper).Holding() })
}

func TestFreeingABlockedJointMovesNothing(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*bench, *arm){
		"a cancel":       func(b *bench, a *arm) { rig.Check(b.t, a.session.Stop(rig.Context(b.t))) },
		"an e-stop":      func(b *bench, _ *arm) { b.Run("estop") },
		"its own strain": func(b *bench, _ *arm) { b.awaitFault("servo 3 (elbow_flex) has strained") },
		"another servo's heat": func(b *bench, _ *arm) {
			b.With(0, func(s *ststest.Servo) { s.Heat(62) })
			b.awaitFault("shoulder_pan")
		},
		"another servo's silence": func(b *bench, _ *arm) {
			b.With(0, func(s *ststest.Servo) { s.Dead = true })
			b.awaitFault("shoulder_pan")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.Burden()
			b.start(releasedLimits...).release()
			arm := connect(t, b.Instance)
			rig.Eventually(t, "the sag", func() bool { return b.lead(elbow) == 20 })
			arm.pass(30) // for the runtime to weigh it
			b.With(elbow, func(s *ststest.Servo) { s.Shaft.Jam() })
			stood, sag := b.Servo(elbow).Position(), b.lead(elbow)
			arm.move(0.03, 0, 0, 1.5, 0, 0, 0.8)
			rig.Eventually(t, "strain", func() bool { return b.lead(elbow) > 80 })
			stop(b, arm)
			rig.Eventually(t, "the goal to come back", func() bool { return math.Abs(float64(b.lead(elbow)-sag)) <= 2 })
			arm.pass(5)
			b.With(elbow, func(s *ststest.Servo) { s.Shaft.Free() })
			b.With(0, func(s *ststest.Servo) { s.Heat(40); s.Dead = false })
			b.release()
			arm.pass(15)
			if s := b.Servo(elbow); math.Abs(float64(s.Position()-stood)) > 2 || s.TorqueCuts > 0 {
				t.Errorf("the joint went from %d to %d, with %d releases", stood, s.Position(), s.TorqueCuts)
			}
		})
	}
}
