package v4l2_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/v4l2"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/runtime/edge"
	"github.com/awp-edge/awp-edge/wire"
)

const robot = `
[[arm]]
driver = "sim"
urdf = "builtin"
options = { rate_hz = 20 }

[[camera]]
driver = "v4l2"
width = 64
height = 48
options = { device = "/dev/v4l/by-id/fake-video-index0" }
`

var drivers = edge.Drivers()

func TestMain(m *testing.M) {
	edge.Init(drivers)
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs a world with the fake camera in this process, and connects to it.
func serve(ctx context.Context, t *testing.T, fake *v4l2.Fake) *client.Session {
	drivers.Cameras["v4l2"] = fake.Driver()
	dir := testenv.StateDir(t)
	file := filepath.Join(t.TempDir(), "robot.toml")
	check(t, os.WriteFile(file, []byte(robot), 0o600))
	ready, ended := make(chan edge.Instance, 1), make(chan error, 1)
	go func() {
		ended <- edge.Run(ctx, edge.Options{ConfigFile: file, StateDir: dir, Listen: "127.0.0.1:0", Ready: func(i edge.Instance) { ready <- i }})
		close(ready)
	}()
	t.Cleanup(func() { check(t, <-ended) })
	session, err := client.Connect(ctx, client.Options{URL: (<-ready).URL, StateDir: dir, Observer: true, Patience: time.Minute})
	check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestAnAgentDecodesBarePicturesAcrossAReplug(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fake := v4l2.NewFake(t)
	session := serve(ctx, t, fake)
	raw, err := session.Camera(ctx, "camera")
	check(t, err)
	compressed, err := session.Camera(ctx, "camera_jpeg")
	check(t, err)
	want := v4l2.DecodeRGB(t, v4l2.SamplePicture(t))
	var frame client.Frame
	defer frame.Release()
	expectPictures := func(afterNS int64) {
		for _, camera := range []*client.Camera{raw, compressed} {
			for check(t, camera.Read(ctx, &frame)); frame.MonoTimeNS < afterNS; {
				check(t, camera.Read(ctx, &frame))
			}
			got := frame.Payload
			if camera == compressed {
				got = v4l2.DecodeRGB(t, got)
			}
			if !slices.EqualFunc(got, want, func(a, b byte) bool { return a-b+3 <= 6 }) { // decoders round differently
				t.Errorf("%s shows another picture", camera.Declared().ID)
			}
		}
	}
	expectPictures(0)

	fake.SetUnplugged(true)
	for stale := false; !stale; {
		select {
		case event := <-session.Events():
			stale = event.Event == wire.EventChannelDegraded
		case <-ctx.Done():
			t.Fatal("the channel never went stale")
		}
	}
	pluggedNS := session.Now()
	fake.SetUnplugged(false)
	expectPictures(pluggedNS)
}
