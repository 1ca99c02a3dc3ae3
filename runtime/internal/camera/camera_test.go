package camera

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/wire"
)

const width, height = 64, 48

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func grey(shade byte) []byte { return bytes.Repeat([]byte{shade}, 3*width*height) }

// fake is a camera that takes a picture when the test gives it one. Nil unplugs it.
type fake struct {
	pictures       chan []byte
	opens, renders atomic.Int32
}

func (f *fake) Describe(hal.CameraConfig) (hal.CameraInfo, error) { return hal.CameraInfo{}, nil }
func (f *fake) Close() error                                      { return nil }

func (f *fake) Open(hal.CameraConfig) (hal.Camera, error) {
	f.opens.Add(1)
	return f, nil
}

func (f *fake) Render(buffer []byte) (int, error) {
	return copy(buffer, grey(byte(f.renders.Add(1)))), nil
}

func (f *fake) Capture(ctx context.Context, buffer []byte) (hal.Image, error) {
	select {
	case picture := <-f.pictures:
		if picture == nil {
			return hal.Image{}, errors.New("unplugged")
		}
		return hal.Image{Bytes: copy(buffer, picture), CapturedNS: rt.Now()}, nil
	case <-ctx.Done():
		return hal.Image{}, ctx.Err()
	}
}

type rig struct {
	sensor.Options
	Config config.Camera
	t      *testing.T
	ctx    context.Context
	log    *audit.Log
	device *fake
	feeds  chan bindings.Feed
}

func newRig(t *testing.T, lockstep bool) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	r := &rig{t: t, ctx: ctx, log: must(audit.Open(audit.Config{Dir: t.TempDir()})), device: &fake{pictures: make(chan []byte)}, feeds: make(chan bindings.Feed)}
	r.Hub = fanout.New(fanout.Config{Audit: r.log, Lockstep: lockstep})
	r.Config = config.Camera{
		Device: hal.CameraConfig{ID: "camera", Width: width, Height: height, RateHz: 30},
		Info:   hal.CameraInfo{Format: hal.RGB8, MaxBytes: 3 * width * height}, Source: config.Source{StaleAfter: time.Minute, MaxReaders: 2, FramesPerReader: 2},
	}
	t.Cleanup(func() {
		cancel()
		r.Hub.Close()
		_ = r.log.Close(context.Background())
	})
	return r
}

func (r *rig) start() *camera {
	camera := newCamera(r.Config, r.device)
	check(camera.Start(r.Options))
	r.t.Cleanup(func() { _ = camera.Close() })
	return camera
}

func (r *rig) SendFeed(_ context.Context, feed bindings.Feed, _ func(*wire.Frame)) error {
	r.feeds <- feed
	return nil
}

func (r *rig) observe(id, channel string) bindings.Feed {
	check(r.Hub.Open(fanout.SessionConfig{ID: id, Inline: r, Log: r.log.Begin(id, nil)}).Grant(fanout.Grant{ID: 1, Name: channel}))
	feed := <-r.feeds
	r.t.Cleanup(feed.Close)
	return feed
}

func (r *rig) next(feed bindings.Feed) (frame wire.Frame) {
	check(feed.Next(r.ctx, &frame))
	return frame
}

func TestThirtyTwoObserversCostOneCaptureAndOneEncoding(t *testing.T) {
	r := newRig(t, false)
	camera := r.start()
	var feeds []bindings.Feed
	for i := range 32 {
		feeds = append(feeds, r.observe(fmt.Sprint(i), []string{"camera", "camera_jpeg"}[i%2]))
	}
	decoder, decoded := &converter{from: hal.JPEG, bounds: newConverter(&r.Config).bounds}, grey(0)
	for n := range 30 {
		shade := byte(8 * n)
		r.device.pictures <- grey(shade)
		raw, jpeg := r.next(feeds[0]), r.next(feeds[1])
		must(decoder.Convert(decoded, jpeg.Payload))
		if !bytes.Equal(raw.Payload, grey(shade)) || decoded[0]-shade+2 > 4 || raw.MonoTimeNS != jpeg.MonoTimeNS {
			t.Fatalf("picture %d came as %d raw and %d in JPEG", shade, raw.Payload[0], decoded[0])
		}
		for i, feed := range feeds[2:] {
			if f := r.next(feed); &f.Payload[0] != &[]wire.Frame{raw, jpeg}[i%2].Payload[0] || f.Seq != uint64(n+1) {
				t.Fatalf("observer %d has a frame of its own", i+2)
			}
		}
	}
	if stats := camera.status(); stats.Captures != 30 || stats.Conversions != 30 {
		t.Errorf("%+v", stats)
	}
}

func TestNothingIsCapturedOrConvertedUnlessRead(t *testing.T) {
	r := newRig(t, false)
	camera := r.start()
	select {
	case r.device.pictures <- grey(1):
		t.Fatal("an idle simulated camera captured")
	case <-time.After(50 * time.Millisecond):
	}
	feed := r.observe("a", "camera")
	for range 3 {
		r.device.pictures <- grey(2)
		r.next(feed)
	}
	if stats := camera.status(); stats.Conversions+stats.Unconverted != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestRequiredCameraGoesStaleAndRecoversOnReplug(t *testing.T) {
	r := newRig(t, false)
	stale := make(chan error, 100)
	r.Config.Required, r.Config.StaleAfter, r.OnStale = true, 100*time.Millisecond, func(reason error) { stale <- reason }
	camera := r.start()
	if !errors.Is(<-stale, sensor.ErrNoFrameYet) || <-stale == nil {
		t.Fatal("a camera without a picture passed as fresh")
	}
	r.device.pictures <- nil
	r.device.pictures <- grey(1)[1:]
	for recovered := false; !recovered; {
		select {
		case r.device.pictures <- grey(2):
		case reason := <-stale:
			recovered = reason == nil
		}
	}
	if stats := camera.status(); stats.Failures < 2 || r.device.opens.Load() < 3 {
		t.Errorf("%+v", stats)
	}
	if <-stale == nil {
		t.Error("a frozen camera was not reported")
	}
}

// stuckLog announces each line, and never finishes writing it before the test does.
type stuckLog struct {
	ctx     context.Context
	writing chan struct{}
}

func (l stuckLog) Write(line []byte) (int, error) {
	l.writing <- struct{}{}
	<-l.ctx.Done()
	return len(line), nil
}

func TestStuckLogHidesNoStaleCamera(t *testing.T) {
	r := newRig(t, false)
	log, stale := stuckLog{t.Context(), make(chan struct{}, 1)}, make(chan error, 2)
	r.Config.Required, r.Config.StaleAfter, r.Logger = true, time.Millisecond, zerolog.New(log)
	r.OnStale = func(reason error) { stale <- reason }
	camera := r.start()
	if <-log.writing; len(stale) != 2 || !camera.status().Stale {
		t.Errorf("told %d times, and %+v", len(stale), camera.status())
	}
}

func TestJPEGCameraSurvivesACorruptPicture(t *testing.T) {
	r := newRig(t, false)
	encoded := grey(0)
	encoded = encoded[:must(newConverter(&r.Config).Convert(encoded, bytes.Repeat([]byte{200, 100, 0}, width*height)))]
	r.Config.Info.Format = hal.JPEG
	camera := r.start()
	feed := r.observe("a", "camera")
	r.device.pictures <- encoded[:len(encoded)/2]
	r.device.pictures <- encoded
	if rgb := r.next(feed).Payload; len(rgb) != 3*width*height || rgb[0]-196 > 8 || rgb[1]-96 > 8 || rgb[2] > 4 || camera.status().Unconverted != 1 || camera.status().Damaged != 1 {
		t.Errorf("%v, %+v", rgb[:3], camera.status())
	}
}

func TestHarshestNoiseFitsTheJPEGChannel(t *testing.T) {
	settings := &config.Camera{Device: hal.CameraConfig{Width: 320, Height: 240}}
	rawBytes, jpegBytes := maxPayloadBytes(settings)
	noise, random := make([]byte, rawBytes), rand.New(rand.NewPCG(1, 2))
	for i := range noise {
		noise[i] = byte(random.IntN(2) * 255)
	}
	if _, err := newConverter(settings).Convert(make([]byte, jpegBytes), noise); err != nil {
		t.Error(err)
	}
}

func TestLockstepRendersOnlyWhatIsOwed(t *testing.T) {
	r := newRig(t, true)
	camera := newCamera(r.Config, r.device)
	check(camera.StartStepped(r.Options))
	defer camera.Close()
	check(camera.PublishTick(func() {}))
	raw, jpeg := r.observe("a", "camera"), r.observe("b", "camera_jpeg")
	for tick := range uint64(3) {
		r.Hub.BeginTick(fanout.Tick{Number: tick})
		check(camera.PublishTick(func() {}))
		check(camera.PublishTick(func() {}))
		if f := r.next(raw); f.Tick != tick || f.Payload[0] != byte(tick+1) || r.next(jpeg).Tick != tick {
			t.Errorf("tick %d has picture %d of tick %d", tick, f.Payload[0], f.Tick)
		}
	}
}
