package link

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const sensorSource = "examples/controller/sensor.c"

func wrenchRobot(t *testing.T, name, keys string) rig.Options {
	table := fmt.Sprintf("[[sensor]]\nid = 'wrench'\ndriver = 'link'\nshape = [6]\nrate_hz = 500\noptions.name = %q\n", name)
	return rig.Options{Config: rig.Robot(t) + table + keys + rig.Tolerant}
}

func TestSensorContract(t *testing.T) {
	t.Parallel()
	haltest.Sensor(t, func(t *testing.T) haltest.SensorRig {
		name := newName(t)
		rig.Spawn(t, exec.Command(compile(t, sensorSource), name))
		return haltest.SensorRig{Driver: link.SensorDriver{}, Config: hal.SensorConfig{
			ID: "wrench", DType: "float32", Shape: []int{6}, RateHz: 500, Options: hal.Options(fmt.Sprintf("name = %q", name)),
		}}
	})
}

func TestACSensorReachesGoAndIsStaleWhileDead(t *testing.T) {
	t.Parallel()
	name := newName(t)
	instance, ctx := rig.Start(t, wrenchRobot(t, name, "dtype = 'float32'\n")), rig.Context(t)
	session := instance.Connect(client.Options{Observer: true})
	wrench := rig.Must(session.Sensor(ctx, "wrench"))(t)
	var frame client.Frame
	for range 2 {
		startedNS := session.Now()
		device := rig.Spawn(t, exec.Command(compile(t, sensorSource), name))
		for frame.MonoTimeNS <= startedNS {
			rig.Check(t, wrench.Read(ctx, &frame))
		}
		if values := rig.Must(client.Values[float32](wrench, &frame))(t); !slices.Equal(values, []float32{0, 0, 5, 0, 0, 0}) {
			t.Errorf("got %v", values)
		}
		device.Signal(syscall.SIGKILL)
		_ = device.Wait()
		rig.Eventually(t, "the sensor to go stale", func() bool { return statusOf(t, instance).Sensors[0].Stale })
	}
	if _, err := client.Values[int32](wrench, &frame); err == nil || !strings.Contains(err.Error(), "gives float32") {
		t.Errorf("read as int32: %v", err)
	}
}

func TestACSensorOfAnotherTypeIsToldSoAndSoIsTheOperator(t *testing.T) {
	t.Parallel()
	const reason = "got float32[6], but the sensor is int32[6]"
	name := newName(t)
	instance := rig.Start(t, wrenchRobot(t, name, "dtype = 'int32'\n"))
	awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, sensorSource), name)), reason)
	rig.Eventually(t, "status to give the reason", func() bool { return strings.Contains(instance.Run("status"), reason) })
	if sensor := statusOf(t, instance).Sensors[0]; sensor.Samples != 0 || sensor.Damaged != 1 {
		t.Errorf("%+v", sensor)
	}
}
