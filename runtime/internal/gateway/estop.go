package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

const releaseTimeout = 2 * time.Second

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

func (g *Gateway) estopChanged(engaged bool, reason string) {
	g.estop.engaged = engaged
	if engaged {
		g.journal.add(g.Log.Warn().Str("reason", reason), "e-stop engaged; release it with `awp-edge estop --release`")
	} else {
		g.journal.add(g.Log.Info(), "e-stop released")
	}
}

func (g *Gateway) releaseEStop(ctx context.Context) error {
	answer := make(chan error, 1)
	g.thread.Post(func() {
		g.estop.tell(errors.New("another release took its place"))
		g.estop.answer = answer
		for arm := range g.servos { // an e-stop that was engaged just now is released too
			g.executor.Drain(arm)
		}
		if g.estop.engaged {
			g.executor.ReleaseEStop()
		} else {
			g.estop.tell(nil)
		}
	})
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return errors.New("a servo did not answer")
	}
}
