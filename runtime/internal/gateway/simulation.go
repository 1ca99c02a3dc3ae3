package gateway

import (
	"errors"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/hal"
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
	drivers map[string]hal.ArmDriver
	post    post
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
		s.resetInRealTime()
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

// resetInRealTime has outside simulators reset their arms, off the control thread, and then moves the others home.
func (s simulation) resetInRealTime() {
	arms := s.robot.Arms
	resetter := func(arm int) hal.Resetter {
		driver, _ := s.drivers[arms[arm].Driver].(hal.Resetter)
		return driver
	}
	go func() {
		failures := make([]error, len(arms))
		var asked sync.WaitGroup // all at once, since they may share a scene
		for arm := range arms {
			if driver := resetter(arm); driver != nil {
				asked.Go(func() { failures[arm] = driver.Reset(arms[arm].Device) })
			}
		}
		asked.Wait()
		s.post(func(c *controlState) {
			c.executor.Home(func(arm int) bool { return resetter(arm) != nil }, func(err error) {
				c.machine.Done(rt.Now(), errors.Join(append(failures, err)...))
			})
		})
	}()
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
