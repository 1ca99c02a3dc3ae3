package sim_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
)

// The example plays the servo, and makes the arm fail through its panel. Beside a running world, a test needs only the panel.
func ExamplePanel() {
	dir, err := os.MkdirTemp("", "awp") // for a running world, the folder operator in its state directory
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	arm, err := sim.ArmDriver{}.Open(hal.ArmConfig{ID: "arm_01", Joints: []hal.Joint{{Name: "pan", Min: -1, Max: 1}}, Rest: []float64{0}, StateDir: dir})
	if err != nil {
		log.Fatal(err)
	}
	defer arm.Close()
	panel, err := sim.OpenPanel(dir, "arm_01")
	if err != nil {
		log.Fatal(err)
	}
	defer panel.Close()

	state := hal.State{Position: make([]float64, 1), Velocity: make([]float64, 1), Effort: make([]float64, 1)}
	panel.Push(0, 0.25)
	nowNS := int64(0)
	for range 200 {
		nowNS += int64(time.Millisecond)
		if err := arm.Read(nowNS, &state); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("pushed to %.2f rad\n", state.Position[0])

	panel.DropReads(1)
	fmt.Println(arm.Read(nowNS+int64(time.Millisecond), &state))
	// Output:
	// pushed to 0.25 rad
	// no good reading in this cycle
}
