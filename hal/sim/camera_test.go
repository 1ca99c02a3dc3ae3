package sim_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

// cameraConfig shows the built-in arm at positions, which the test may change.
func cameraConfig(t testing.TB, width, height int, positions []float64) hal.CameraConfig {
	return hal.CameraConfig{
		ID: "camera", Width: width, Height: height, RateHz: 200, StateDir: t.TempDir(),
		Scene: []hal.SceneArm{{Config: armConfig(t), Positions: func(into []float64) { copy(into, positions) }}},
	}
}

func renderer(t testing.TB, config hal.CameraConfig) func() []byte {
	camera, buffer := must(sim.CameraDriver{}.Open(config)), make([]byte, 3*config.Width*config.Height)
	t.Cleanup(func() { _ = camera.Close() })
	return func() []byte { return buffer[:must(camera.(hal.Renderer).Render(buffer))] }
}

func TestCameraContract(t *testing.T) {
	haltest.Camera(t, func(t *testing.T) haltest.CameraRig {
		return haltest.CameraRig{Driver: sim.CameraDriver{}, Config: cameraConfig(t, 64, 48, urdf.BuiltinRest)}
	})
}

func TestPictureDependsOnThePoseAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range [][2]int{{160, 120}, {1, 1}, {3, 200}, {200, 3}} {
		positions := slices.Clone(urdf.BuiltinRest)
		render := renderer(t, cameraConfig(t, size[0], size[1], positions))
		atRest := slices.Clone(render())
		for range 50 {
			for i := range positions {
				positions[i] = 6*random.Float64() - 3 // the fingers fly far out of the picture
			}
			if bytes.Equal(render(), atRest) && size[0] == 160 {
				t.Fatalf("the picture does not show %v", positions)
			}
		}
		for _, absurd := range []float64{math.NaN(), math.Inf(1), 1e300} {
			positions[7] = absurd
			render()
		}
		if copy(positions, urdf.BuiltinRest); !bytes.Equal(render(), atRest) {
			t.Errorf("%v: earlier poses left traces", size)
		}
	}
}

func TestPanelFreezesAndUnplugsTheCamera(t *testing.T) {
	config := cameraConfig(t, 16, 12, urdf.BuiltinRest)
	camera, panel, buffer := must(sim.CameraDriver{}.Open(config)), must(sim.OpenPanel(config.StateDir, config.ID)), make([]byte, 3*16*12)
	defer camera.Close()
	defer panel.Close()
	panel.Freeze(true)
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := camera.Capture(brief, buffer); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a frozen camera gave %v", err)
	}
	panel.Freeze(false)
	must(camera.Capture(t.Context(), buffer))
	panel.Fault(true)
	if _, err := camera.Capture(t.Context(), buffer); err == nil {
		t.Error("an unplugged camera captured")
	}
	if _, err := (sim.CameraDriver{}).Open(config); err == nil {
		t.Error("an unplugged camera opened")
	}
}

func BenchmarkRender(b *testing.B) {
	for _, size := range [][2]int{{640, 480}, {1920, 1080}} {
		for _, speed := range []float64{0, 0.01} {
			b.Run(fmt.Sprintf("%dx%d/moving=%v", size[0], size[1], speed > 0), func(b *testing.B) {
				positions := slices.Clone(urdf.BuiltinRest)
				render := renderer(b, cameraConfig(b, size[0], size[1], positions))
				for b.Loop() {
					positions[0] += speed
					render()
				}
			})
		}
	}
}
