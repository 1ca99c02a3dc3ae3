// Package camera makes a hal.Camera a sensor with two channels, raw and JPEG.
// A picture is captured once, and converted at most once, however many sessions read it.
package camera

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/wire"
)

// camera is a sensor and its converter. The native channel is the one in the driver's format.
type camera struct {
	sensor.Sensor
	*converter
	settings   config.Camera
	driver     hal.CameraDriver
	shared     hal.SharedCamera // if the driver is a hal.Sharer
	inspection inspection

	conversions, unconverted atomic.Uint64

	pictures chan picture // to the converter
	spare    chan []byte  // buffers that it has finished with
}

// jpegSuffix turns a camera's id into the name of its compressed channel.
const jpegSuffix = "_jpeg"

// Kind is that of the [[camera]] tables.
var Kind = sensor.Kind{Declare: declare, Make: sensors}

func declare(robot *config.Robot) (all []catalog.Sensor) {
	for _, settings := range robot.Cameras {
		d := settings.Device
		all = append(all, catalog.Sensor{Source: settings.Source, ID: d.ID, RateHz: d.RateHz, Channels: []catalog.SensorChannel{
			{Name: d.ID, Modality: "image/raw", Schema: map[string]any{"width": d.Width, "height": d.Height, "encoding": "rgb8", "format": "rgb8", "stride": 3 * d.Width}},
			{Name: d.ID + jpegSuffix, Modality: "image/jpeg", Schema: map[string]any{"width": d.Width, "height": d.Height, "encoding": "jpeg", "color_space": "srgb"}},
		}})
	}
	return all
}

func sensors(robot *config.Robot, drivers hal.Drivers, stateDir string, scene []hal.SceneArm) (all []*sensor.Sensor) {
	for _, settings := range robot.Cameras {
		settings.Device.StateDir, settings.Device.Scene = stateDir, scene
		all = append(all, &newCamera(settings, drivers.Cameras[settings.Driver]).Sensor)
	}
	return all
}

func newCamera(settings config.Camera, driver hal.CameraDriver) *camera {
	c := &camera{converter: newConverter(&settings), settings: settings, driver: driver, pictures: make(chan picture, 1), spare: make(chan []byte, 2)}
	device := &c.settings.Device
	device.OnDamaged = c.Damaged
	raw := fanout.SourceConfig{Name: device.ID, Class: wire.LatestWins, RateHz: device.RateHz, StaleAfter: settings.StaleAfter}
	jpeg := raw
	jpeg.Name += jpegSuffix
	raw.MaxPayloadBytes, jpeg.MaxPayloadBytes = maxPayloadBytes(&settings)
	c.Spec = sensor.Spec{
		Kind: "camera", ID: device.ID, Driver: settings.Driver, Noun: "picture", Type: fmt.Sprintf("%d×%d %s", device.Width, device.Height, settings.Info.Format),
		Channel: raw, FrameBytes: 3 * device.Width * device.Height, Converter: c, Converted: jpeg,
		MaxReaders: settings.MaxReaders, FramesPerReader: settings.FramesPerReader, Required: settings.Required,
		Open: c.open, Describe: func(d *status.Document) { d.Cameras = append(d.Cameras, c.status()) },
	}
	if settings.Info.Format == hal.JPEG {
		c.Channel, c.Converted, c.FrameBytes = jpeg, raw, 0
	}
	if sharer, ok := driver.(hal.Sharer); ok {
		c.Reserve = func(bytes int) (*os.File, error) {
			shared, err := sharer.Share(*device, bytes)
			if err != nil {
				return nil, err
			}
			c.shared, c.Release = shared, func() { _ = shared.Close() }
			return shared.Memory(), nil
		}
	}
	return c
}

// maxPayloadBytes gives the largest frames of a camera's raw and JPEG channels.
func maxPayloadBytes(settings *config.Camera) (raw, jpeg int) {
	pixels := settings.Device.Width * settings.Device.Height
	if settings.Info.Format == hal.JPEG {
		return 3 * pixels, settings.Info.MaxBytes
	}
	// Noise, the worst picture, takes under a byte a pixel at jpegQuality.
	return max(3*pixels, settings.Info.MaxBytes), pixels + pixels/4 + 4096
}

func (c *camera) open() (sensor.Device, error) {
	var opened hal.Camera = inPlace{c}
	if c.shared == nil {
		var err error
		if opened, err = c.driver.Open(c.settings.Device); err != nil {
			return sensor.Device{}, err
		}
	}
	device := sensor.Device{Close: opened.Close, Read: func(ctx context.Context, buffer []byte) (int, int64, error) {
		image, err := opened.Capture(ctx, buffer)
		return image.Bytes, image.CapturedNS, err
	}}
	if renderer, ok := opened.(hal.Renderer); ok {
		device.Render = renderer.Render
	}
	return device, nil
}

// inPlace is a shared camera as a hal.Camera. The camera stays open through failures, as its memory must.
type inPlace struct{ camera *camera }

func (p inPlace) Capture(ctx context.Context, _ []byte) (hal.Image, error) {
	return p.camera.shared.CaptureAt(ctx, p.camera.Native.LoanOffset())
}

func (inPlace) Close() error { return nil }

func (c *camera) status() status.Camera {
	s := c.Stats()
	return status.Camera{
		ID: c.ID, Idle: s.Idle, Stale: s.Stale, Captures: s.Captures, Damaged: s.Damaged, Failures: s.Failures, LastError: s.LastError,
		Conversions: c.conversions.Load(), Unconverted: c.unconverted.Load(),
	}
}
