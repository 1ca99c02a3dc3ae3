package feetech

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/internal/sts"
	"github.com/awp-edge/awp-edge/internal/sts/ststest"
)

type emulated = ststest.Servo

func TestContract(t *testing.T) {
	haltest.Arm(t, func(t *testing.T) haltest.ArmRig {
		return haltest.ArmRig{Driver: Driver{}, Config: newRig(t).config}
	})
}

func TestTorqueComesOnWhereTheArmWasLeft(t *testing.T) {
	r := newRig(t).open()
	r.With(1, func(s *emulated) { s.Place(1000) })
	r.until("the new pose", func(error) bool { return r.state.Position[1] < -1.5 })
	r.run(5)
	if r.Servo(1).Holding() {
		t.Error("torque came on under the e-stop")
	}
	r.release().run(5)
	r.expectGentle(0)
}

func TestTorqueWaitsForTheGoalToBeReadBack(t *testing.T) {
	r := newRig(t).open()
	r.With(2, func(s *emulated) { s.LosesGoals = true })
	r.command.EStopped = false
	r.untilError("servo 3 (elbow_flex) does not turn its torque on")
	if r.Servo(2).Holding() {
		t.Error("torque came on with a goal of zero")
	}
}

func TestAttachingToAHoldingArmMovesNothing(t *testing.T) {
	r := newRig(t)
	r.Each(func(s *emulated) { s.Shaft.Weight = 125; s.Hold() })
	before := r.goals()
	for range 3 {
		r.open().release().run(5)
		r.command.EStopped = true
		r.run(5)
		r.release().run(5)
		r.close()
		must(t, Driver{}.MakeSafe(r.config))
	}
	if r.goals() != before {
		t.Errorf("the goals crept from %v to %v", before, r.goals())
	}
	r.expectGentle(25)

	r.open().release()
	for range 40 {
		r.command.Position[0] += 2 * radiansPerTick
		r.run(1)
	}
	r.until("the goal to equal the command", func(error) bool { return r.goals()[0] == before[0]-25+80 })
}

func TestRefusesServosThatDisagreeWithTheFile(t *testing.T) {
	for want, change := range map[string]func(*emulated){
		"has homing offset 100 and range 905 to 3230, but the calibration file says -100": func(s *emulated) { s.Calibrate(100, 905, 3230) },
		"has homing offset -100 and range 0 to 4095":                                      func(s *emulated) { s.Calibrate(-100, 0, 4095) },
		"is in mode 1":    func(s *emulated) { s.Memory[sts.Mode] = 1 },
		"is model 1284":   func(s *emulated) { s.SetWord(sts.Model, 1284) },
		"does not answer": func(s *emulated) { s.Dead = true },
	} {
		r := newRig(t)
		r.With(3, change)
		_, err := Driver{}.Open(r.config)
		expectError(t, err, "servo 4 (wrist_flex) "+want)
	}
}

func TestRidesOutBadReplies(t *testing.T) {
	r := newRig(t).open().release()
	r.run(5)
	truth := slices.Clone(r.state.Position)
	for mishap := range ststest.Mishaps {
		r.Afflict(mishap, 0.01/float64(ststest.Mishaps))
	}
	for range 4000 {
		if r.run(1); !slices.Equal(r.state.Position, truth) {
			t.Fatalf("read %v; the arm is at %v", r.state.Position, truth)
		}
	}
	for mishap := range ststest.Mishaps {
		if r.Afflict(mishap, 0) == 0 {
			t.Errorf("mishap %d never happened", mishap)
		}
	}
	r.expectGentle(0)
}

func TestALateReplyIsNoSample(t *testing.T) {
	r := newRig(t).open()
	r.Afflict(ststest.Late, 1)
	for range 3 {
		if err := r.cycle(); !errors.Is(err, hal.ErrNoSample) {
			t.Fatalf("a reply to the request before gave %v", err)
		}
	}
	r.Afflict(ststest.Late, 0)
	r.Afflict(ststest.Split, 1)
	r.run(3)
}

func TestAnUnreachablePositionIsNoSample(t *testing.T) {
	r := newRig(t).open()
	r.With(4, func(s *emulated) { s.Place(100) })
	if err := r.cycle(); !errors.Is(err, hal.ErrNoSample) {
		t.Errorf("half a turn in one period gave %v", err)
	}
}

func TestNeverCommandsAcrossTheWrap(t *testing.T) {
	r := newRig(t).open().release()
	for radians, want := range map[float64][2]int{1e30: {3292, 4063}, -4: {758, 32}} {
		r.command.Position[0], r.command.Position[4] = radians, radians
		r.until("clamped goals", func(error) bool { return [2]int{r.goals()[0], r.goals()[4]} == want })
	}
}

func TestALimpJointOutsideItsRangeGetsNoTorque(t *testing.T) {
	r := newRig(t).open()
	r.With(0, func(s *emulated) { s.Place(4000) })
	r.untilError("servo 1 (shoulder_pan) stands at 4000, outside its calibrated range")
	r.With(0, func(s *emulated) { s.Place(3000) })
	r.release().expectGentle(0)
}

func TestHeatBoundsHolding(t *testing.T) {
	r := newRig(t).open().release()
	r.With(1, func(s *emulated) { s.Heat(61) })
	r.untilError("servo 2 (shoulder_lift) is at 61 °C")
	r.expectGentle(0)

	r.With(0, func(s *emulated) { s.Dead = true }) // which must not keep the hot one on
	r.With(1, func(s *emulated) { s.Heat(65) })
	r.until("the release", func(error) bool { return !r.Servo(1).Holding() })
	r.With(0, func(s *emulated) { s.Dead = false })
	r.With(1, func(s *emulated) { s.Heat(58); s.Place(1500) })
	r.untilError("is at 58 °C")
	if r.Servo(1).Holding() || !r.Servo(2).Holding() {
		t.Error("only the hot servo should be limp")
	}
	r.With(1, func(s *emulated) { s.Heat(55) })
	r.release().run(5)
	if s := r.Servo(1); !s.Holding() || s.Goal() != 1500 {
		t.Errorf("the fallen joint is told %d", s.Goal())
	}
}

func TestABlockedServoStopsStraining(t *testing.T) {
	r := newRig(t).open().release()
	r.With(2, func(s *emulated) { s.Shaft.Jam() })
	r.command.Position[2] -= 0.4
	r.untilError("servo 3 (elbow_flex) has strained at 100 % load")
	r.until("relief", func(err error) bool { return err == nil })
	r.release().run(5)
	if s := r.Servo(2); s.Goal() != s.Position() || !s.Holding() {
		t.Errorf("it stands at %d and is told %d", s.Position(), s.Goal())
	}
}

func TestFollowsUnderTheEStopAndRepeatsNoGoal(t *testing.T) {
	r := newRig(t).open().release()
	want := r.goals()[2] + 30
	r.command.EStopped = true
	r.run(20)
	r.command.Position[2] += 30 * radiansPerTick
	r.until("the new goal", func(error) bool { return r.goals()[2] == want })
	r.run(2)
	r.With(2, func(s *emulated) { s.Dead = true })
	_ = r.cycle()
	r.With(2, func(s *emulated) { s.Dead = false; s.Reboot() })
	must(t, r.arm.Write(r.nowNS, &r.command))
	r.untilError("has lost its torque")
}

func TestFaultsNameTheServo(t *testing.T) {
	for want, change := range map[string]func(*emulated){
		"reports bad voltage and overload": func(s *emulated) { s.ErrorBits = 0x21 },
		"does not answer":                  func(s *emulated) { s.Dead = true },
		"has lost its torque":              func(s *emulated) { s.Reboot(); s.LosesGoals = true },
	} {
		r := newRig(t).open().release()
		r.With(4, change)
		r.untilError("servo 5 (wrist_roll) " + want)
	}
}

func TestMakeSafeGetsPastADeadServo(t *testing.T) {
	r := newRig(t)
	r.Each(func(s *emulated) { s.Hold(); s.Shaft.Jam(); s.SetWord(sts.Goal, s.Position()+400) })
	r.With(0, func(s *emulated) { s.Dead = true })
	r.With(5, (*emulated).Reboot)
	expectError(t, Driver{}.MakeSafe(r.config), "servo 1 (shoulder_pan) did not confirm")
	for i := 1; i < 5; i++ {
		if s := r.Servo(i); s.Goal()-s.Position() != maxSagTicks || !s.Holding() {
			t.Errorf("servo %d stands at %d and is told %d", i+1, s.Position(), s.Goal())
		}
	}
	if r.Servo(5).Holding() {
		t.Error("a limp servo got torque")
	}
}

func TestMakeSafeMovesNoArmThatDisagreesWithTheFile(t *testing.T) {
	r := newRig(t)
	r.With(5, func(s *emulated) {
		s.Calibrate(0, 500, 1900)
		s.Place(1000)
		s.Hold()
		s.Shaft.Jam()
		s.SetWord(sts.Goal, 600)
	})
	must(t, Driver{}.MakeSafe(r.config))
	if goal := r.goals()[5]; goal != 1000-maxSagTicks {
		t.Errorf("a servo at 1000 is told %d", goal)
	}
}

func TestRecoversFromUnpluggingButNotWithAnotherArm(t *testing.T) {
	r := newRig(t).open().release()
	r.Unplug()
	r.untilError("is not there")
	r.With(0, func(s *emulated) { s.Calibrate(-1470, 700, 3292) })
	r.Plug()
	r.untilError("servo 1 (shoulder_pan) has homing offset -1470 and range 700")
	r.With(0, func(s *emulated) { s.Calibrate(-1470, 758, 3292) })
	r.release().run(5)
	r.expectGentle(0)
}

func TestRecoversFromAPowerCut(t *testing.T) {
	r := newRig(t).open().release()
	r.Each(func(s *emulated) { s.Dead = true; s.Reboot(); s.Place(2500) })
	r.untilError("no servo answers")
	r.command.EStopped = true
	r.nowNS += 2e9
	r.untilError("no servo answers")
	r.Each(func(s *emulated) { s.Dead = false })
	r.release().run(5)
	r.expectGentle(0)
}

func TestVelocityIsThatOfThePositions(t *testing.T) {
	s, o := newServo(joint{scale: radiansPerTick}), options{RateHz: rateHz}
	r := newRig(t)
	bus, err := sts.Open(r.Port, sts.DefaultBaud)
	must(t, err)
	defer bus.Close()
	for tick := range 30 {
		r.With(0, func(s *emulated) { s.Place(100 - 10*tick) }) // across the wrap
		reply, err := bus.Insist(1, sts.Torque, sts.PollBytes, 10*patience)
		must(t, errors.Join(err, s.take(&reply, int64(1+tick)*1e7, &o)))
	}
	if want := -1000 * radiansPerTick; math.Abs(s.speed-want) > 1e-3 {
		t.Errorf("%g rad/s, not %g", s.speed, want)
	}
}
