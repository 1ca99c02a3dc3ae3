package link

import (
	"bytes"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestAnArmsRemovedLinkIsMadeAgain(t *testing.T) {
	t.Parallel()
	name := newName(t)
	instance := rig.Start(t, rig.Options{Config: linkedRobot(t, name, newName(t))})
	p := connect(t, instance)
	for range 2 {
		controller := rig.Spawn(t, exec.Command(compile(t, controllerSource), name, "60000"))
		p.readUntil(func() bool { return p.state.EStopped && !p.state.Faulted })
		release(t, instance)
		p.readUntil(func() bool { return !p.state.EStopped })
		p.staysAt(p.state.Position[0])
		from := p.cruise()

		// Those who have met go on.
		rig.Check(t, shm.Unlink(name))
		p.readUntil(func() bool { return p.state.Position[0] > from+0.03 })
		controller.Signal(syscall.SIGKILL)
		rig.Eventually(t, "the cause", func() bool { return strings.Contains(instance.Run("status"), "/dev/shm"+name+" was removed") })
		p.readUntil(func() bool { return p.state.Faulted })
	}
}

func TestStatusNamesARemovedLinkThatOnlyTheOtherSideHas(t *testing.T) {
	t.Parallel()
	arm, camera := newName(t), newName(t)
	awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, controllerSource), arm)), "awp-edge is not running")
	awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, cameraSource), camera)), "awp-edge is not running")
	rig.Check(t, shm.Unlink(arm))
	rig.Check(t, shm.Unlink(camera))
	instance := rig.Start(t, rig.Options{Config: strings.Replace(linkedRobot(t, arm, camera), "stale_after_ms = 60000", "", 1)})
	rig.Eventually(t, "both causes", func() bool {
		d := statusOf(t, instance)
		return strings.Contains(d.Arms[0].Fault, arm+" was removed") && strings.Contains(d.Cameras[0].LastError, camera+" was removed")
	})
}

func TestStatusNamesARemovedLinkThatAFrozenPeerHolds(t *testing.T) {
	t.Parallel()
	arm, camera := newName(t), newName(t)
	peers := []*rig.Process{
		rig.Spawn(t, exec.Command(compile(t, controllerSource), arm, "60000")),
		rig.Spawn(t, exec.Command(compile(t, cameraSource), camera)),
	}
	config := strings.NewReplacer("stale_after_ms = 60000", "", "timeout_ms = 60000", "timeout_ms = 4000").Replace(linkedRobot(t, arm, camera))
	instance := rig.Start(t, rig.Options{Config: config})
	release(t, instance)
	rig.Eventually(t, "a picture", func() bool { return statusOf(t, instance).Cameras[0].Captures > 0 })
	for i, name := range []string{arm, camera} {
		rig.Check(t, shm.Unlink(name))
		peers[i].Signal(syscall.SIGSTOP)
	}
	rig.Eventually(t, "both causes", func() bool {
		d := statusOf(t, instance)
		return strings.Contains(d.Arms[0].Fault, "removed while in use") && strings.Contains(d.Cameras[0].LastError, "removed while in use")
	})
}

func TestACamerasRemovedObjectsAreMadeAgain(t *testing.T) {
	for what, suffixes := range map[string][]string{"link": {""}, "pool": {".pool"}, "both": {"", ".pool"}} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			name := newName(t)
			instance := rig.Start(t, rig.Options{Config: linkedRobot(t, newName(t), name)})
			session := instance.Connect(client.Options{Observer: true, Binding: "shm"})
			raw := rig.Must(session.Camera(rig.Context(t), "camera"))(t)
			var frame client.Frame
			expectPictures := func() {
				for ctx, sinceNS, seen := rig.Context(t), session.Now(), 0; seen < 3; {
					if rig.Check(t, raw.Read(ctx, &frame)); frame.MonoTimeNS > sinceNS {
						seen++
					}
					if picture := frame.Payload; bytes.Count(picture, picture[:1]) != 3*64*48 {
						t.Fatalf("the picture is not one shade: %v", picture)
					}
				}
				shade := frame.Payload[0]
				if rig.Check(t, raw.Read(rig.Context(t), &frame)); frame.Payload[0] == shade {
					t.Fatalf("shade %d came twice", shade)
				}
			}
			for range 3 {
				camera := rig.Spawn(t, exec.Command(compile(t, cameraSource), name))
				expectPictures()
				for _, suffix := range suffixes {
					rig.Check(t, shm.Unlink(name+suffix))
				}
				expectPictures()
				camera.Signal(syscall.SIGKILL)
				_ = camera.Wait()
			}
		})
	}
}
