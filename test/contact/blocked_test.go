package contact

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/controller"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

const stillRad = 0.002

// pushAndFree drives joint1 up and joint2 down into obstacles at a pose, stops, and takes the obstacles away.
func pushAndFree(r *robot, c *controller.Controller, s stop, pose [2]float64) {
	r.t.Helper()
	names := []string{"joint1", "joint2"}
	r.interrupt(s, []float64{pose[0] + 0.2, pose[1] - 0.2}, []float64{1.5, -1.5}, func() bool { return r.state.Applied[0] > pose[0]+0.12 })
	for i, name := range names {
		j := c.Joint(name)
		near(r.t, "after the "+s.name+", the command of "+name, j.Command, pose[i]+j.Sag(), stillRad)
		c.Change(name, func(j *controller.Joint) { j.Mark(); j.Free() })
	}
	r.pass(0.3)
	r.resume()
	for i, name := range names {
		stayed(r.t, "freed after the "+s.name, c.Joint(name), pose[i], stillRad)
	}
}

func TestAfterAnyStopTheCommandComesBackToABlockedJoint(t *testing.T) {
	t.Parallel()
	for _, s := range append(slices.Clone(stops), breach) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			r, c := serve(t, "two_joints.urdf", "", ideal("joint1", 0), ideal("joint2", 0))
			c.Change("joint1", func(j *controller.Joint) { j.Block(0.05) })
			c.Change("joint2", func(j *controller.Joint) { j.Block(-0.05) })
			pushAndFree(r, c, s, [2]float64{0.05, -0.05})
			r.move(0.2, 0.1)
			near(t, "after the next move, joint1", c.Joint("joint1").Position, 0.2, stillRad)
		})
	}
}

func TestRepeatedStopsDoNotMakeAHeavyArmCreep(t *testing.T) {
	t.Parallel()
	r, c := serve(t, "two_joints.urdf", "", heavy("joint1", 0, 0.03), heavy("joint2", 0, 0.05))
	pose := [2]float64{c.Joint("joint1").Position, c.Joint("joint2").Position}
	for _, s := range append(slices.Clone(stops), breach) {
		c.Change("joint1", (*controller.Joint).Jam)
		c.Change("joint2", (*controller.Joint).Jam)
		pushAndFree(r, c, s, pose)
	}
	for _, s := range []stop{halt, eStop, leave, halt} {
		s.cause(r)
		r.settle()
		r.resume()
	}
	stayed(t, "through stops at rest", c.Joint("joint1"), pose[0], stillRad)
	stayed(t, "through stops at rest", c.Joint("joint2"), pose[1], stillRad)
}

func TestAMoveThatEndsShortSaysSo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings string
		arrives  bool
	}{
		"by default":         {"", false},
		"within a tolerance": {"[arm.joint.joint2]\ntolerance_rad = 0.25", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, plant := serve(t, "two_joints.urdf", c.settings, heavy("joint1", 0, 0.05), heavy("joint2", 0, 0))
			r.move(0.2, 0.2) // sag and lag are no shortfall
			plant.Change("joint2", func(j *controller.Joint) { j.Block(0.4) })
			action := r.submit("move_joints", params{"q_rad": []float64{0.4, 0.6}})
			if err := action.Wait(rig.Context(t)); c.arrives {
				rig.Check(t, err)
				return
			}
			status := action.Status()
			said := regexp.MustCompile(`joint2.*?(\d\.\d+)`).FindStringSubmatch(status.Detail)
			if status.State != wire.Failed || said == nil {
				t.Fatalf("a move that ended 0.2 rad short: %+v", status)
			}
			near(t, "the distance in "+strconv.Quote(status.Detail), rig.Must(strconv.ParseFloat(said[1], 64))(t), 0.2, 0.01)
			r.settle()
			near(t, "the command of joint2", plant.Joint("joint2").Command, 0.4, stillRad)
		})
	}
}
