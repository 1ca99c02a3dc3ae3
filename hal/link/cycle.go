package link

import (
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

const (
	// looksPerPeriod is for a controller whose library is too old to ring.
	looksPerPeriod = 8
	// maxHaste is how much faster than rate_hz a controller may cycle, and so move the arm.
	maxHaste = 1.1
)

// clockedArm is an arm whose controller's states start the ticks.
type clockedArm struct {
	*arm
	periodNS int64
	// rings is whether the last state that was slept for came with a ring.
	rings bool
	// aheadNS is by how much the cycles up to cycleNS have outrun the fastest rate allowed.
	aheadNS, cycleNS int64
	errHasty         error
}

var _ hal.Clocked = (*clockedArm)(nil)

// AwaitCycle takes a state for a cycle only if it is dated after the last command was sent. The controller
// looks for a command after it has read the clock, so no command is replaced before it has been taken.
func (a *clockedArm) AwaitCycle(deadlineNS int64) (beganNS int64, began bool) {
	for slept := false; ; slept = true {
		link := a.link
		rung := !link.page.runtimeBell.ask()
		nowNS := rt.Now()
		news := a.listen(nowNS)
		if news && slept {
			a.rings = rung
		}
		if began = news && a.state.timeNS > a.sentNS; began || nowNS >= deadlineNS {
			a.link.page.runtimeBell.Store(0)
			a.pace(began, nowNS)
			return a.state.timeNS, began
		}
		if link != a.link {
			continue
		}
		napNS := deadlineNS - nowNS
		if !a.rings {
			napNS = min(napNS, a.periodNS/looksPerPeriod)
		}
		link.page.runtimeBell.nap(napNS)
	}
}

func (a *clockedArm) pace(began bool, nowNS int64) {
	a.aheadNS, a.cycleNS = max(a.aheadNS-(nowNS-a.cycleNS), 0), nowNS
	if began {
		a.aheadNS = min(a.aheadNS+int64(float64(a.periodNS)/maxHaste), 2*a.timeoutNS)
	}
}

// Read gives the state that AwaitCycle took. A newer one belongs to the next tick.
// Cycles may bunch up after a stall, but by no more than the longest stall that is no break.
func (a *clockedArm) Read(nowNS int64, state *hal.State) error {
	err := a.check(nowNS)
	if err == nil && a.aheadNS > a.timeoutNS {
		err = a.errHasty
	}
	return a.conclude(err, state)
}
