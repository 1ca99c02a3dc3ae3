package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/executor"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

const releaseTimeout = 2 * time.Second

// robot is the executor as the machine sees it.
type robot struct {
	*executor.Executor
	state *controlState
}

func (r robot) ReleaseEStop() { r.state.orderRelease() }

// orderRelease refuses what may have waited through a freeze. Its sender has been told that the
// e-stop stays engaged, may have engaged it again, and may be standing beside the arm.
func (c *controlState) orderRelease() {
	nowNS := rt.Now()
	if !c.pulse.alive() || c.thawedNS != 0 && nowNS-c.thawedNS < int64(controlPatience) {
		c.estop.ReleaseRefused(nowNS, "the runtime has just been frozen, so this request may be an old one: ask again")
		return
	}
	c.executor.ReleaseEStop()
}

// estopWatch is the machine as the executor sees it. It also answers the releases that come
// from the operator's socket, of which the machine knows nothing.
type estopWatch struct {
	*world.Machine
	engaged bool
	// answer has room for the verdict on the latest release.
	answer chan error
}

func (w *estopWatch) EStopReleased(nowNS int64, embodiments ...string) {
	w.Machine.EStopReleased(nowNS, embodiments...)
	w.tell(nil)
}

func (w *estopWatch) ReleaseRefused(nowNS int64, why string) {
	w.Machine.ReleaseRefused(nowNS, why)
	w.tell(errors.New(why))
}

func (w *estopWatch) tell(err error) {
	if w.answer != nil {
		w.answer <- err
		w.answer = nil
	}
}

func (c *controlState) engageEStop(reason string) {
	c.executor.EngageEStop(reason)
	c.machine.EStopEngaged(rt.Now(), "runtime", reason)
}

func (c *controlState) estopChanged(engaged bool, reason string) {
	c.estop.engaged = engaged
	c.recordEStop(estopChange{engaged, reason})
	if engaged {
		c.journal.add(c.log.Warn().Str("reason", reason), "e-stop engaged; release it with `awp-edge estop --release`")
	} else {
		c.journal.add(c.log.Info(), "e-stop released")
	}
}

func (g *Gateway) releaseEStop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	answer := make(chan error, 1)
	g.post(func(c *controlState) {
		if ctx.Err() != nil {
			return
		}
		c.estop.tell(errors.New("another release took its place"))
		c.estop.answer = answer
		for arm := range c.servos { // an e-stop that was engaged just now is released too
			c.executor.Drain(arm)
		}
		if c.estop.engaged {
			c.orderRelease()
		} else {
			c.estop.tell(nil)
		}
	})
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return errors.New("a servo or the control thread did not answer")
	}
}
