package operate

import (
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const (
	secondArm = "\n[[arm]]\nid = \"left\"\ndriver = \"sim\"\nurdf = \"builtin\"\ntip = \"tool\"\n"
	noAction  = "its session has no action running"
)

// twoArms is a policy that holds both arms of an instance.
type twoArms struct {
	*rig.Instance
	t       *testing.T
	session *client.Session
	right   *client.Arm
	start   []float64 // of the right arm
}

func holdTwoArms(t *testing.T, replacements ...string) *twoArms {
	t.Parallel()
	config := strings.NewReplacer(replacements...).Replace(rig.Robot(t) + secondArm + rig.Tolerant + "max_basis_age_ms = 10000\n")
	r := &twoArms{t: t, Instance: rig.Start(t, rig.Options{Config: config})}
	r.session = r.Connect(client.Options{Name: "tester", Embodiments: []string{"arm_01", "left", "gripper_01"}})
	r.right = rig.Must(r.session.Arm(rig.Context(t), "arm_01"))(t)
	var state client.JointState
	rig.Check(t, r.right.Read(rig.Context(t), &state))
	r.start = slices.Clone(state.Position)
	return r
}

func (r *twoArms) target(joint int, position float64) []float64 {
	target := slices.Clone(r.start)
	target[joint] = position
	return target
}

func (r *twoArms) refuseAMove() error {
	_, err := r.right.Move(rig.Context(r.t), r.target(0, 100), 1)
	if err == nil {
		r.t.Fatal("the move was admitted")
	}
	return err
}

func (r *twoArms) reasons() map[string]string {
	reasons := map[string]string{}
	for _, answer := range fetch(r.t, r.Instance).Answers {
		reasons[answer.Embodiment] = answer.Text
	}
	return reasons
}

// everywhere checks that status, top and Why give an embodiment's reason in the same words, and returns it.
func (r *twoArms) everywhere(embodiment string) string {
	r.t.Helper()
	reason := r.reasons()[embodiment]
	for where, text := range map[string]string{"status": r.Run("status"), "top": r.Run("top", "--count=1"), "Why": r.session.Why()} {
		if !slices.ContainsFunc(strings.Split(strings.ReplaceAll(text, " | ", "\n"), "\n"), func(line string) bool {
			return strings.HasPrefix(line, embodiment) && strings.HasSuffix(line, reason)
		}) {
			r.t.Errorf("%s does not say %q of %s: %s", where, reason, embodiment, text)
		}
	}
	return reason
}

func inOrder(text string, parts ...string) bool {
	for _, part := range parts {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

func TestARefusalIsTheReasonOfItsArmUntilARetrySucceeds(t *testing.T) {
	r := holdTwoArms(t)
	if err := r.refuseAMove(); !inOrder(err.Error(), "above its limit", "ask for a motion inside the limits", "AWP_ENVELOPE_EXCEEDED") {
		t.Errorf("the error is %q", err)
	}
	reason := r.everywhere("arm_01")
	if !strings.HasPrefix(reason, "the joint position of ") || !inOrder(reason, "above its limit", "move_joints was refused", "ask for a motion inside") {
		t.Errorf("the refused arm's reason is %q", reason)
	}
	for _, other := range []string{"left", "gripper_01"} {
		if reason := r.everywhere(other); reason != noAction {
			t.Errorf("%s's reason is %q", other, reason)
		}
	}
	rig.Check(t, rig.Must(r.right.Move(rig.Context(t), r.target(0, r.start[0]+0.02), 1))(t).Wait(rig.Context(t)))
	if reason := r.everywhere("arm_01"); reason != noAction || strings.Contains(r.session.Why(), "refused") {
		t.Errorf("after the retry the reason is %q, and Why says %q", reason, r.session.Why())
	}
}

func TestARefusalOutlastsItsPolicyButNotForLong(t *testing.T) {
	r := holdTwoArms(t)
	_ = r.refuseAMove()
	rig.Check(t, r.session.Close())
	const unbound = "no session has bound it"
	if reasons := r.reasons(); !inOrder(reasons["arm_01"], "above its limit", unbound) || reasons["left"] != unbound {
		t.Errorf("the reasons are %q", reasons)
	}
	rig.Eventually(t, "the refusal to grow old", func() bool { return r.reasons()["arm_01"] == unbound })
}

func TestAHeldArmHasAReasonWhileTheOtherMoves(t *testing.T) {
	r := holdTwoArms(t)
	_ = r.refuseAMove()
	left := rig.Must(r.session.Arm(rig.Context(t), "left"))(t)
	rig.Must(left.Move(rig.Context(t), append(r.target(0, 2), 0), 0.01))(t) // its finger is one of its joints
	awaitStatus(t, r.Instance, "left moving: tester runs move_joints", r.session.KeepAlive)
	if held, moving := r.everywhere("arm_01"), r.everywhere("left"); !strings.Contains(held, "was refused") || moving != "tester runs move_joints" {
		t.Errorf("the reasons are %q and %q", held, moving)
	}
}

func TestRefusedSetpointsAreTheReasonOfTheirOwnGroup(t *testing.T) {
	r := holdTwoArms(t)
	ctx := rig.Context(t)
	arm, gripper := rig.Must(r.right.Servo(ctx))(t), rig.Must(rig.Must(r.session.Arm(ctx, "gripper_01"))(t).Servo(ctx))(t)
	send := func() {
		rig.Check(t, arm.Send(r.target(0, 100)))
		rig.Check(t, gripper.Send([]float64{0.01}))
	}
	awaitStatus(t, r.Instance, "its setpoints are refused", send)
	for range 10 {
		send()
		if reason := r.reasons()["gripper_01"]; strings.Contains(reason, "refused") {
			t.Fatalf("the gripper's reason is %q", reason)
		}
	}
}

func TestAStreamThatEndsOfRefusedSetpointsIsNotCalledSilent(t *testing.T) {
	r := holdTwoArms(t, "command_watchdog_ms = 5000", "command_watchdog_ms = 1000")
	servo := rig.Must(r.right.Servo(rig.Context(t)))(t)
	rig.Eventually(t, "the watchdog", func() bool { return servo.Send(r.target(0, 100)) != nil })
	if reason := r.everywhere("arm_01"); !inOrder(reason, "setpoints were refused", "above its limit", "failed; ", "inside the limits") || strings.Contains(reason, "stopped coming") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestUnseenCharactersInAReasonAreSpeltOutByTheClient(t *testing.T) {
	r := holdTwoArms(t)
	rig.Check(t, r.session.Call(rig.Context(t), "x-awpedge.estop", map[string]string{"reason": "a\u009b\u202eb"}, nil))
	for _, text := range []string{r.session.Why(), r.refuseAMove().Error()} {
		if !strings.Contains(text, `a\u009b\u202eb`) {
			t.Errorf("the client says %q", text)
		}
	}
}

func TestABlockedJointIsNamedWithWhatToDo(t *testing.T) {
	r := holdTwoArms(t)
	r.Panel("arm_01").Push(0, 0)
	err := rig.Must(r.right.Move(rig.Context(t), r.target(0, r.start[0]+0.2), 1))(t).Wait(rig.Context(t))
	if reason := r.everywhere("arm_01"); err == nil || !inOrder(reason, "ended short", r.right.JointNames[0], "failed; see that nothing is in the way") {
		t.Errorf("the move ended with %v, and the reason is %q", err, reason)
	}
}

func TestOnlyTheJointAtItsLimitIsMarked(t *testing.T) {
	const joint = 5 // which turns the tool, and moves nothing else
	for name, c := range map[string]struct {
		control client.Control
		vector  func(*twoArms) []float64
	}{
		"position": {client.PositionControl, func(r *twoArms) []float64 { return r.target(joint, 100) }},
		"velocity": {client.VelocityControl, func(r *twoArms) []float64 { return slices.Replace(make([]float64, len(r.start)), joint, joint+1, 2) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := holdTwoArms(t, `"reject"`, `"clamp"`)
			servo := rig.Must(r.right.ServoWith(rig.Context(t), client.ServoOptions{Control: c.control}))(t)
			var group status.Group
			rig.Eventually(t, "the joint to rest at its limit", func() bool {
				rig.Check(t, servo.Send(c.vector(r)))
				group = fetch(t, r.Instance).Arms[0].Groups[0]
				return len(group.Limited) > 0 && !group.Moving
			})
			want := status.Limited{Joint: r.right.JointNames[joint], Limit: "joint position"}
			if !slices.Equal(group.Limited, []status.Limited{want}) {
				t.Errorf("marked are %v", group.Limited)
			}
			if reason := r.everywhere("arm_01"); !strings.HasSuffix(reason, "the limit on joint position at "+want.Joint) {
				t.Errorf("the reason is %q", reason)
			}
		})
	}
}
