// Package collisions tests the real binary's collision checks, with Coal as the judge.
package collisions

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/coal"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// wall is in the way of an arm that turns its first joint by one radian.
const wall = "[[obstacle]]\nid = 'wall'\nbox_min_m = [-1, 0.35, 0]\nbox_max_m = [1, 0.4, 1.5]\n"

// cell is a published robot beside the wall, and the commands that have reached its driver.
type cell struct {
	*rig.Instance
	t       *testing.T
	judge   coal.Scene
	session *client.Session
	arm     *client.Arm
	state   client.JointState
	panel   *sim.Panel
	cursor  uint64
	writes  []sim.Write
	// rest and beyond are poses of the arm on either side of the wall.
	rest, beyond []float64
}

func start(t *testing.T, robot coal.Robot, settings ...string) *cell {
	config := strings.NewReplacer(settings...).Replace(robot.Config(coal.Table + wall))
	c := &cell{Instance: rig.Start(t, rig.Options{Config: config + rig.Tolerant}), t: t}
	c.session = c.Connect(client.Options{Binding: "shm"})
	c.arm, c.panel = rig.Must(c.session.Arm(rig.Context(t), ""))(t), c.Panel("arm_01")
	c.judge = coal.Scene{Config: config, Joints: slices.Clone(c.arm.JointNames)}
	if robot.Name == "panda" {
		c.judge.Joints = append(c.judge.Joints, "panda_finger_joint1")
	}
	c.read()
	c.rest, c.beyond = slices.Clone(c.state.Applied), slices.Clone(c.state.Applied)
	c.beyond[0] += 1.2
	return c
}

func (c *cell) read() {
	rig.Check(c.t, c.arm.Read(rig.Context(c.t), &c.state))
	writes, next := c.panel.Writes(c.cursor)
	c.writes, c.cursor = append(c.writes, writes...), next
}

func (c *cell) commanded() (poses [][]float64) {
	for _, write := range c.writes {
		poses = append(poses, write.Position)
	}
	return poses
}

func TestAnArmStreamedIntoAWallStopsNearItSaysWhyAndComesAway(t *testing.T) {
	for _, robot := range coal.Robots(t)[:2] {
		t.Run(robot.Name, func(t *testing.T) {
			c := start(t, robot)
			if !c.Output.Has("not checked for collisions: links with no geometry") {
				t.Error("the log names no link")
			}
			if _, err := c.arm.Move(rig.Context(t), c.beyond, 1); err == nil || !regexp.MustCompile(`the move would collide.* wall[^;]*; choose another goal[^;]*$`).MatchString(err.Error()) {
				t.Errorf("a move through the wall: %v", err)
			}
			rig.StaysAt(t, c.panel, 0, rig.AwaitRest(t, c.panel).Position)
			c.read()
			servo := rig.Must(c.arm.ServoWith(rig.Context(t), client.ServoOptions{Mode: "track"}))(t)
			stream := func(target []float64) {
				c.read() // ticks from before do not count
				for from := len(c.writes); len(c.writes) < from+2000; c.read() {
					rig.Check(t, servo.Send(target))
				}
			}
			stream(c.beyond)
			rig.Eventually(t, "the status to name the wall", func() bool {
				rig.Check(t, servo.Send(c.beyond))
				status := c.Run("status")
				return strings.Contains(status, "held back from a collision") && strings.Contains(status, "mm from wall")
			})
			pressed := len(c.writes) - 1
			if stream(c.rest); math.Abs(c.state.Applied[0]-c.rest[0]) > 1e-3 {
				t.Errorf("it came back to %v", c.state.Applied)
			}
			poses := c.commanded()
			metres, contacts := c.judge.Distances(t, [][]float64{poses[pressed], poses[0]})[0], c.judge.Contacts(t, poses)
			if t.Logf("it stopped %.1f mm from the wall, with %d contacts", 1e3*metres, contacts); metres < 0.005 || metres > 0.03 || contacts > 0 {
				t.Fail()
			}
		})
	}
}

func TestAQueuedMoveIsJudgedFromWhereItStarts(t *testing.T) {
	c := start(t, coal.Panda(t), "[-1, 0.35, 0]", "[0.35, 0.3, 0]") // the wall is now a post
	folded := func(turn float64) []float64 { return []float64{turn, -0.9, 0, -2.6, 0, 2.2, 0.785} }
	c.beyond[0] = 1.5
	var moves []*client.Action
	for _, target := range [][]float64{folded(0), folded(1.5), c.beyond, c.rest} {
		request := client.Request{Type: "move_joints", Params: map[string]any{"q_rad": target}, Preempt: wire.PreemptQueue, BasisNS: client.NoBasis}
		moves = append(moves, rig.Must(c.session.Submit(rig.Context(t), request))(t))
	}
	rig.Check(t, moves[2].Wait(rig.Context(t)))
	if err := moves[3].Wait(rig.Context(t)); err == nil || !strings.Contains(err.Error(), "the move would collide") {
		t.Errorf("the straight way back: %v", err)
	}
	if c.read(); math.Abs(c.state.Applied[0]-c.beyond[0]) > 1e-6 {
		t.Errorf("it is at %v", c.state.Applied)
	}
}

func TestUnderImpedanceTheStreamEndsBeforeTheWall(t *testing.T) {
	c := start(t, coal.Panda(t), "max_tool_speed_mps = 2", "max_tool_speed_mps = 10")
	servo := rig.Must(c.arm.ServoWith(rig.Context(t), client.ServoOptions{Control: "impedance"}))(t)
	target, gains := slices.Clone(c.rest), func(gain float64) []float64 { return slices.Repeat([]float64{gain}, len(c.rest)) }
	var measured [][]float64
	var err error
	for after := 0; after < 500 && target[0] < 3; c.read() {
		if measured = append(measured, append(slices.Clone(c.state.Position), 0.04)); err != nil {
			after++
			continue
		}
		target[0] += 0.0005
		err = servo.SendImpedance(client.Impedance{Position: target, Stiffness: gains(50), Damping: gains(5)})
	}
	if err == nil || !strings.Contains(err.Error(), "mm from wall") || c.judge.Contacts(t, measured) > 0 {
		t.Errorf("at %v: %v", c.state.Position, err)
	}
	c.read()
	rig.Check(t, rig.Must(c.arm.Move(rig.Context(t), c.rest, 1))(t).Wait(rig.Context(t)))
}
