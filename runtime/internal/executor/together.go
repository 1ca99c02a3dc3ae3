package executor

import (
	"slices"

	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// stopPartners fails the actions that were submitted together with one that has stopped short.
func (e *Executor) stopPartners(action *world.Action, why string) {
	if action == nil {
		return
	}
	for _, id := range action.Verdict.Plan.(*actions.Plan).Together {
		if l := e.lanes[id]; l != nil && l.action != nil && l.action != action && l.action.SessionID == action.SessionID &&
			slices.Contains(l.plan().Together, action.Embodiment) {
			e.fail(l, wire.ReasonWorldError, joinDetails("it stopped together with "+action.Embodiment, why))
		}
	}
}
