package safety

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// startWithBroken starts an instance one of whose devices has never worked.
func startWithBroken(t *testing.T, device, config string) (*scene, *sim.Panel) {
	t.Parallel()
	dir := statedir.Dir(testenv.StateDir(t))
	rig.Check(t, os.Mkdir(dir.Operator(), 0o700))
	broken := rig.Must(sim.OpenPanel(dir.Operator(), device))(t)
	t.Cleanup(func() { _ = broken.Close() })
	broken.Fault(true)
	s := &scene{T: t, Instance: rig.Start(t, rig.Options{Config: config + rig.Tolerant, Dir: dir})}
	s.arm, s.session = s.Panel("arm_01"), s.Connect(client.Options{})
	return s, broken
}

func (s *scene) awaitFrame(channel *client.Channel, holding string) {
	s.Helper()
	var frame client.Frame
	for ctx := rig.Context(s.T); !strings.Contains(string(frame.Payload), holding); {
		rig.Check(s.T, channel.Read(ctx, &frame))
	}
}

func TestArmWithoutAReadingIsServedAsFaulted(t *testing.T) {
	for _, device := range []string{"arm_01", "arm_02"} {
		t.Run(device, func(t *testing.T) {
			s, arm := startWithBroken(t, device, rig.SlowRobot(t)+secondArm)
			observer := s.Connect(client.Options{Observer: true})
			open := func(name string) *client.Channel { return rig.Must(observer.Channel(rig.Context(t), name))(t) }
			suffix := map[string]string{"arm_02": ".arm_02"}[device]
			transforms := open("awp.tf")
			for _, name := range []string{"arm_state", "gripper_state"} {
				s.awaitFrame(open(name+suffix), `{"phase":"e_stop","e_stop":true,"fault":"simulated fault"}`)
			}
			s.awaitFrame(open("camera_jpeg"), "\xff\xd8")
			arm.Fault(false)
			awaitRelease(t, s.Instance)
			s.awaitFrame(transforms, `"parent"`)
			s.move()
		})
	}
}

func TestNothingMovesBeforeARequiredCamerasFirstPicture(t *testing.T) {
	s, camera := startWithBroken(t, "camera", rig.SlowRobot(t)+"required = true\nstale_after_ms = 600000\n")
	s.refuses(wire.CodeBusy, "camera is stale")
	camera.Fault(false)
	s.move()
}

func TestEStopKnowsNothingOfAKilledInstancesArms(t *testing.T) {
	t.Parallel()
	killed := rig.Start(t, rig.Options{Config: rig.Robot(t) + secondArm + rig.Tolerant})
	killed.Signal(syscall.SIGKILL)
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant, Dir: killed.Dir})
	if output, _ := instance.Command(rig.Binary(t), "estop").CombinedOutput(); strings.Contains(string(output), "did not reach") {
		t.Errorf("estop said %s", output)
	}
	arm := instance.Panel("arm_01")
	rig.AwaitWrite(t, arm, arm.Written(), "the e-stop", func(w sim.Write) bool { return w.EStopped })
}

func TestRuntimeOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	rig.Check(t, err)
	defer writer.Close()
	rig.Check(t, reader.Close())
	instance := &rig.Instance{Dir: statedir.Dir(testenv.StateDir(t))}
	cmd := instance.Command(rig.Binary(t), "run", "--listen", "127.0.0.1:0")
	cmd.Stderr = writer
	process := rig.Spawn(t, cmd)
	rig.Eventually(t, "the instance", func() bool {
		_, err := instance.Dir.ReadInstance()
		return err == nil || process.Exited()
	})
	if err := process.Stop(); err != nil {
		t.Errorf("awp-edge ended with %v", err)
	}
}
