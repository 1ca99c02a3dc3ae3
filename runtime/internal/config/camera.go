package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/hal"
)

// armChannels are the first arm's channels. A further arm's end in ".<arm id>".
var armChannels = []string{"proprio", "joints", "arm_state", "gripper_state", "servo_arm", "servo_arm_packed"}

func (l *loader) camera(t *table, index int) Camera {
	id := "camera"
	if index > 0 {
		id = fmt.Sprintf("camera_%02d", index+1)
	}
	before := len(t.mistakes)
	id = l.id(t, id)
	if len(t.mistakes) == before {
		l.claim(t, id+"_jpeg")
	}
	if slices.Contains(armChannels, id) {
		t.fail("id", "%q is the name of an arm's channel", id)
	}
	device := readDevice(t, l.drivers.Cameras, l.simulate)
	camera := Camera{Driver: device.name, Device: hal.CameraConfig{
		ID:        id,
		Width:     t.whole("width", 640, 1, 8192),
		Height:    t.whole("height", 480, 1, 8192),
		RateHz:    t.between("rate_hz", 30, 0.1, 1000),
		Options:   device.options,
		ConfigDir: l.dir,
	}}
	period := time.Duration(float64(time.Second) / camera.Device.RateHz)
	camera.Required = t.flag("required", false)
	camera.StaleAfter = t.milliseconds("stale_after_ms", max(500, int((3*period).Milliseconds())), 1, 600_000)
	if camera.StaleAfter <= period {
		t.fail("stale_after_ms", "must be longer than the %v between pictures", period.Round(time.Millisecond))
	}
	camera.MaxReaders = t.whole("max_readers", 8, 1, 32)
	camera.FramesPerReader = t.whole("frames_per_reader", 3, 1, 8)
	if device.found {
		var err error
		camera.Info, err = device.driver.Describe(camera.Device)
		device.blame(err)
	}
	return camera
}
