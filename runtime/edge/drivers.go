package edge

import (
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/feetech"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/hal/v4l2"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
)

// Drivers returns a new table of the built-in drivers, to which a program may add its own.
func Drivers() hal.Drivers {
	return hal.Drivers{
		Arms: map[string]hal.ArmDriver{
			"sim":     sim.ArmDriver{},
			"feetech": feetech.Driver{},
			"link":    link.ArmDriver{},
		},
		Cameras: map[string]hal.CameraDriver{
			"sim":  sim.CameraDriver{},
			"v4l2": v4l2.Driver{},
			"link": link.CameraDriver{},
		},
		Sensors: map[string]hal.SensorDriver{
			"sim":  sim.SensorDriver{},
			"link": link.SensorDriver{},
		},
	}
}

// drivers is the table that Init was given.
var drivers hal.Drivers

// Init must come first in main. Run starts each servo by executing the program
// again, and in such a process Init runs the servo and never returns.
func Init(available hal.Drivers) {
	servo.Play(available)
	drivers = available
}
