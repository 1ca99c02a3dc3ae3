package commands

import (
	"fmt"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func TestSetpointsTooFastForTheToolAreCounted(t *testing.T) {
	for _, control := range []string{"position", "velocity", "pose"} {
		for _, drops := range []bool{false, true} {
			t.Run(fmt.Sprint(control, ",dropped=", drops), func(t *testing.T) {
				t.Parallel()
				each(t, []string{"shm", "inline"}, func(t *testing.T, binding string) { streamTooFast(t, binding, control, drops) })
			})
		}
	}
}

func streamTooFast(t *testing.T, binding, control string, drops bool) {
	limits := "max_tool_speed_mps = 0.1"
	if drops {
		limits += "\nreject_fast_setpoints = true"
	}
	instance := start(t, "max_tool_speed_mps = 1.5", limits)
	a := join(t, instance, binding, "servo_arm_packed", wire.LatestWins)
	var state client.JointState
	rig.Check(t, rig.Must(instance.Connect(client.Options{Observer: true}).Arm(rig.Context(t), ""))(t).Read(rig.Context(t), &state))
	a.begin("servo_packed", control)
	seq, now := uint64(0), a.now()
	send := func(by float64) { // a tenth of a second after the last
		seq++
		p := state.ToolPosition
		a.send(seq, now+int64(seq)*100e6, map[string][]float64{
			"position": a.turned(1, by),
			"velocity": {0, 5 * by, 0, 0, 0, 0, 0},
			"pose":     slices.Concat([]float64{p[0], p[1] + by, p[2]}, state.ToolOrientation[:]),
		}[control])
	}
	for _, slow := range []float64{0, 0.0005} {
		send(slow)
		if got := a.through(seq); got.ClampedCount != 0 {
			t.Fatalf("a slow setpoint gave %+v", got)
		}
	}
	send(0.2)
	if drops {
		a.await("the count", func(s wire.ActionStatus) bool { return s.Stream.ClampedCount > 0 })
		send(0.001)
	}
	if got := a.through(seq); got.FramesApplied != 3 || got.ClampedCount != 1 {
		t.Errorf("%+v, want 3 applied and 1 counted", got)
	}
}
