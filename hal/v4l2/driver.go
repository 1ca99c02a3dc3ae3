// Package v4l2 drives USB cameras through Video4Linux, with memory-mapped streaming.
//
// It was tested against a fake device and the kernel's headers, not on hardware.
package v4l2

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/devnode"
)

// Driver makes cameras that deliver MJPEG or YUYV.
type Driver struct {
	open func(path string) (node, error) // nil for the kernel's
}

// Capture always takes the newest buffer, so spare ones add no delay.
const bufferCount = 4

type options struct {
	Device string `toml:"device"`
	Format string `toml:"format"`
}

var pixelFormats = map[string]uint32{"mjpeg": pixelsMJPEG, "yuyv": pixelsYUYV}

func readOptions(config hal.CameraConfig) (options, error) {
	o := options{Format: "mjpeg"}
	problems := []error{config.Options.Decode(&o)}
	if o.Device == "" {
		problems = append(problems, &hal.OptionError{Key: "device", Problem: "must name a camera; `awp-edge scan` lists them"})
	} else if !filepath.IsAbs(o.Device) {
		o.Device = filepath.Join(config.ConfigDir, o.Device)
	}
	if pixelFormats[o.Format] == 0 {
		problems = append(problems, &hal.OptionError{Key: "format", Problem: `must be "mjpeg" or "yuyv"`})
	} else if o.Format == "yuyv" && config.Width%2 != 0 {
		problems = append(problems, &hal.OptionError{Key: "format", Problem: "yuyv needs an even width"})
	}
	return o, errors.Join(problems...)
}

// Describe implements hal.CameraDriver.
func (Driver) Describe(config hal.CameraConfig) (hal.CameraInfo, error) {
	o, err := readOptions(config)
	if o.Format == "yuyv" {
		return hal.CameraInfo{Format: hal.RGB8, MaxBytes: 3 * config.Width * config.Height}, err
	}
	// USB cameras bound a compressed picture by the size of an uncompressed one.
	return hal.CameraInfo{Format: hal.JPEG, MaxBytes: 2*config.Width*config.Height + 4096}, err
}

// Open implements hal.CameraDriver. It follows the device's name afresh, and so finds a replugged camera.
func (d Driver) Open(config hal.CameraConfig) (hal.Camera, error) {
	o, err := readOptions(config)
	if err != nil {
		return nil, err
	}
	if d.open == nil {
		d.open = openFile
	}
	device, err := d.open(o.Device)
	if err != nil {
		return nil, devnode.Explain(o.Device, devnode.CamerasDir, err)
	}
	c := &camera{node: device, options: o, onDamaged: config.OnDamaged}
	if err := c.start(config); err != nil {
		_ = c.Close()
		return nil, c.explain(err)
	}
	return c, nil
}

func (c *camera) explain(err error) error {
	switch {
	case errors.Is(err, unix.EBUSY):
		return devnode.Explain(c.Device, devnode.CamerasDir, err)
	case errors.Is(err, unix.ENODEV):
		return fmt.Errorf("%s was unplugged", c.Device)
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf(`%s does not fit on its USB bus: use format = "mjpeg", a smaller size, or a port that no other camera shares`, c.Device)
	}
	return fmt.Errorf("%s: %w", c.Device, err)
}

func (c *camera) start(config hal.CameraConfig) error {
	var able capability
	if err := c.ioctl(queryCapability, unsafe.Pointer(&able)); err != nil {
		return fmt.Errorf("not a camera (%w); `awp-edge scan` lists them", err)
	}
	if able.Capabilities&hasDeviceCaps != 0 {
		able.Capabilities = able.DeviceCaps
	}
	if able.Capabilities&(canCapture|canStream) != canCapture|canStream {
		return errors.New("delivers no pictures; of a USB camera's names, use the one that ends in index0")
	}
	if err := c.setPicture(config.Width, config.Height); err != nil {
		return err
	}
	if err := c.setRate(config.RateHz); err != nil {
		return err
	}
	if err := c.mapBuffers(); err != nil {
		return err
	}
	return c.ioctl(streamOn, unsafe.Pointer(new(uint32(typeCapture))))
}

// setPicture refuses the substitute that the kernel picks for what a camera cannot do.
func (c *camera) setPicture(width, height int) error {
	wanted := format{Type: typeCapture, Width: uint32(width), Height: uint32(height), PixelFormat: pixelFormats[c.Format], Field: progressive}
	c.picture = wanted
	if err := c.ioctl(setFormat, unsafe.Pointer(&c.picture)); err != nil && err != unix.EINVAL {
		return err
	} else if err != nil || c.picture.Width != wanted.Width || c.picture.Height != wanted.Height || c.picture.PixelFormat != wanted.PixelFormat {
		return fmt.Errorf("cannot deliver %d×%d as %s; it offers mjpeg: %s, and yuyv: %s", width, height, c.Format, c.sizes(pixelsMJPEG), c.sizes(pixelsYUYV))
	}
	return nil
}

func (c *camera) sizes(pixels uint32) string {
	var sizes []string
	for index := range uint32(32) {
		size := frameSize{Index: index, PixelFormat: pixels}
		if c.ioctl(listFrameSizes, unsafe.Pointer(&size)) != nil || size.Type != sizeDiscrete {
			break
		}
		sizes = append(sizes, fmt.Sprintf("%d×%d", size.Width, size.Height))
	}
	if len(sizes) == 0 {
		return "no fixed size"
	}
	return strings.Join(sizes, " ")
}

func (c *camera) setRate(rateHz float64) error {
	rate := streamParameters{Type: typeCapture, Numerator: 1000, Denominator: uint32(math.Round(1000 * rateHz))}
	switch err := c.ioctl(setParameters, unsafe.Pointer(&rate)); {
	case err == unix.ENOTTY, err == nil && (rate.Capability&canSetRate == 0 || rate.Numerator == 0):
		return nil // it has one rate, and does not tell it
	case err != nil:
		return err
	}
	if granted := float64(rate.Denominator) / float64(rate.Numerator); math.Abs(granted-rateHz) > 0.05*rateHz {
		return fmt.Errorf("cannot deliver %g Hz at this size as %s: set rate_hz = %.4g, or change the size or format", rateHz, c.Format, granted)
	}
	return nil
}

func (c *camera) mapBuffers() error {
	request := bufferRequest{Count: bufferCount, Type: typeCapture, Memory: memoryMapped}
	if err := c.ioctl(requestBuffers, unsafe.Pointer(&request)); err != nil {
		return err
	}
	for index := range request.Count {
		b := buffer{Index: index, Type: typeCapture, Memory: memoryMapped}
		if err := c.ioctl(queryBuffer, unsafe.Pointer(&b)); err != nil {
			return err
		}
		memory, err := c.mmap(b.Offset, b.Length)
		if err != nil {
			return err
		}
		c.buffers = append(c.buffers, memory)
		if err := c.queue(index); err != nil {
			return err
		}
	}
	return nil
}
