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
	gateway *Gateway
}

func (r robot) ReleaseEStop() { r.gateway.orderRelease() }

// orderRelease refuses what may have waited through a freeze. Its sender has been told that the
// e-stop stays engaged, may have engaged it again, and may be standing beside the arm.
func (g *Gateway) orderRelease() {
	nowNS := rt.Now()
	if !g.ControlAlive() || g.thawedNS != 0 && nowNS-g.thawedNS < int64(controlPatience) {
		g.estop.ReleaseRefused(nowNS, "the runtime has just been frozen, so this request may be an old one: ask again")
		return
	}
	g.executor.ReleaseEStop()
}

// estopWatch is the machine as the executor sees it. It also answers the releases that come
// from the operator's socket, of which the machine knows nothing. The control thread owns it.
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

// engageEStop belongs to the control thread, or comes before its start.
func (g *Gateway) engageEStop(reason string) {
	g.executor.EngageEStop(reason)
	g.machine.EStopEngaged(rt.Now(), "runtime", reason)
}

func (g *Gateway) estopChanged(engaged bool, reason string) {
	g.estop.engaged = engaged
	g.recordEStop(estopChange{engaged, reason})
	if engaged {
		g.journal.add(g.Log.Warn().Str("reason", reason), "e-stop engaged; release it with `awp-edge estop --release`")
	} else {
		g.journal.add(g.Log.Info(), "e-stop released")
	}
}

func (g *Gateway) releaseEStop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	answer := make(chan error, 1)
	g.thread.Post(func() {
		if ctx.Err() != nil {
			return
		}
		g.estop.tell(errors.New("another release took its place"))
		g.estop.answer = answer
		for arm := range g.servos { // an e-stop that was engaged just now is released too
			g.executor.Drain(arm)
		}
		if g.estop.engaged {
			g.orderRelease()
		} else {
			g.estop.tell(nil)
		}
	})
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return errors.New("a servo or the control thread did not answer")
	}
}
