package haltest

import (
	"bytes"
	"context"
	"image/jpeg"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

// CameraRig is a driver with a device to open.
type CameraRig struct {
	Driver hal.CameraDriver
	Config hal.CameraConfig
}

// Camera checks a driver against the contract of hal.Camera, and of hal.Renderer if it
// implements that. newRig makes a fresh device for each check.
func Camera(t *testing.T, newRig func(*testing.T) CameraRig) {
	t.Run("RefusesUnknownOptions", func(t *testing.T) {
		rig := newRig(t)
		rig.Config.Options = unknownOption + rig.Config.Options
		if _, err := rig.Driver.Describe(rig.Config); err == nil {
			t.Error("Describe ignores an unknown option")
		}
	})
	t.Run("CapturesNewPicturesAndReopens", func(t *testing.T) {
		rig := newRig(t)
		for range 2 {
			withCamera(t, rig, capturesNewPictures)
		}
	})
	t.Run("ReturnsWhenCancelled", func(t *testing.T) { withCamera(t, newRig(t), returnsWhenCancelled) })
	t.Run("RendersRepeatably", func(t *testing.T) { withCamera(t, newRig(t), rendersRepeatably) })
}

type openCamera struct {
	hal.Camera
	config hal.CameraConfig
	info   hal.CameraInfo
}

func withCamera(t *testing.T, rig CameraRig, check func(*testing.T, openCamera)) {
	info, err := rig.Driver.Describe(rig.Config)
	must(t, "Describe", err)
	camera, err := rig.Driver.Open(rig.Config)
	must(t, "Open", err)
	defer func() { must(t, "Close", camera.Close()) }()
	check(t, openCamera{camera, rig.Config, info})
}

func (c openCamera) checkPicture(t *testing.T, picture []byte) {
	switch c.info.Format {
	case hal.RGB8:
		if want := 3 * c.config.Width * c.config.Height; len(picture) != want {
			t.Fatalf("the picture has %d bytes, not %d", len(picture), want)
		}
	case hal.JPEG:
		header, err := jpeg.DecodeConfig(bytes.NewReader(picture))
		if err != nil || header.Width != c.config.Width || header.Height != c.config.Height {
			t.Fatalf("the picture is %d×%d: %v", header.Width, header.Height, err)
		}
	default:
		t.Fatalf("unknown format %q", c.info.Format)
	}
}

func capturesNewPictures(t *testing.T, c openCamera) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	buffer, lastNS := make([]byte, c.info.MaxBytes), rt.Now()-int64(patience)
	for range 3 {
		image, err := c.Capture(ctx, buffer)
		must(t, "Capture", err)
		c.checkPicture(t, buffer[:image.Bytes])
		if nowNS := rt.Now(); image.CapturedNS <= lastNS || image.CapturedNS > nowNS {
			t.Fatalf("CapturedNS is %d, not between %d and %d on the monotonic clock", image.CapturedNS, lastNS, nowNS)
		}
		lastNS = image.CapturedNS
	}
}

// returnsWhenCancelled lets a camera first deliver the pictures that it has ready.
func returnsWhenCancelled(t *testing.T, c openCamera) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	buffer := make([]byte, c.info.MaxBytes)
	for start := time.Now(); time.Since(start) < patience; {
		if _, err := c.Capture(ctx, buffer); err != nil {
			return
		}
	}
	t.Error("Capture ignores its context")
}

func rendersRepeatably(t *testing.T, c openCamera) {
	renderer, ok := c.Camera.(hal.Renderer)
	if !ok {
		t.Skip("the camera is no hal.Renderer")
	}
	var pictures [2][]byte
	for i := range pictures {
		buffer := bytes.Repeat([]byte{byte(i)}, c.info.MaxBytes)
		n, err := renderer.Render(buffer)
		must(t, "Render", err)
		pictures[i] = buffer[:n]
		c.checkPicture(t, pictures[i])
	}
	if !bytes.Equal(pictures[0], pictures[1]) {
		t.Error("one scene gave two different pictures")
	}
}
