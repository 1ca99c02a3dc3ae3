package haltest_test

import (
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/hal/sim"
)

func testContract(t *testing.T) {
	haltest.Sensor(t, func(t *testing.T) haltest.SensorRig { // a fresh device for each check
		return haltest.SensorRig{Driver: sim.SensorDriver{}, Config: hal.SensorConfig{
			ID: "wrench", DType: "float32", Shape: []int{6}, RateHz: 500, Options: "value = [1.5]", StateDir: t.TempDir(),
		}}
	})
}

// The suite runs from a test. docs/drivers.md has the same for an arm.
func Example() {
	// In your driver's package, name this function TestContract.
	_ = testContract
}
