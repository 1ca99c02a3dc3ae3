package observe

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// mounted continues the built-in file, which ends with its camera's table.
const mounted = `frame = "base"
position_m = [0.5, 0, 0.25]
orientation_xyzw = [0, 1, 0, 0]
intrinsics = { fx_px = 100, fy_px = 101, cx_px = 80, cy_px = 60, distortion = [0.1, 0, 0, 0, 0] }

[[sensor]]
id = "imu"
driver = "sim"
dtype = "float64"
shape = [10]
rate_hz = 200
frame = "camera"
` + patient

func TestACameraHasItsIntrinsicsAndItsPlaceInTheFrameTree(t *testing.T) {
	t.Parallel()
	instance, ctx := rig.Start(t, rig.Options{Config: rig.Robot(t) + mounted}), rig.Context(t)
	session := instance.Connect(client.Options{Observer: true})
	want := &client.Intrinsics{Fx: 100, Fy: 101, Cx: 80, Cy: 60, Distortion: []float64{0.1, 0, 0, 0, 0}}
	for _, name := range []string{"camera", "camera_jpeg"} {
		if camera := rig.Must(session.Camera(ctx, name))(t); camera.FrameName != "camera" || !reflect.DeepEqual(camera.Intrinsics, want) {
			t.Errorf("%s is in frame %q with %+v", name, camera.FrameName, camera.Intrinsics)
		}
	}
	frames := session.FrameTree()
	if got := frames[len(frames)-2:]; !reflect.DeepEqual(got, []wire.CoordinateFrame{
		{ID: "camera", Parent: new("base"), Transform: &wire.Transform{PositionM: [3]float64{0.5, 0, 0.25}, Q: [4]float64{0, 1, 0, 0}}},
		{ID: "imu", Parent: new("camera"), Transform: &wire.Transform{Q: [4]float64{3: 1}}},
	}) {
		t.Errorf("the tree ends with %+v", got)
	}
}

func TestNewestKeepsASilentChannelsFrameAndShowsTheSkew(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + mounted})
	for _, binding := range []string{"shm", "ws"} {
		session, ctx, panel := instance.Connect(client.Options{Observer: true, Binding: binding}), rig.Context(t), instance.Panel("imu")
		panel.Freeze(false)
		imu, joints := rig.Must(session.Sensor(ctx, "imu"))(t), rig.Must(session.Channel(ctx, "joints"))(t)
		frames := make([]client.Frame, 2)
		rig.Must(client.Newest(ctx, frames, imu.Channel, joints))(t)
		panel.Freeze(true)
		var skew time.Duration
		rig.Eventually(t, "the frozen sensor to fall behind", func() bool {
			skew = rig.Must(client.Newest(ctx, frames, imu.Channel, joints))(t)
			return skew > 200*time.Millisecond && frames[0].MonoTimeNS < frames[1].MonoTimeNS
		})
		if values := rig.Must(client.Values[float64](imu, &frames[0]))(t); int64(skew) != frames[1].MonoTimeNS-frames[0].MonoTimeNS ||
			len(values) != 10 || !slices.Equal(values[:8], instance.Panel("arm_01").Position()) {
			t.Errorf("%s: a skew of %v, and %v", binding, skew, values)
		}
	}
}

func TestOperatorsSeeSensors(t *testing.T) {
	t.Parallel()
	config, file := rig.Robot(t)+mounted, filepath.Join(t.TempDir(), "robot.toml")
	instance := rig.Start(t, rig.Options{Config: config})
	says := func(text, want string) {
		t.Helper()
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	rig.Check(t, os.WriteFile(file, []byte(config), 0o600))
	says(instance.Run("check", file), "imu: driver sim, array float64[10] at 200 Hz")
	rig.Check(t, os.WriteFile(file, []byte(strings.Replace(config, `frame = "camera"`, `frame = "tail"`, 1)), 0o600))
	refusal, _ := instance.Command(rig.Binary(t), "check", file).CombinedOutput()
	says(string(refusal), `imu is mounted on frame "tail", which is not one of base,`)

	instance.Panel("imu").Fault(true)
	rig.Must(instance.Connect(client.Options{Observer: true}).Sensor(rig.Context(t), "imu"))(t)
	rig.Eventually(t, "the warning", func() bool { return strings.Contains(instance.Run("status"), "! sensor imu is stale") })
	says(instance.Run("status"), "imu float64[10] stale")
	request := rig.Must(http.NewRequestWithContext(rig.Context(t), http.MethodGet, "http"+strings.TrimPrefix(instance.URL, "ws")+"/metrics", nil))(t)
	request.Header.Set("Authorization", "Bearer "+instance.Token())
	response := rig.Must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	says(string(rig.Must(io.ReadAll(response.Body))(t)), `awp_edge_sensor_stale{sensor="imu"} 1`)
}
