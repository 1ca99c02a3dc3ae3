package gateway

import (
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// lockstepTick is the simulated time of one advance.
const lockstepTick = 20 * time.Millisecond

// simulation implements world.Simulation.
type simulation struct {
	*controlState
	catalog *catalog.Catalog
}

// snapshot holds one servo.Stepper's snapshot for each arm.
type snapshot [][]byte

func (s simulation) Advance(to world.Moment) {
	for arm, stepper := range s.steppers {
		// Counting from time zero keeps a period that does not divide the tick from drifting.
		due := to.SimTimeNS/int64(stepper.Period()) - stepper.NowNS()/int64(stepper.Period())
		stepper.Advance(int(due))
		s.executor.Drain(arm)
	}
	s.observe(to)
}

func (s simulation) Reset(to world.Reset) {
	if len(s.steppers) == 0 {
		s.executor.Home(func(err error) { s.machine.Done(rt.Now(), err) })
		return
	}
	if to.Seed != nil {
		s.seed = *to.Seed
	}
	s.executor.Forget()
	if saved, ok := to.Snapshot.(snapshot); ok {
		if err := s.restore(saved); err != nil {
			s.machine.Done(rt.Now(), err)
			return
		}
		if asker := s.open[to.SessionID]; asker != nil {
			s.recordState(asker.log, to.ClockNS-asker.frames.ClockOriginNS(), to.SnapshotToken, saved)
		}
	} else {
		for _, stepper := range s.steppers {
			stepper.Reset(s.seed)
		}
	}
	// A snapshot may hold motion whose action is over.
	for _, embodiment := range s.catalog.Manifest.Embodiments {
		s.executor.SafeStop(embodiment.ID)
	}
	s.observe(to.Moment)
}

func (s simulation) Snapshot() (any, error) {
	if len(s.steppers) == 0 {
		return nil, errors.New("snapshots need lockstep")
	}
	return s.save(), nil
}

func (c *controlState) save() (saved snapshot) {
	for _, stepper := range c.steppers {
		saved = append(saved, stepper.Snapshot())
	}
	return saved
}

func (c *controlState) restore(saved snapshot) error {
	for arm, stepper := range c.steppers {
		if err := stepper.Restore(saved[arm]); err != nil {
			return err
		}
	}
	return nil
}

// worldNow reads the clock that stamps messages.
func (c *controlState) worldNow() int64 {
	if len(c.steppers) == 0 {
		return rt.Now()
	}
	return c.machine.Moment().ClockNS
}

// servoTime turns the world clock into a servo's, which in lockstep a reset turns back.
func (c *controlState) servoTime(worldNS int64) int64 {
	if len(c.steppers) == 0 {
		return worldNS
	}
	moment := c.machine.Moment()
	return worldNS - moment.ClockNS + moment.SimTimeNS
}
