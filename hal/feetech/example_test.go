package feetech_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/feetech"
)

const (
	panURDF = `<robot name="pan"><link name="base"/><link name="tool"/>
<joint name="shoulder_pan" type="revolute"><parent link="base"/><child link="tool"/><axis xyz="0 0 1"/>
<limit lower="-1.57" upper="1.57" velocity="3" effort="1"/></joint></robot>`
	// As lerobot-calibrate writes it.
	panCalibration = `{"shoulder_pan": {"id": 1, "drive_mode": 0, "homing_offset": 0, "range_min": 1024, "range_max": 3072}}`
)

// Describe checks a calibration against the URDF and gives the servo's rate. It does not open the port.
func ExampleDriver_Describe() {
	dir, err := os.MkdirTemp("", "awp")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "pan.json"), []byte(panCalibration), 0o600); err != nil {
		log.Fatal(err)
	}

	info, err := feetech.Driver{}.Describe(hal.ArmConfig{
		ID: "arm_01", URDF: []byte(panURDF), Joints: []hal.Joint{{Name: "shoulder_pan", Min: -1.57, Max: 1.57}},
		Options: "port = '/dev/ttyACM0'\ncalibration = 'pan.json'", ConfigDir: dir,
	})
	fmt.Println(info.RateHz, err)
	// Output: 100 <nil>
}
