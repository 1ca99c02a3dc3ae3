//go:build python310

package link

import (
	"fmt"
	"os"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// scripts/test-python310 runs this.
func TestPython310IsAControllerACameraAndASensor(t *testing.T) {
	arm, camera, sensor := newName(t), newName(t), newName(t)
	table := fmt.Sprintf("\n[[sensor]]\nid = 'force'\ndriver = 'link'\ndtype = 'float32'\nshape = [3]\nrate_hz = 100\noptions.name = %q\n", sensor)
	instance := rig.Start(t, rig.Options{Config: linkedRobot(t, arm, camera) + table})
	devices := rig.Spawn(t, instance.Command(os.Getenv("LINK_PYTHON"), inCheckout("test/link/testdata/devices310.py"), arm, camera, sensor))
	awaitOutput(t, devices, "needs Python 3.11")
	p := connect(t, instance)
	release(t, instance)
	p.cruise()
	awaitOutput(t, devices, "the sensor is heard")
	var frame client.Frame
	rig.Check(t, rig.Must(instance.Connect(client.Options{Observer: true}).Camera(rig.Context(t), "camera"))(t).Read(rig.Context(t), &frame))
	if frame.Payload[0] != 7 {
		t.Errorf("the picture starts with %d", frame.Payload[0])
	}
}
