// Package tracking tests how the real binary follows streams, chunks and resent moves.
package tracking

import (
	"context"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const tickSeconds = 0.02 // in lockstep

type params = map[string]any

// robot is an instance, and a policy that holds its arm and gripper. The first joint starts at 0.
type robot struct {
	*rig.Instance
	t       *testing.T
	ctx     context.Context
	session *client.Session
	arm     *client.Arm
	state   client.JointState
	home    []float64

	panel  *sim.Panel
	cursor uint64
	writes []sim.Write // all that the driver has had, as of the last read

	furthestToolY float64 // of the states read
}

// clamping is the built-in robot under clamp. Replacements are those of rig.Robot.
func clamping(t *testing.T, replacements ...string) string {
	return rig.Robot(t, append(replacements, `on_violation = "reject"`, "max_action_rate_hz = 10000")...) + rig.Tolerant
}

func start(t *testing.T, config, binding string, args ...string) *robot {
	t.Parallel()
	r := &robot{Instance: rig.Start(t, rig.Options{Config: config, Args: args}), t: t, ctx: rig.Context(t)}
	r.panel = r.Panel("arm_01")
	r.session = r.Connect(client.Options{Binding: binding, Embodiments: []string{"arm_01", "gripper_01"}})
	r.arm = rig.Must(r.session.Arm(r.ctx, ""))(t)
	r.read()
	r.home = slices.Clone(r.state.Applied)
	return r
}

func lockstep(t *testing.T, replacements ...string) *robot {
	return start(t, clamping(t, replacements...), "shm", "--mode", "lockstep")
}

func (r *robot) read() {
	r.t.Helper()
	rig.Check(r.t, r.ctx.Err())
	rig.Check(r.t, r.arm.Read(r.ctx, &r.state))
	r.furthestToolY = max(r.furthestToolY, r.state.ToolPosition[1])
	var writes []sim.Write
	writes, r.cursor = r.panel.Writes(r.cursor)
	r.writes = append(r.writes, writes...)
}

func (r *robot) tick() {
	r.t.Helper()
	rig.Must(r.session.Tick(r.ctx, 1))(r.t)
	r.read()
}

// pose is home, with the first joints moved.
func (r *robot) pose(offsets ...float64) []float64 {
	pose := slices.Clone(r.home)
	for i, offset := range offsets {
		pose[i] += offset
	}
	return pose
}

// furthest is the first joint's highest command.
func (r *robot) furthest() (position float64) {
	for _, write := range r.writes {
		position = max(position, write.Position[0])
	}
	return position
}
