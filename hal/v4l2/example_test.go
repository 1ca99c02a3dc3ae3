package v4l2_test

import (
	"fmt"
	"log"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/v4l2"
)

// Describe touches no device. It says what Capture will write, and how large a buffer that takes.
func ExampleDriver_Describe() {
	for _, format := range []string{"mjpeg", "yuyv"} {
		info, err := v4l2.Driver{}.Describe(hal.CameraConfig{
			ID: "wrist", Width: 640, Height: 480, RateHz: 30,
			Options: hal.Options(fmt.Sprintf("device = '/dev/video0'\nformat = %q", format)),
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(format, "gives", info.Format, "in up to", info.MaxBytes, "bytes")
	}
	// Output:
	// mjpeg gives jpeg in up to 618496 bytes
	// yuyv gives rgb8 in up to 921600 bytes
}
