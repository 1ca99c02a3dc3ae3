package console_test

import (
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/coal"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestItDrawsTheShapesAndNamesThePairThatHoldsTheArmBack(t *testing.T) {
	robot := coal.Panda(t)
	instance := rig.Start(t, rig.Options{Config: robot.Config(robot.Clutter(4)) + patient + noWebRTC})
	c := open(t, link(instance))
	c.says(".shapes", "Nothing holds it back")
	c.Await(`document.querySelectorAll(".shapes .obstacle").length === 4 && document.querySelectorAll(".shapes .link").length > 50`)
	c.Await(`[...document.querySelectorAll(".shapes .solid")].every((path) => parseFloat(getComputedStyle(path).strokeWidth) < 0.3)`)

	arm := rig.Must(instance.Connect(client.Options{Name: "digger"}).Arm(rig.Context(t), ""))(t)
	servo, done := rig.Must(arm.Servo(rig.Context(t)))(t), make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for state := (client.JointState{}); arm.Read(t.Context(), &state) == nil && t.Context().Err() == nil; {
			_ = servo.Send([]float64{0, 0.9, 0, -2.2, 0, 2.9, 0.785})
		}
	}()
	c.says(".shapes", "mm from table")
	c.says("#reason", "mm from table")
	c.Await(`document.querySelector(".shapes .obstacle.near")?.textContent === "table" && !!document.querySelector(".shapes .link.near")`)
	c.fitsEveryScreen("shapes")
}
