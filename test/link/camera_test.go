package link

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestAPythonCameraWritesWhatAPolicyReads(t *testing.T) {
	t.Parallel()
	name := newName(t)
	options := rig.Options{Config: linkedRobot(t, newName(t), name)}
	first := rig.Start(t, options)
	cmd := first.Command(testenv.Python(t, "python"), inCheckout("test/link/testdata/camera.py"), name)
	goOn := rig.Must(cmd.StdinPipe())(t)
	camera := rig.Spawn(t, cmd)

	awaitOutput(t, camera, "restart awp-edge")
	first.Signal(syscall.SIGKILL)
	_ = first.Wait()
	options.Dir = first.Dir
	second := rig.Start(t, options)
	fmt.Fprintln(goOn)

	awaitOutput(t, camera, "stop awp-edge")
	rig.Check(t, second.Stop())
	rig.Check(t, camera.Wait())
	if _, err := os.Stat("/dev/shm" + name + ".pool"); err == nil {
		t.Error("the pool outlives awp-edge")
	}
}

func TestADeadCameraIsStaleUntilItRestarts(t *testing.T) {
	t.Parallel()
	name := newName(t)
	instance := rig.Start(t, rig.Options{Config: strings.Replace(linkedRobot(t, newName(t), name), "stale_after_ms = 60000", "", 1)})
	session := instance.Connect(client.Options{Observer: true})
	raw, jpeg := rig.Must(session.Camera(rig.Context(t), "camera"))(t), rig.Must(session.Camera(rig.Context(t), "camera_jpeg"))(t)
	var frame, encoded client.Frame
	for range 2 {
		startedNS := session.Now()
		camera := rig.Spawn(t, exec.Command(compile(t, cameraSource), name))
		for frame.MonoTimeNS <= startedNS {
			rig.Check(t, raw.Read(rig.Context(t), &frame))
		}
		rig.Check(t, jpeg.Read(rig.Context(t), &encoded))
		camera.Signal(syscall.SIGKILL)
		rig.Eventually(t, "the camera to go stale", func() bool { return statusOf(t, instance).Cameras[0].Stale })
		if picture := frame.Payload; picture[0] == 0 || bytes.Count(picture, picture[:1]) != 3*64*48 {
			t.Fatalf("the picture is not one shade: %v", picture)
		}
	}
}

func TestARestartedCameraIsNotLentAPublishedBuffer(t *testing.T) {
	name := newName(t)
	shared := rig.Must(link.CameraDriver{}.Share(cameraConfig(name), 1<<16))(t)
	defer shared.Close()
	_, err := link.CameraDriver{}.Share(cameraConfig(name), 1<<16)
	expectError(t, err, "is using it")

	first := rig.Spawn(t, exec.Command(compile(t, cameraSource), name))
	for range 2 {
		rig.Must(shared.CaptureAt(rig.Context(t), 0))(t)
	}
	first.Signal(syscall.SIGKILL)
	_ = first.Wait()
	published := readFile(t, "/dev/shm"+name+".pool")
	awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, cameraSource), name)), "awp-edge")
	if published[0] < 2 || readFile(t, "/dev/shm"+name+".pool") != published {
		t.Error("the published picture has changed")
	}
}

func TestTooLittleSharedMemoryIsAnErrorAtStart(t *testing.T) {
	small := []string{testenv.Tool(t, "unshare"), "--mount", "sh", "-c", `mount -t tmpfs -o size=8m tmpfs /dev/shm && exec "$@"`, "sh"}
	if output, err := exec.Command(small[0], append(small[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Skip(t, "cannot mount a /dev/shm of its own: %s", output)
	}
	// A page, and 22 buffers of 640×480: (8 readers + 2 for the senders) × 2 frames + 2.
	config := example(t, "controller", "[camera.options]", "max_readers = 8\nframes_per_reader = 2\n[camera.options]")
	expectRefusal(t, small, config, fmt.Sprint(4096+22*3*640*480, " bytes"), "--shm-size")
}
