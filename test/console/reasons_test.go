package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const secondArm = `[[arm]]
id = "arm_02"
driver = "sim"
urdf = "builtin"
tip = "tool"
limits = {on_violation = "clamp", max_velocity_radps = 0.02}
`

// pull streams one setpoint, made from the positions at the start, until the test ends.
func pull(t *testing.T, session *client.Session, embodiment string, control client.Control, setpoint func(positions []float64) []float64) {
	arm := rig.Must(session.Arm(rig.Context(t), embodiment))(t)
	var state client.JointState
	rig.Check(t, arm.Read(rig.Context(t), &state))
	vector, done := setpoint(slices.Clone(state.Position)), make(chan struct{})
	servo := rig.Must(arm.ServoWith(t.Context(), client.ServoOptions{Control: control}))(t)
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for t.Context().Err() == nil && servo.Send(vector) == nil && arm.Read(t.Context(), &state) == nil {
			continue
		}
	}()
}

func TestEachArmHasItsReasonAndEachJointItsLimit(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + secondArm + patient + noWebRTC})
	c := open(t, link(instance))
	held := instance.Connect(client.Options{Name: "tidy-up", Embodiments: []string{"arm_01"}})
	rig.Must(held.Submit(rig.Context(t), client.Request{Type: "park"}))(t)
	puller := instance.Connect(client.Options{Name: "puller", Embodiments: []string{"arm_02"}})
	rig.Must(puller.Submit(rig.Context(t), client.Request{Type: "park"}))(t)
	c.says("#approvals", "2 of 2")
	c.fitsEveryScreen("two-approvals")
	c.Click("#approvals > :last-child .deny")
	c.lacks("#approvals", "arm_02")
	c.Resize(1440, 800)
	pull(t, puller, "arm_02", client.PositionControl, func(positions []float64) []float64 {
		positions[2], positions[7] = 2.5, 100 // one is too far for its speed, and one beyond its range
		return positions
	})
	c.says("#headline", "Moving")
	c.explains(`!status.why[0].moving && status.why.at(-1).moving && status.world.pending_approvals.length === 1`)
	c.Eval(`document.querySelector(".arm:last-child").scrollIntoView({block: "center"})`, nil)
	c.agrees(`{
		const told = status.arms[1].groups[0].limited.map(({joint, limit}) => "arm_02 " + joint + " limit: " + limit);
		const text = (element, part) => element.querySelector(part).firstChild?.textContent;
		const marked = [...document.querySelectorAll(".joint")].filter((row) => text(row, ".limit") || row.querySelector("path.limited").getAttribute("d"));
		const shown = marked.map((row) => [text(row.closest(".arm"), "h2"), text(row, ".reading span"), text(row, ".limit")].join(" "));
		return told.length === 2 && shown.join() === told.join() && marked.every((row) => row.querySelector("path.limited").getAttribute("d"));
	}`)
	c.photograph("limit")
	c.fitsEveryScreen("two-arms")
	instance.Run("estop")
	c.explains(`status.world.embodiments.every(({estop}) => estop)`)
	c.lacks(".joint", "limit: ")
}

func TestSelectedTextStaysSelectedAndItsListGoesOn(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + noWebRTC})
	c := open(t, link(instance))
	for i, selector := range []string{".session:last-child .name", "#timings th", "#events li:last-child span"} {
		var selected string
		c.Await(fmt.Sprintf(`document.querySelector(%q)`, selector))
		c.Eval(fmt.Sprintf(`(getSelection().selectAllChildren(document.querySelector(%q)), String(getSelection()))`, selector), &selected)
		name := fmt.Sprint("newcomer-", i)
		policy := instance.Connect(client.Options{Name: name})
		c.says("#sessions", name)
		rig.Check(t, policy.Close())
		c.lacks("#sessions", name)
		c.Await(fmt.Sprintf(`String(getSelection()) === %q && !getSelection().isCollapsed`, selected))
	}
}

func TestABodyAndABase(t *testing.T) {
	const joints = 64
	urdf := `<robot name="body"><link name="root"/>`
	for i := range joints {
		urdf += fmt.Sprintf(`<link name="l%d"/><joint name="left_shoulder_pitch_%[1]d" type="revolute"><parent link="root"/><child link="l%[1]d"/>
			<limit lower="-1" upper="1" velocity="5" effort="20"/></joint>`, i)
	}
	file := filepath.Join(t.TempDir(), "body.urdf")
	rig.Check(t, os.WriteFile(file, []byte(urdf+"</robot>"), 0o600))
	instance := rig.Start(t, rig.Options{Config: fmt.Sprintf(`name = "rover"
[[arm]]
id = "body"
kind = "body"
driver = "sim"
stop = "damping"
urdf = %q
[[base]]
id = "base_01"
driver = "sim"
`, file) + patient + noWebRTC})
	c := open(t, link(instance))
	c.says("#headline", "Not moving")
	c.Await(fmt.Sprintf(`document.querySelectorAll(".joint").length === %d + 3`, joints))
	pull(t, instance.Connect(client.Options{Name: "driver", Embodiments: []string{"base_01"}}), "base_01", client.TwistControl, func([]float64) []float64 {
		return []float64{0.1, 0, 0, 0, 0, 0.1}
	})
	c.says("#headline", "Moving")
	c.explains(`!status.why[0].moving && status.why[1].moving`)
	c.Await(`[...document.querySelectorAll(".reading > span")].every((name) => name.scrollWidth <= name.clientWidth)`)
	const basePlot = `document.querySelector(".arm:last-child path.measured").getAttribute("d")`
	c.Await(`document.querySelector("path.measured").getAttribute("d") && !` + basePlot) // which is out of view
	c.Eval(`document.querySelector(".arm:last-child").scrollIntoView()`, nil)
	c.changes(basePlot)
	c.photograph("base")
	c.fitsEveryScreen("body")
}
