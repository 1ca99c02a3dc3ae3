package executor

import (
	"errors"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

var errHomingInterrupted = errors.New("the move to the rest pose was interrupted")

// Home moves every embodiment to its rest pose, as world.reset does to a simulation
// that runs in real time. It leaves out the arms that are placed already, and calls done once.
func (e *Executor) Home(placed func(arm int) bool, done func(error)) {
	waiting := 1
	var failures error
	arrive := func(err error) {
		failures = errors.Join(failures, err)
		if waiting--; waiting == 0 {
			done(failures)
		}
	}
	for _, l := range e.lanes {
		if l.forget(); !l.Limits.Placed() || placed(l.Arm.Index) { // a base stays where it is
			continue
		}
		waiting++
		l.homed = arrive
		if err := l.order(&motion.Order{Kind: motion.Move, Positions: l.Rest, SpeedScale: 1}); err != nil {
			l.endHoming(err)
		}
	}
	arrive(nil)
}

func (l *lane) endHoming(err error) {
	if homed := l.homed; homed != nil {
		l.homed = nil
		homed(err)
	}
}
