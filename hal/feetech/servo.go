package feetech

import (
	"fmt"
	"math"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/sts"
)

const (
	// A holding servo stands off its goal by up to this much, 5°, under the arm's weight. More is strain.
	maxSagTicks = 57
	// With LeRobot's gains, a gripper whose goal is this far into an object gives all the torque that LeRobot allows it.
	fullSqueezeTicks = 125
	// A servo is at rest once its goal has stayed, and its position within restTicks a reading, for restSeconds.
	restTicks, restSeconds = 1, 0.2
	// A checksum of one byte misses some damage, so a position must also be within reach of the last.
	maxTicksPerSecond, jitterTicks = 12000, 20
	// velocitySeconds smooths the differences of positions. The speed register's unit varies by firmware.
	velocitySeconds = 0.02

	// How long a sign of trouble must last. None counts on one reading alone.
	heatSeconds, errorSeconds, loadSeconds = 0.1, 0.03, 1.0
	// A hot servo is released this far above the limit, and is well again this far below it.
	heatMarginC = 5
)

type reading struct {
	holding        bool
	goal, position int
	loadPercent    int
	torqueLimit    int // 0.1 %
	celsius        int
	decivolts      int
	errorBits      byte
}

func readingOf(reply *sts.Reply) reading {
	return reading{
		holding: reply.Byte(sts.Torque) == 1, goal: reply.Signed(sts.Goal, 15), position: reply.Signed(sts.Position, 15),
		loadPercent: abs(reply.Signed(sts.Load, 10)) / 10, celsius: reply.Byte(sts.Temperature),
		decivolts: reply.Byte(sts.Voltage), errorBits: reply.ErrorBits, torqueLimit: reply.Word(sts.TorqueLimit),
	}
}

// lead is how far the goal is beyond the position.
func (r *reading) lead() int { return r.goal - r.position }

// maxLead is the lead that a joint may keep when nothing commands it.
func (j *joint) maxLead() int {
	if j.grasping {
		return fullSqueezeTicks
	}
	return maxSagTicks
}

func within(n, limit int) int { return min(max(n, -limit), limit) }

func abs(n int) int { return max(n, -n) }

func appendWord(entries []byte, word int) []byte { return append(entries, byte(word), byte(word>>8)) }

// streak counts the readings in a row that show something.
type streak int

func (s *streak) note(shown bool) {
	if *s++; !shown {
		*s = 0
	}
}

func (s streak) lasted(seconds, rateHz float64) bool { return float64(s) >= max(2, seconds*rateHz) }

// servo is a joint and what is known of it.
type servo struct {
	joint
	reading       // the last believable one
	readNS  int64 // its time, or 0
	fresh   bool  // it is from this cycle
	speed   float64
	// silent and astray are made once, so that a lost reply allocates nothing.
	silent, astray error

	hot, scorching, straining, complaining, limp, resting streak
	cooling                                               bool

	// sag is the lead that the servo had when it last rested without strain.
	sag int
	// abandoned is set from when the arm stops following until this servo is seen not to strain.
	abandoned bool

	// A goal is the command plus bias. The bias starts as the sag or the squeeze,
	// so that taking over a holding servo moves nothing, and it wears off as the command moves.
	bias, commanded int
}

func newServo(j joint) servo {
	return servo{
		joint:  j,
		silent: fmt.Errorf("%v does not answer: check its cable and the power: %w", j, hal.ErrNoSample),
		astray: fmt.Errorf("%v reports an impossible position: power it off and on, then run lerobot-calibrate: %w", j, hal.ErrNoSample),
	}
}

// take returns why a reply is no sample.
func (s *servo) take(reply *sts.Reply, nowNS int64, o *options) error {
	if s.fresh = false; !reply.Answered {
		return s.silent
	}
	r, seconds := readingOf(reply), float64(max(nowNS-s.readNS, 1))/1e9
	moved := math.Remainder(float64(r.position-s.position), sts.Ticks)
	if r.position < 0 || r.position >= sts.Ticks || s.readNS != 0 && math.Abs(moved) > jitterTicks+maxTicksPerSecond*seconds {
		return s.astray
	}
	if s.readNS != 0 {
		s.speed += (moved*s.scale - s.speed*seconds) / (seconds + velocitySeconds)
	}
	s.resting.note(r.goal == s.goal && abs(r.position-s.position) <= restTicks)
	switch {
	case !r.holding:
		s.sag = 0
	case s.readNS == 0, s.resting.lasted(restSeconds, o.RateHz) && abs(r.lead()) <= maxSagTicks:
		s.sag = within(r.lead(), maxSagTicks)
	}
	if s.grasping {
		r.errorBits &^= sts.Overload // any firm grasp sets it, perhaps until the power is cycled
	}
	s.reading, s.readNS, s.fresh = r, nowNS, true
	s.hot.note(r.celsius >= o.MaxTemperatureC)
	s.scorching.note(r.celsius >= o.MaxTemperatureC+heatMarginC)
	s.straining.note(!s.grasping && r.loadPercent >= o.MaxLoadPercent)
	s.complaining.note(r.errorBits != 0)
	s.limp.note(!r.holding)
	s.cooling = s.hot.lasted(heatSeconds, o.RateHz) || s.cooling && r.celsius > o.MaxTemperatureC-heatMarginC
	return nil
}

func (s *servo) tooHotToHold(o *options) bool { return s.scorching.lasted(heatSeconds, o.RateHz) }

// ailment is the servo's standing fault, if any.
func (s *servo) ailment(o *options) error {
	switch {
	case s.cooling:
		return fmt.Errorf("%v is at %d °C: support the arm, which it lets go at %d °C, and let it cool to %d °C",
			s.joint, s.celsius, o.MaxTemperatureC+heatMarginC, o.MaxTemperatureC-heatMarginC)
	case s.complaining.lasted(errorSeconds, o.RateHz):
		return fmt.Errorf("%v reports %s, at %.1f V and %d %% load",
			s.joint, strings.Join(sts.ErrorNames(s.errorBits), " and "), float64(s.decivolts)/10, s.loadPercent)
	case s.straining.lasted(loadSeconds, o.RateHz):
		return fmt.Errorf("%v has strained at %d %% load for %g s: clear what blocks it", s.joint, s.loadPercent, loadSeconds)
	}
	return nil
}

// keptLead is the lead that moves nothing and drops nothing: the squeeze, or else the sag.
func (s *servo) keptLead() int {
	if s.grasping || abs(s.lead()) <= maxSagTicks {
		return within(s.lead(), s.maxLead())
	}
	return s.sag
}

// relief is the goal that ends the strain of a servo which follows no command, if it needs one.
func (s *servo) relief(o *options) (goal int, needed bool) {
	switch {
	case abs(s.lead()) <= maxSagTicks:
		s.abandoned = false
	case s.grasping:
		return s.clamp(s.position), s.cooling
	case s.ailment(o) != nil, s.abandoned && s.resting.lasted(restSeconds, o.RateHz):
		return s.clamp(s.position + s.sag), true
	}
	return 0, false
}

func (s *servo) goalFor(radians float64) int {
	ticks := s.ticks(radians)
	wear := abs(ticks - s.commanded)
	if !s.grasping {
		wear = min(wear, 1) // more would add to the joint's speed
	}
	s.commanded, s.bias = ticks, s.bias-within(s.bias, wear)
	return s.clamp(s.commanded + s.bias)
}
