package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/wire"
)

// estopChange is the e-stop's state on its way from the control thread to the disk.
type estopChange struct {
	engaged bool
	reason  string
}

// keepEStop carries the e-stop from one run to the next. The servos have started as the record
// says, and add to it as they leave, in case the gateway could not. A lockstep world starts afresh.
func (g *Gateway) keepEStop() error {
	if g.Mode == wire.Lockstep {
		return nil
	}
	if reason, engaged := g.Dir.RecordedEStop(); engaged {
		g.engageEStop("since before the restart: " + cmp.Or(reason, "the reason is not known"))
	}
	g.estopChanges = make(chan estopChange, 1)
	g.background(func(ctx context.Context) {
		for ctx.Err() == nil || len(g.estopChanges) > 0 {
			select {
			case <-ctx.Done():
			case change := <-g.estopChanges:
				if err := g.storeEStop(change); err != nil {
					g.journal.add(g.Log.Error().Err(err), "a restart will not find the e-stop as it is now")
				}
			}
		}
	})
	return nil
}

func (g *Gateway) storeEStop(change estopChange) error {
	if err := g.claim.Lock.Check(); err != nil {
		return err // the directory may be another instance's
	}
	if change.engaged {
		return g.Dir.RecordEStop(change.reason)
	}
	return g.Dir.ForgetEStop()
}

// recordEStop never waits: only the control thread sends, and the newest change wins.
func (g *Gateway) recordEStop(change estopChange) {
	// Hardware always starts engaged, which is nothing to a simulation that runs here next.
	hardware := slices.ContainsFunc(g.Robot.Arms, func(arm config.Arm) bool { return !arm.Info.Simulated })
	// A computer that shuts down may signal a servo before its gateway.
	ending := slices.ContainsFunc(g.servos, func(s servo.Handle) bool { return s.Fault() == servo.ErrToldToEnd.Error() })
	if g.estopChanges == nil || change.engaged && (hardware || ending) {
		return
	}
	select {
	case <-g.estopChanges:
	default:
	}
	g.estopChanges <- change
}
