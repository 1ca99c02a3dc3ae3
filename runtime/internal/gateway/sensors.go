package gateway

import (
	"sync"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/camera"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/wire"
)

// sensorKinds has a line for each kind of sensor. Its order is that of a tick's frames in lockstep.
var sensorKinds = []sensor.Kind{
	camera.Kind,
	sensor.Arrays,
}

// Catalog describes a robot with its sensors of every kind.
func Catalog(robot *config.Robot, mode wire.TimeModel, version string) (*catalog.Catalog, error) {
	var sensors []catalog.Sensor
	for _, kind := range sensorKinds {
		sensors = append(sensors, kind.Declare(robot)...)
	}
	return catalog.New(robot, mode, version, sensors...)
}

// startSensors takes the method that starts a sensor in this time model.
func (g *Gateway) startSensors(start func(*sensor.Sensor, sensor.Options) error, read stateReader) error {
	g.onClose(g.closeSensors)
	var scene []hal.SceneArm
	for i, arm := range g.Robot.Arms {
		scene = append(scene, hal.SceneArm{Config: arm.Device, Positions: func(into []float64) { copy(into, read(i).positions()) }})
	}
	for _, kind := range sensorKinds {
		for _, s := range kind.Make(g.Robot, g.Drivers, g.Dir.Operator(), scene) {
			options := sensor.Options{Hub: g.hub, Logger: g.Log}
			if s.Required {
				options.OnStale = g.holdWhileStale("the required " + s.Kind + " " + s.ID + " is stale")
			}
			if err := start(s, options); err != nil {
				return err
			}
			g.sensors = append(g.sensors, s)
		}
	}
	return nil
}

func (g *Gateway) holdWhileStale(cause string) func(reason error) {
	return func(reason error) {
		g.post(func(c *controlState) {
			if reason != nil {
				c.machine.Hold(rt.Now(), cause)
			} else {
				c.machine.Unhold(rt.Now(), cause)
			}
		})
	}
}

// closeSensors waits for all at once, so that stuck ones cost no more than one does.
func (g *Gateway) closeSensors() {
	var closing sync.WaitGroup
	for _, s := range g.sensors {
		closing.Go(func() {
			if err := s.Close(); err != nil {
				g.journal.add(g.Log.Warn().Err(err), "left a "+s.Kind+" open")
			}
		})
	}
	closing.Wait()
}
