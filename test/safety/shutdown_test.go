package safety

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// withHungCamera is a state directory whose camera hangs when it is opened.
func withHungCamera(t *testing.T) statedir.Dir {
	dir := statedir.Dir(testenv.StateDir(t))
	rig.Check(t, os.Mkdir(dir.Operator(), 0o700))
	camera := rig.Must(sim.OpenPanel(dir.Operator(), "camera"))(t)
	camera.Hang(true)
	rig.Check(t, camera.Close())
	return dir
}

func TestHungCameraDoesNotHoldUpTheExit(t *testing.T) {
	// A simulated camera that nobody reads is idle, unless it is required.
	for call, keys := range map[string]string{"Open": "", "Capture": "required = true\n", "Close": ""} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			options := rig.Options{Config: rig.Robot(t) + keys + rig.Tolerant}
			if call == "Open" {
				options.Dir = withHungCamera(t)
			}
			instance := rig.Start(t, options)
			if call == "Close" {
				rig.Eventually(t, "an idle camera", func() bool { return statusOf(t, instance).Cameras[0].Idle })
			}
			instance.Panel("camera").Hang(true)
			if call != "Close" {
				rig.Eventually(t, "a stale camera", func() bool { return statusOf(t, instance).Cameras[0].Stale })
			}
			if err := instance.Stop(); err != nil || !instance.Output.Has("its driver is stuck") {
				t.Errorf("awp-edge ended with %v", err)
			}
			if _, err := instance.Dir.ReadInstance(); err == nil {
				t.Error("the rest of the shutdown was left undone")
			}
		})
	}
}

// A lockstep world opens its cameras before it serves.
func TestSignalEndsARuntimeThatIsStuckForGood(t *testing.T) {
	t.Parallel()
	instance := &rig.Instance{Dir: withHungCamera(t)}
	process := rig.Spawn(t, instance.Command(rig.Binary(t), "run", "--listen", "127.0.0.1:0", "--mode", "lockstep"))
	rig.Eventually(t, "the start", func() bool { _, err := os.Stat(instance.Dir.EStopSocket(0)); return err == nil })
	process.Signal(syscall.SIGTERM)
	if err := process.Wait(); err == nil || !process.Output.Has("gave up") {
		t.Errorf("awp-edge ended with %v", err)
	}
}

func TestShutdownGivesUpOnAStepThatIsStuck(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant, Args: []string{"--mode", "lockstep"}})
	instance.Panel("camera").Hang(true)
	if err := instance.Stop(); err == nil || !instance.Output.Has("gave up on an orderly end after 12s") {
		t.Errorf("awp-edge ended with %v", err)
	}
}

func TestUnreadLogDoesNotHoldUpTheExit(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	rig.Check(t, err)
	defer reader.Close()
	defer writer.Close()
	instance := &rig.Instance{Dir: statedir.Dir(testenv.StateDir(t))}
	cmd := instance.Command(rig.Binary(t), "run", "--listen", "127.0.0.1:0")
	cmd.Stderr = writer
	process := rig.Spawn(t, cmd)
	var log rig.Log
	for text := make([]byte, 4096); !log.Has("Console"); {
		_, _ = log.Write(text[:rig.Must(reader.Read(text))(t)])
	}
	size := rig.Must(unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0))(t)
	go func() { _, _ = writer.Write(make([]byte, 2*size)) }()
	rig.Eventually(t, "a full pipe", func() bool { return rig.Must(unix.IoctlGetInt(int(reader.Fd()), unix.TIOCINQ))(t) >= size })
	rig.Check(t, instance.Command(rig.Binary(t), "estop").Run()) // which is logged
	rig.Eventually(t, "the e-stop", func() bool {
		return statusOf(t, instance).World.Embodiments[0].EStop
	})
	if err := process.Stop(); err != nil {
		t.Errorf("awp-edge ended with %v", err)
	}
}

func statusOf(t *testing.T, instance *rig.Instance) *status.Document {
	return rig.Must(status.Fetch(rig.Context(t), instance.Dir))(t)
}
