package v4l2

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/internal/mjpeg"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
)

func configFor(format string) hal.CameraConfig {
	return hal.CameraConfig{Width: FakeWidth, Height: FakeHeight, RateHz: 30, Options: hal.Options("device = '/cam'\nformat = '" + format + "'")}
}

func TestContract(t *testing.T) {
	for format := range pixelFormats {
		t.Run(format, func(t *testing.T) {
			haltest.Camera(t, func(t *testing.T) haltest.CameraRig {
				return haltest.CameraRig{Driver: NewFake(t).Driver(), Config: configFor(format)}
			})
		})
	}
}

func openManual(t *testing.T) (*Fake, hal.Camera) {
	fake := NewFake(t)
	fake.manual = true
	camera, err := fake.Driver().Open(configFor("mjpeg"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = camera.Close() })
	return fake, camera
}

func TestDeliversTheNewestPictureUntouchedWithTheKernelsTime(t *testing.T) {
	fake, camera := openManual(t)
	picture, into := SamplePicture(t), make([]byte, 8192)
	fake.shoot(withoutTables(t, picture), flagMonotonic, 1_000_001_000)
	fake.shoot(picture, flagMonotonic, 1_000_002_000)
	image, err := camera.Capture(t.Context(), into)
	if err != nil || image.CapturedNS != 1_000_002_000 || !bytes.Equal(into[:image.Bytes], picture) {
		t.Errorf("got %+v, %v", image, err)
	}

	before := rt.Now()
	fake.shoot(picture, 0, 1_000_003_000) // on an unknown clock
	if image, err = camera.Capture(t.Context(), into); err != nil || image.CapturedNS < before {
		t.Errorf("got %+v, %v", image, err)
	}
}

func TestNeverDeliversARepeatedOrDamagedPicture(t *testing.T) {
	fake, camera := openManual(t)
	picture, into := SamplePicture(t), make([]byte, 8192)
	fake.shoot(picture, flagMonotonic, 1e9)
	if _, err := camera.Capture(t.Context(), into); err != nil {
		t.Fatal(err)
	}
	for name, shoot := range map[string]func(){
		"none":      func() {},
		"repeated":  func() { fake.shoot(picture, flagMonotonic, 1e9) },
		"flagged":   func() { fake.shoot(picture, flagMonotonic|flagError, 2e9) },
		"cut short": func() { fake.shoot(picture[:len(picture)-40], flagMonotonic, 2e9) },
		"empty":     func() { fake.shoot(nil, flagMonotonic, 2e9) },
	} {
		shoot()
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		if image, err := camera.Capture(ctx, into); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %+v, %v", name, image, err)
		}
		cancel()
	}
}

func TestACameraThatSendsOnlyBadPicturesFails(t *testing.T) {
	config, damaged := configFor("mjpeg"), 0
	config.OnDamaged = func(error) { damaged++ }
	camera, err := NewFake(t).Driver().Open(config)
	if err != nil {
		t.Fatal(err)
	}
	defer camera.Close()
	if _, err := camera.Capture(t.Context(), make([]byte, 100)); err == nil || !strings.Contains(err.Error(), "30 bad pictures in a row") || damaged != 30 {
		t.Errorf("got %v, and %d were counted", err, damaged)
	}
}

func TestNoDamageToAPictureCrashes(t *testing.T) {
	picture, into := withoutTables(t, SamplePicture(t)), make([]byte, 8192)
	for at := range len(picture) - 9 - 3 { // the padding, the end marker and the last, partial byte
		if _, err := mjpeg.Complete(into, picture[:at]); err == nil {
			t.Fatalf("took the first %d bytes for a picture", at)
		}
		damaged := bytes.Clone(picture)
		damaged[at] = 0xff
		_, _ = mjpeg.Complete(into, damaged)
	}
}

// Cameras compress with the tables that libjpeg also uses by default, and mostly as 4:2:2.
func TestTheAddedTablesAreTheStandardOnes(t *testing.T) {
	const script = `
import sys
from PIL import Image
picture = Image.effect_mandelbrot((64, 48), (-2, -1, 1, 1), 50)
Image.merge("RGB", (picture, picture.rotate(90), picture.rotate(180))).save(sys.stdout.buffer, "JPEG", subsampling=1)`
	whole, err := exec.Command(testenv.Python(t, "python"), "-c", script).Output()
	if err != nil {
		t.Fatal(err)
	}
	into := make([]byte, 8192)
	n, err := mjpeg.Complete(into, withoutTables(t, whole))
	if err != nil || !bytes.Equal(DecodeRGB(t, into[:n]), DecodeRGB(t, whole)) {
		t.Errorf("the completed picture differs: %v", err)
	}
}

func TestYUYVIsBT601(t *testing.T) {
	for _, c := range []struct {
		quantization uint32
		yuyv, rgb    []byte
	}{
		{0, []byte{16, 128, 235, 128}, []byte{0, 0, 0, 255, 255, 255}},
		{0, []byte{81, 90, 81, 240}, []byte{255, 0, 0, 255, 0, 0}},
		{0, []byte{145, 54, 145, 34}, []byte{0, 255, 0, 0, 255, 0}},
		{0, []byte{41, 240, 41, 110}, []byte{0, 0, 255, 0, 0, 255}},
		{fullRange, []byte{16, 128, 235, 128}, []byte{16, 16, 16, 235, 235, 235}},
		{fullRange, []byte{124, 86, 124, 182}, []byte{200, 100, 50, 200, 100, 50}},
	} {
		got, padded := make([]byte, 12), bytes.Join([][]byte{c.yuyv, c.yuyv}, []byte{9, 9})
		if _, err := convertYUYV(got, padded, &format{Width: 2, Height: 2, BytesPerLine: 6, Quantization: c.quantization}); err != nil {
			t.Fatal(err)
		}
		for i := range got {
			if off := int(got[i]) - int(c.rgb[i%6]); off < -1 || off > 1 {
				t.Fatalf("%v became %v, not %v", c.yuyv, got, c.rgb)
			}
		}
	}
}

func TestOpenNamesTheFix(t *testing.T) {
	for want, change := range map[string]func(*Fake, *hal.CameraConfig){
		"plug it in":                      func(f *Fake, _ *hal.CameraConfig) { f.unplugged = true },
		"the one that ends in index0":     func(f *Fake, _ *hal.CameraConfig) { f.metadata = true },
		"is in use":                       func(f *Fake, _ *hal.CameraConfig) { f.refuse = map[uintptr]error{setFormat: unix.EBUSY} },
		"does not fit on its USB bus":     func(f *Fake, _ *hal.CameraConfig) { f.refuse = map[uintptr]error{streamOn: unix.ENOSPC} },
		"it offers mjpeg: 64×48":          func(_ *Fake, c *hal.CameraConfig) { c.Width = 640 },
		"set rate_hz = 29.97":             func(_ *Fake, c *hal.CameraConfig) { c.RateHz = 60 },
		`format: must be "mjpeg" or "yuy`: func(_ *Fake, c *hal.CameraConfig) { *c = configFor("h264") },
	} {
		fake, config := NewFake(t), configFor("mjpeg")
		change(fake, &config)
		if _, err := fake.Driver().Open(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := (Driver{}).Open(hal.CameraConfig{Options: "device = '/dev/null'"}); err == nil || !strings.Contains(err.Error(), "not a camera") {
		t.Errorf("got %v from the kernel", err)
	}
}

func TestAClosedDeviceClosesNoOtherFile(t *testing.T) {
	closed, _ := openFile(os.DevNull)
	_ = closed.close()
	successor, _ := openFile(os.DevNull) // which gets the same descriptor
	if again, other := closed.close(), successor.close(); again == nil || other != nil {
		t.Errorf("closing again gave %v, and closing the other file %v", again, other)
	}
}

func BenchmarkYUYV640x480(b *testing.B) {
	rgb, yuyv := make([]byte, 3*640*480), make([]byte, 2*640*480)
	for b.Loop() {
		_, _ = convertYUYV(rgb, yuyv, &format{Width: 640, Height: 480})
	}
}
