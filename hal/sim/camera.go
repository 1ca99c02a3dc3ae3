package sim

import (
	"context"
	"errors"
	"io"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim/internal/picture"
	"github.com/awp-edge/awp-edge/rt"
)

// CameraDriver makes cameras that draw the arms as they stand.
type CameraDriver struct{}

type cameraOptions struct {
	AzimuthDeg   float64 `toml:"azimuth_deg"`
	ElevationDeg float64 `toml:"elevation_deg"`
}

func readCameraOptions(config hal.CameraConfig) (cameraOptions, error) {
	options := cameraOptions{AzimuthDeg: -55, ElevationDeg: 20}
	problems := []error{config.Options.Decode(&options)}
	if !(options.AzimuthDeg >= -360 && options.AzimuthDeg <= 360) {
		problems = append(problems, &hal.OptionError{Key: "azimuth_deg", Problem: "must be from -360 to 360"})
	}
	if !(options.ElevationDeg >= 0 && options.ElevationDeg <= 90) {
		problems = append(problems, &hal.OptionError{Key: "elevation_deg", Problem: "must be from 0 to 90"})
	}
	if config.Width < 1 || config.Height < 1 || !(config.RateHz > 0) {
		problems = append(problems, errors.New("width, height and rate must be above zero"))
	}
	return options, errors.Join(problems...)
}

// Describe implements hal.CameraDriver.
func (CameraDriver) Describe(config hal.CameraConfig) (hal.CameraInfo, error) {
	_, err := readCameraOptions(config)
	return hal.CameraInfo{Format: hal.RGB8, MaxBytes: 3 * config.Width * config.Height}, err
}

// Open implements hal.CameraDriver. The camera is a hal.Renderer.
func (CameraDriver) Open(config hal.CameraConfig) (hal.Camera, error) {
	options, err := readCameraOptions(config)
	if err != nil {
		return nil, err
	}
	scene, err := picture.NewScene(config, options.AzimuthDeg, options.ElevationDeg)
	if err != nil {
		return nil, err
	}
	shutter, err := openShutter(config.StateDir, config.ID, config.RateHz)
	if err != nil {
		return nil, err
	}
	return &camera{shutter, scene, 3 * config.Width * config.Height}, nil
}

type camera struct {
	*shutter
	scene *picture.Scene
	bytes int
}

func (c *camera) Capture(ctx context.Context, buffer []byte) (hal.Image, error) {
	if err := c.wait(ctx); err != nil {
		return hal.Image{}, err
	}
	capturedNS := rt.Now()
	bytes, err := c.Render(buffer)
	return hal.Image{Bytes: bytes, CapturedNS: capturedNS}, err
}

func (c *camera) Render(buffer []byte) (int, error) {
	if len(buffer) < c.bytes {
		return 0, io.ErrShortBuffer
	}
	return copy(buffer, c.scene.Draw()), nil
}
