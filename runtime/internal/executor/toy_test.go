package executor

import (
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

var stretch = &actions.Type{
	Name: "stretch", Description: "Put every joint at zero.", For: []config.Kind{config.Manipulator}, Duration: wire.DurationExtended,
	Params: map[string]any{"type": "object"},
	Check: func(r *actions.Request) world.Verdict {
		return world.Verdict{Plan: &actions.Plan{Order: motion.Order{Kind: motion.Move, Positions: make([]float64, len(r.JointNames))}}}
	},
}

func TestAnActionIsOneFileAndOneLine(t *testing.T) {
	before := actions.Table
	t.Cleanup(func() { actions.Table = before })
	actions.Table = append(slices.Clone(before), stretch)

	b := newBench(t)
	if offered := b.robot.Manifest.Embodiments[0].ActionTypes; !slices.Contains(offered, "stretch") {
		t.Fatalf("the arm is offered %q", offered)
	}
	b.start(1, "stretch", `{}`)
	b.expectOrders(0, motion.Move)
	b.report(0, motion.Report{Event: motion.Started, Epoch: 1}, motion.Report{Event: motion.Ended, Cause: motion.Completed, Epoch: 1})
	b.expect("started 1", "ended 1 ")
}
