package config

import (
	"fmt"
	"slices"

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
	camera.Source = readSource(t, camera.Device.RateHz, 500, "pictures")
	camera.Intrinsics = readIntrinsics(t)
	if device.found {
		var err error
		camera.Info, err = device.driver.Describe(camera.Device)
		device.blame(err)
	}
	return camera
}
