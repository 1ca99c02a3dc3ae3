package feetech

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/sts"
	"github.com/awp-edge/awp-edge/rt"
)

const (
	// readShare is the part of a period that Read waits for replies.
	readShare = 0.75
	// reopenEveryNS paces the attempts to find an unplugged adapter.
	reopenEveryNS = 250e6
	// After this long without any reply, the servos may be another arm's.
	strangersAfterNS = 1e9
	// acceleration is what LeRobot sets, so that the arm moves as in its datasets.
	acceleration = 254
	// Torque comes on only when the servo's goal is this near to where it stands.
	seatedTicks   = 12
	engageSeconds = 2
	// Under the e-stop, the arm follows a command at rest for this long without a good reading.
	blindSeconds = 0.1
)

var (
	errSilence    = fmt.Errorf("no servo answers: check the arm's power and cable: %w", hal.ErrNoSample)
	errUnverified = fmt.Errorf("the servos are back, and their calibration is being checked: %w", hal.ErrNoSample)
)

// arm is passive or following. It is passive at first, and after a fault that keeps the readings
// from the runtime, which then cannot bring a command back to a blocked joint. Each servo stays limp
// or holding, the driver ends any strain, and the command follows the readings.
// Writes are unconfirmed, so each one is derived afresh from what the servos last reported.
type arm struct {
	options
	servos  []servo
	ids     []byte
	replies []sts.Reply
	entries []byte

	bus      *sts.Bus // nil while unplugged
	lost     error    // why bus is nil
	reopenNS int64
	verified bool
	heardNS  int64

	following bool
	// sighted is set when this cycle's Read was good, and seated when it was passive too, so that the command equals it.
	sighted, seated bool
	engaging, blind streak

	dynamics []hal.Dynamics
}

func newArm(s settings, bus *sts.Bus, dynamics []hal.Dynamics) *arm {
	a := &arm{dynamics: dynamics, options: s.options, bus: bus, verified: true, replies: make([]sts.Reply, len(s.joints)), entries: make([]byte, 0, 4*len(s.joints))}
	for _, j := range s.joints {
		a.servos, a.ids = append(a.servos, newServo(j)), append(a.ids, j.id)
	}
	return a
}

func (a *arm) Read(nowNS int64, state *hal.State) error {
	a.sighted, a.seated = false, false
	deadlineNS := rt.Now() + int64(readShare*1e9/a.RateHz)
	if !a.verified {
		return a.reconnect(nowNS, deadlineNS)
	}
	if err := a.bus.Poll(a.ids, a.replies, deadlineNS); err != nil {
		return a.unplugged(err)
	}
	var missed, ailment error
	for i := range a.servos {
		missed = cmp.Or(missed, a.servos[i].take(&a.replies[i], nowNS, &a.options))
		ailment = cmp.Or(ailment, a.servos[i].ailment(&a.options))
	}
	if a.anyAnswered() {
		a.heardNS = nowNS
	} else if missed = errSilence; a.heardNS != 0 && nowNS-a.heardNS > strangersAfterNS {
		a.verified = false
		a.turnPassive()
	}
	if err := cmp.Or(a.protect(), ailment, a.checkTorque(), missed); err != nil {
		return err
	}
	for i := range a.servos {
		s := &a.servos[i]
		state.Position[i], state.Velocity[i] = s.radians(s.position), s.speed
	}
	state.Passive, a.seated, a.sighted = !a.following, !a.following, true
	return nil
}

// Dynamics implements hal.Sluggish.
func (a *arm) Dynamics() []hal.Dynamics { return a.dynamics }

func (a *arm) turnPassive() {
	for i := range a.servos {
		a.servos[i].abandoned = a.servos[i].abandoned || a.following
	}
	a.following = false
}

func (a *arm) anyAnswered() bool {
	return slices.ContainsFunc(a.replies, func(r sts.Reply) bool { return r.Answered })
}

// checkTorque refuses a limp servo that should be following, or that torque would pull into its range.
func (a *arm) checkTorque() error {
	for i := range a.servos {
		switch s := &a.servos[i]; {
		case a.following && s.limp.lasted(0, a.RateHz):
			a.turnPassive()
			return fmt.Errorf("%v has lost its torque, as after a dip in the power", s.joint)
		case !a.following && s.fresh && !s.holding && abs(s.position-s.clamp(s.position)) > maxSagTicks:
			return fmt.Errorf("%v stands at %d, outside its calibrated range of %d to %d: move it back by hand", s.joint, s.position, s.low, s.high)
		}
	}
	return nil
}

// protect releases a servo that is too hot, bounds a grasp's torque, and ends strain while the arm is passive.
func (a *arm) protect() error {
	var err error
	for i := range a.servos {
		switch s := &a.servos[i]; {
		case !s.fresh || !s.holding:
		case s.tooHotToHold(&a.options):
			err = cmp.Or(err, a.send(sts.Torque, 1, append(a.entries, s.id, 0)))
		case !a.following:
			if goal, needed := s.relief(&a.options); needed {
				err = cmp.Or(err, a.send(sts.Goal, 2, appendWord(append(a.entries, s.id), goal)))
			}
		case s.grasping && s.torqueLimit > 10*a.MaxLoadPercent:
			err = cmp.Or(err, a.send(sts.TorqueLimit, 2, appendWord(append(a.entries, s.id), 10*a.MaxLoadPercent)))
		}
	}
	return err
}

func (a *arm) Write(_ int64, command *hal.Command) error {
	if !a.following {
		if command.EStopped {
			a.engaging = 0
		} else if a.seated {
			return a.engage()
		}
		return nil
	}
	entries := a.entries
	for i := range a.servos {
		// A goal may turn torque on. So a limp servo gets none, and under the e-stop none is repeated.
		s := &a.servos[i]
		if goal := s.goalFor(command.Position[i]); s.holding && !s.tooHotToHold(&a.options) && (goal != s.goal || !command.EStopped) {
			entries = appendWord(append(entries, s.id), goal)
		}
	}
	moving := slices.ContainsFunc(command.Velocity, func(v float64) bool { return v != 0 })
	if a.blind.note(command.EStopped && !a.sighted && !moving); a.blind.lasted(blindSeconds, a.RateHz) {
		a.turnPassive()
	}
	return a.send(sts.Goal, 2, entries)
}

// engage takes a limp servo through one step a cycle: its goal becomes its position, and only
// when that has been read back does its torque come on.
func (a *arm) engage() error {
	var waiting *servo
	for i := range a.servos {
		if s := &a.servos[i]; !s.holding {
			waiting = s
		}
	}
	if a.engaging.note(waiting != nil); a.engaging.lasted(engageSeconds, a.RateHz) {
		return fmt.Errorf("%v does not turn its torque on", waiting.joint)
	}
	a.following = waiting == nil
	var err error
	for i := range a.servos {
		s := &a.servos[i]
		s.commanded, s.bias = s.position, 0
		switch here := s.clamp(s.position); {
		case s.holding:
			s.bias = s.keptLead()
		case a.engaging > 1 && abs(s.goal-here) <= seatedTicks:
			err = cmp.Or(err, a.send(sts.Torque, 1, append(a.entries, s.id, 1)))
		default:
			err = cmp.Or(err, a.send(sts.Acceleration, 3, appendWord(append(a.entries, s.id, acceleration), here)))
		}
	}
	return err
}

func (a *arm) send(address, count int, entries []byte) error {
	if a.bus == nil {
		return a.lost
	}
	if err := a.bus.SyncWrite(address, count, entries); err != nil {
		return a.unplugged(err)
	}
	return nil
}

// unplugged lets go of the port at once, so that the adapter gets its old name when it returns.
func (a *arm) unplugged(cause error) error {
	_ = a.bus.Close()
	a.bus, a.verified = nil, false
	a.turnPassive()
	a.lost = fmt.Errorf("%w: plug the arm's USB cable back in", cause)
	return a.lost
}

// reconnect spends a cycle on finding the same arm again.
func (a *arm) reconnect(nowNS, deadlineNS int64) error {
	if a.bus == nil {
		if nowNS >= a.reopenNS {
			a.reopenNS = nowNS + reopenEveryNS
			a.bus, a.lost = sts.Open(a.Port, a.Baud)
		}
		return cmp.Or(a.lost, errUnverified)
	}
	if err := a.bus.SyncRead(a.ids, sts.Model, storedBytes, a.replies, deadlineNS); err != nil {
		return a.unplugged(err)
	}
	if !a.anyAnswered() {
		return errSilence
	}
	for i := range a.servos {
		if !a.replies[i].Answered {
			return a.servos[i].silent
		}
		if err := a.servos[i].checkStored(&a.replies[i]); err != nil {
			return err
		}
	}
	a.verified, a.heardNS = true, nowNS
	return errUnverified
}

func (a *arm) Close() error {
	if a.bus == nil {
		return nil
	}
	return a.bus.Close()
}
