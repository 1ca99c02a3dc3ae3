package sim

import (
	"context"
	"errors"
	"io"
	"time"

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
	m, err := openBoard(config.StateDir, config.ID)
	if err != nil {
		return nil, err
	}
	c := &camera{board: m, bytes: 3 * config.Width * config.Height}
	if m.hang(); m.faulted.Load() {
		err = errFaulted
	} else {
		c.scene, err = picture.NewScene(config, options.AzimuthDeg, options.ElevationDeg)
	}
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	c.shutter = time.NewTicker(time.Duration(float64(time.Second) / config.RateHz))
	return c, nil
}

type camera struct {
	board   *mapping
	scene   *picture.Scene
	shutter *time.Ticker
	bytes   int
}

func (c *camera) Capture(ctx context.Context, buffer []byte) (hal.Image, error) {
	for {
		select {
		case <-ctx.Done():
		case <-c.shutter.C:
		}
		switch c.board.hang(); {
		case ctx.Err() != nil:
			return hal.Image{}, ctx.Err()
		case c.board.faulted.Load():
			return hal.Image{}, errFaulted
		case !c.board.frozen.Load():
			capturedNS := rt.Now()
			bytes, err := c.Render(buffer)
			return hal.Image{Bytes: bytes, CapturedNS: capturedNS}, err
		}
	}
}

func (c *camera) Render(buffer []byte) (int, error) {
	if len(buffer) < c.bytes {
		return 0, io.ErrShortBuffer
	}
	return copy(buffer, c.scene.Draw()), nil
}

func (c *camera) Close() error {
	c.board.hang()
	c.shutter.Stop()
	return c.board.close()
}
