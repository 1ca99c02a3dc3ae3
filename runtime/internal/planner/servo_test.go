package planner_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/planner"
)

// follow runs a plan through the servo's step on an arm that obeys perfectly. It returns
// where the arm ends, and how far the tool strayed from the straight line.
func (r rig) follow(t *testing.T, from []float64, target kinematics.Pose, plan planner.Plan) (end []float64, strayed float64) {
	controller, err := motion.New(motion.Config{Groups: r.groups, Period: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	reading := hal.State{Position: slices.Clone(from), Velocity: make([]float64, len(from))}
	start := r.chain.Tool(from).Position
	line := target.Position.Sub(start)
	for tick := range int64(1000*plan.Times[len(plan.Times)-1]) + 500 {
		nowNS := (1 + tick) * 1e6
		if tick == 1 {
			controller.Apply(&motion.Order{Kind: motion.Follow, Epoch: 1, Times: plan.Times, Positions: plan.Positions}, nowNS)
		}
		controller.Sense(&reading, nil, nowNS)
		command := controller.Act(nowNS, nowNS+1e8)
		copy(reading.Position, command.Position)
		copy(reading.Velocity, command.Velocity)
		strayed = max(strayed, r.chain.Tool(reading.Position).Position.Sub(start).Cross(line).Norm()/(line.Norm()+1e-9))
		for report, ok := controller.NextReport(); ok; report, ok = controller.NextReport() {
			if report.Event == motion.Ended && report.Cause == motion.Completed {
				return reading.Position, strayed
			} else if report.Event == motion.Ended {
				t.Fatalf("the move to %v ended with %+v", target.Position, report)
			}
		}
	}
	t.Fatalf("the move to %v is half a second late", target.Position)
	return nil, 0
}

func TestServoFollowsPlansClosely(t *testing.T) {
	r, random := newRig(t, config.BuiltinTOML), rand.New(rand.NewPCG(3, 3))
	positions, worst := r.Device.Rest, 0.0
	for move := range 40 {
		target := upright(demoPoints[move%4])
		if move >= 8 {
			target = r.randomPose(random)
		}
		plan, err := r.MoveToPose(positions, target, 0)
		if err != nil && move >= 8 {
			continue // outside the box
		}
		var strayed float64
		positions, strayed = r.follow(t, positions, target, plan)
		if plan.Straight {
			worst = max(worst, strayed)
		}
		if miss := r.chain.Tool(positions).Position.Sub(target.Position).Norm(); miss > 1e-4 {
			t.Errorf("move %d ends %g m away", move, miss)
		}
	}
	if t.Logf("the tool strays by %.2f mm at most", worst*1000); worst > 0.005 {
		t.Fail()
	}
}
