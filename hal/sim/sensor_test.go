package sim_test

import (
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

func TestSensorContract(t *testing.T) {
	haltest.Sensor(t, func(t *testing.T) haltest.SensorRig {
		return haltest.SensorRig{Driver: sim.SensorDriver{}, Config: hal.SensorConfig{
			ID: "touch", DType: "int16", Shape: []int{5, 7}, RateHz: 200, StateDir: t.TempDir(), Scene: cameraConfig(t, 1, 1, urdf.BuiltinRest).Scene,
		}}
	})
}
