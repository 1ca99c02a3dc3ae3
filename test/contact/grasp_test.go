package contact

import (
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/controller"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// hand is a robot whose last joints are fingers, which close towards zero.
type hand struct {
	name, urdf, settings string
	arm, fingers         []string
	open, squeeze        float64
	// overrun is what a command at full speed covers in a finger's lag and its own braking.
	overrun float64
	// meets is where each finger meets the object. One with zero misses it.
	meets []float64
	// separate says that the fingers are an embodiment of their own.
	separate bool
}

var (
	builtinArm = []string{"shoulder_yaw", "shoulder_pitch", "upper_arm_roll", "elbow", "forearm_roll", "wrist_pitch", "wrist_roll"}
	shortArm   = []string{"joint1", "joint2"}
	sixFingers = []string{"thumb1", "thumb2", "index1", "index2", "middle1", "middle2"}
	sixPlaces  = []float64{0.9, 0.5, 0.7, 0.35, 0.6, 0}

	hands = []hand{
		{
			name: "a gripper", urdf: "builtin", settings: "[arm.limits]\nmax_squeeze_m = 0.005\n[arm.gripper]", separate: true,
			arm: builtinArm, fingers: []string{"finger"}, open: 0.04, overrun: 0.01, squeeze: 0.005, meets: []float64{0.025},
		},
		{
			name: "a gripper among the arm's joints", urdf: "builtin", settings: "[arm.limits]\nmax_following_error_m = 0.01",
			arm: builtinArm, fingers: []string{"finger"}, open: 0.04, overrun: 0.01, squeeze: 0.01, meets: []float64{0.025},
		},
		{
			name: "a hand", urdf: "hand.urdf", settings: "tip = \"palm\"\n[arm.gripper]", separate: true,
			arm: shortArm, fingers: sixFingers, open: 1, overrun: 0.15, squeeze: 0.3, meets: sixPlaces,
		},
		{
			name: "a hand among the arm's joints", urdf: "hand.urdf", settings: "tip = \"palm\"\n[arm.limits]\nmax_squeeze_rad = 0.1",
			arm: shortArm, fingers: sixFingers, open: 1, overrun: 0.15, squeeze: 0.1, meets: sixPlaces,
		},
		{
			name: "a joint that is named", urdf: "two_joints.urdf", settings: "grasping = [\"joint2\"]\n[arm.joint.joint2]\nmax_squeeze_rad = 0.15",
			arm: shortArm[:1], fingers: shortArm[1:], open: 1, overrun: 0.15, squeeze: 0.15, meets: []float64{0.6},
		},
	}
)

// grasp is a hand around an object, which falls from a finger that eases to half its squeeze.
type grasp struct {
	hand
	*robot
	plant *controller.Controller
}

func newGrasp(t *testing.T, h hand) *grasp {
	var joints []controller.Joint
	for _, name := range h.arm {
		joints = append(joints, ideal(name, 0))
	}
	for i, name := range h.fingers {
		finger := ideal(name, h.open)
		finger.LagS = 0.02
		if h.meets[i] > 0 {
			finger.Offer(h.meets[i], stiffness*h.squeeze/2)
		}
		joints = append(joints, finger)
	}
	g := &grasp{hand: h}
	g.robot, g.plant = serve(t, h.urdf, h.settings, joints...)
	return g
}

// pose is a target for the arm, with the fingers if they are among its joints.
func (g *grasp) pose(first, fingers float64) []float64 {
	pose := make([]float64, len(g.hand.arm))
	pose[0] = first
	if g.separate {
		return pose
	}
	return append(pose, slices.Repeat([]float64{fingers}, len(g.fingers))...)
}

func (g *grasp) moveFingers(opening float64) *client.Action {
	g.t.Helper()
	if g.separate {
		return g.submit("gripper_set", params{"opening": opening, "speed_scale": 1})
	}
	return g.submit("move_joints", params{"q_rad": g.pose(g.state.Applied[0], opening*g.open), "speed_scale": 1})
}

func (g *grasp) setFingers(opening float64) {
	g.t.Helper()
	rig.Check(g.t, g.moveFingers(opening).Wait(rig.Context(g.t)))
	g.settle()
}

func (g *grasp) holds() bool {
	for i, name := range g.fingers {
		if g.meets[i] > 0 && !g.plant.Joint(name).Holds() {
			return false
		}
	}
	return true
}

// mustHold checks the squeeze now, and the hardest since the last check.
func (g *grasp) mustHold(when string, overrun float64) {
	g.t.Helper()
	for i, name := range g.fingers {
		finger := g.plant.Joint(name)
		if g.meets[i] == 0 {
			near(g.t, when+", the finger that misses the object", finger.Position, 0, 0.01*g.open)
			continue
		}
		if !finger.Holds() {
			g.t.Fatalf("%s, %s does not hold the object: it is at %.4f, and commanded to %.4f", when, name, finger.Position, finger.Command)
		}
		near(g.t, when+", the squeeze of "+name, finger.Position-finger.Command, g.squeeze, 0.05*g.squeeze)
		near(g.t, when+", the hardest squeeze of "+name, finger.HardestPush/stiffness, g.squeeze, 0.05*g.squeeze+overrun)
		g.plant.Change(name, (*controller.Joint).Mark)
	}
}

func TestAGraspIsABoundedSqueezeThatEveryStopKeeps(t *testing.T) {
	t.Parallel()
	for _, h := range hands {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			g := newGrasp(t, h)
			g.setFingers(0)
			g.mustHold("once closed", h.overrun)
			for _, s := range append(slices.Clone(stops), breach) {
				if s.name == breach.name {
					g.plant.Change(h.arm[0], (*controller.Joint).Jam)
				}
				from := g.state.Applied[0]
				g.interrupt(s, g.pose(from+0.05, 0), g.pose(from+1, 0), func() bool { return g.state.Applied[0] > from+0.02 })
				g.mustHold("after the "+s.name, 0)
				g.resume()
			}
		})
	}
}

func TestAGraspOutlastsABreakInTheLink(t *testing.T) {
	t.Parallel()
	for _, h := range hands[:3] {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			g := newGrasp(t, h)
			g.setFingers(0)
			g.mustHold("once closed", h.overrun)
			g.plant.Break()
			g.until("the e-stop", func() bool { return g.state.EStopped })
			g.resume()
			g.mustHold("after the release", 0)
		})
	}
}

func TestAStopAsTheFingersMeetTheObjectKeepsIt(t *testing.T) {
	t.Parallel()
	for _, h := range hands {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			g := newGrasp(t, h)
			closing := g.moveFingers(0)
			g.until("the fingers to meet the object", func() bool { return g.holds() || closing.Status().State.Terminal() })
			eStop.cause(g.robot)
			g.settle()
			g.resume()
			if !g.holds() {
				t.Fatalf("the object is not held, after an action that ended as %+v", closing.Status())
			}
			for _, name := range h.fingers {
				near(t, "the squeeze of "+name, g.plant.Joint(name).Push()/stiffness, 0, 1.05*h.squeeze)
			}
		})
	}
}

func TestTheNextActionRunsAfterTheObjectSlipsOut(t *testing.T) {
	t.Parallel()
	for _, h := range hands {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			g := newGrasp(t, h)
			g.setFingers(0)
			for _, name := range h.fingers {
				// A finger that is freed springs shut, faster than its limit, as the next action begins.
				g.plant.Change(name, func(j *controller.Joint) { j.LagS = 0.05; j.Free() })
			}
			g.setFingers(1)
			for _, name := range h.fingers {
				near(t, "opened, "+name, g.plant.Joint(name).Position, h.open, 0.01*h.open)
			}
		})
	}
}
