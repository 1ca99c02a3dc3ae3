package sensor

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/wire"
)

// Arrays is the kind of the [[sensor]] tables.
var Arrays = Kind{Declare: declareArrays, Make: makeArrays}

func declareArrays(robot *config.Robot) (all []catalog.Sensor) {
	for _, s := range robot.Sensors {
		all = append(all, catalog.Sensor{Source: s.Source, ID: s.Device.ID, RateHz: s.Device.RateHz, Channels: []catalog.SensorChannel{arrayChannel(s)}})
	}
	return all
}

// arrayChannel has dtype and shape in every modality, so that a client needs nothing else.
func arrayChannel(s config.Sensor) catalog.SensorChannel {
	dtype, shape := s.Device.DType, s.Device.Shape
	modality, schema := packed.ArrayModality, map[string]any{}
	switch s.Kind {
	case config.Depth:
		format := map[hal.DType]string{"uint16": "mono16", "float32": "depth32f"}[dtype]
		modality, schema = "image/raw", map[string]any{"width": shape[1], "height": shape[0], "format": format, "encoding": format, "stride": shape[1] * dtype.Bytes()}
	case config.Audio:
		format := map[hal.DType]string{"int16": "s16le", "int32": "s32le", "float32": "f32le"}[dtype]
		modality, schema = "audio/pcm", map[string]any{"rate_hz": s.Device.RateHz * float64(shape[0]), "channels": shape[1], "sample_format": format}
	case config.PointCloud:
		modality = "pointcloud/xyz32"
	}
	schema["dtype"], schema["shape"] = dtype, shape
	return catalog.SensorChannel{Name: s.Device.ID, Modality: modality, Schema: schema}
}

// array is a hal.Sensor as a Sensor.
type array struct {
	Sensor
	device  hal.SensorConfig
	driver  hal.SensorDriver
	skipped atomic.Uint64
}

func makeArrays(robot *config.Robot, drivers hal.Drivers, stateDir string, scene []hal.SceneArm) (all []*Sensor) {
	for _, s := range robot.Sensors {
		a := &array{device: s.Device, driver: drivers.Sensors[s.Driver]}
		a.device.StateDir, a.device.Scene, a.device.OnDamaged = stateDir, scene, a.Damaged
		a.Spec = Spec{
			Kind: "sensor", ID: s.Device.ID, Driver: s.Driver, Noun: "sample", Type: s.Type(),
			Channel: fanout.SourceConfig{
				Name: s.Device.ID, Class: wire.LatestWins, RateHz: s.Device.RateHz, StaleAfter: s.StaleAfter, MaxPayloadBytes: s.Device.Bytes(),
			},
			MaxReaders: s.MaxReaders, FramesPerReader: s.FramesPerReader, Required: s.Required,
			Open: a.open, Describe: func(d *status.Document) { d.Sensors = append(d.Sensors, a.status()) },
		}
		all = append(all, &a.Sensor)
	}
	return all
}

func (a *array) open() (Device, error) {
	opened, err := a.driver.Open(a.device)
	if err != nil {
		return Device{}, err
	}
	device := Device{Close: opened.Close, Read: func(ctx context.Context, buffer []byte) (int, int64, error) {
		sample, err := opened.Read(ctx, buffer)
		a.skipped.Add(sample.Skipped)
		return sample.Bytes, sample.CapturedNS, a.checked(sample.Bytes, err)
	}}
	if renderer, ok := opened.(hal.Renderer); ok {
		device.Render = func(buffer []byte) (int, error) {
			bytes, err := renderer.Render(buffer)
			return bytes, a.checked(bytes, err)
		}
	}
	return device, nil
}

func (a *array) checked(bytes int, err error) error {
	if err == nil && !a.device.Fits(bytes) {
		a.damaged.Add(1)
		return fmt.Errorf("the driver gave %d bytes for a %s sample", bytes, a.Type)
	}
	return err
}

func (a *array) status() status.Sensor {
	s := a.Stats()
	return status.Sensor{
		ID: a.ID, Type: a.Type, Required: a.Required, Idle: s.Idle, Stale: s.Stale,
		Samples: s.Captures, Skipped: a.skipped.Load(), Damaged: s.Damaged, Failures: s.Failures, LastError: s.LastError,
	}
}
