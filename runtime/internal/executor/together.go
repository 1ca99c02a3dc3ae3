package executor

import (
	"cmp"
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
	together := action.Verdict.Plan.(*actions.Plan).Together
	// Each partner's end comes back here, and all are to name the first cause.
	if e.togetherWhy == "" && len(together) > 0 {
		e.togetherWhy = joinDetails("it stopped together with "+action.Embodiment, cmp.Or(why, e.lanes[action.Embodiment].endingWhy))
		defer func() { e.togetherWhy = "" }()
	}
	for _, id := range together {
		if l := e.lanes[id]; l != nil && l.action != nil && l.action != action && l.action.SessionID == action.SessionID &&
			slices.Contains(l.plan().Together, action.Embodiment) {
			e.fail(l, wire.ReasonWorldError, e.togetherWhy)
		}
	}
}
