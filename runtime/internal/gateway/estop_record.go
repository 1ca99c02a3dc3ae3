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
func (g *Gateway) keepEStop(c *controlState) error {
	if g.Mode == wire.Lockstep {
		return nil
	}
	if reason, engaged := g.Dir.RecordedEStop(); engaged {
		c.engageEStop("since before the restart: " + cmp.Or(reason, "the reason is not known"))
	}
	changes := make(chan estopChange, 1)
	c.estopChanges = changes
	g.background(func(ctx context.Context) {
		for ctx.Err() == nil || len(changes) > 0 {
			select {
			case <-ctx.Done():
			case change := <-changes:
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
func (c *controlState) recordEStop(change estopChange) {
	// Hardware always starts engaged, which is nothing to a simulation that runs here next.
	hardware := slices.ContainsFunc(c.robot.Arms, func(arm config.Arm) bool { return !arm.Info.Simulated })
	// A computer that shuts down may signal a servo before its gateway.
	ending := slices.ContainsFunc(c.servos, func(s servo.Handle) bool { return s.Fault() == servo.ErrToldToEnd.Error() })
	if c.estopChanges == nil || change.engaged && (hardware || ending) {
		return
	}
	select {
	case <-c.estopChanges:
	default:
	}
	c.estopChanges <- change
}
