package link

import (
	"bytes"
	"image"
	"image/jpeg"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func blackJPEG(t *testing.T, width, height int) []byte {
	var encoded bytes.Buffer
	rig.Check(t, jpeg.Encode(&encoded, image.NewRGBA(image.Rect(0, 0, width, height)), nil))
	return encoded.Bytes()
}

// Nobody reads the camera.
func TestARequiredCameraWhosePicturesDoNotDecodeIsStale(t *testing.T) {
	good := blackJPEG(t, 64, 48)
	for name, c := range map[string]struct {
		picture []byte
		cause   string
	}{
		"not JPEG":     {[]byte("no picture at all"), "missing SOI"},
		"cut short":    {good[:len(good)-20], "cut short"},
		"another size": {blackJPEG(t, 32, 24), "32×24"},
		"torn inside":  {slices.Concat(good[:len(good)-20], good[len(good)-2:]), "invalid JPEG"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link, file := newName(t), t.TempDir()+"/picture"
			show := func(picture []byte) {
				rig.Check(t, os.WriteFile(file+".new", picture, 0o600))
				rig.Check(t, os.Rename(file+".new", file))
			}
			show(c.picture)
			rig.Spawn(t, exec.Command(compile(t, "test/link/testdata/file_camera.c"), link, file))
			instance := rig.Start(t, rig.Options{Config: `
[[arm]]
driver = "sim"
urdf = "builtin"
[[camera]]
driver = "link"
width = 64
height = 48
required = true
options = { format = "jpeg", name = "` + link + `" }` + rig.Tolerant})

			for range 2 { // from the start, and after good pictures
				show(c.picture)
				before := statusOf(t, instance).Cameras[0].Damaged
				rig.Eventually(t, "a stale camera that holds the arm", func() bool {
					d := statusOf(t, instance)
					camera := d.Cameras[0]
					return camera.Stale && camera.Damaged > before && strings.Contains(camera.LastError, c.cause) && len(d.World.Holds) == 1
				})
				show(good)
				rig.Eventually(t, "the camera to recover", func() bool {
					d := statusOf(t, instance)
					return !d.Cameras[0].Stale && len(d.World.Holds) == 0
				})
			}
			response := rig.Must(instance.Dir.AskOperator(rig.Context(t), http.MethodGet, "/metrics"))(t)
			defer response.Body.Close()
			if !regexp.MustCompile(`awp_edge_camera_damaged_pictures_total{camera="camera"} [1-9]`).Match(rig.Must(io.ReadAll(response.Body))(t)) {
				t.Error("the metrics count no damaged picture")
			}
			if text := instance.Run("status"); !strings.Contains(text, "damaged pictures") {
				t.Errorf("status says:\n%s", text)
			}
		})
	}
}
