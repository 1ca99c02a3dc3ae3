// Package camera runs a hal.Camera and publishes it as two channels, raw and JPEG.
// A picture is captured once, and converted at most once, however many sessions read it.
package camera

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/wire"
)

// JPEGSuffix turns a camera's id, which names its raw channel, into the name of its JPEG channel.
const JPEGSuffix = "_jpeg"

// firstPicturePatience bounds how long Start waits for a camera that someone depends on.
const firstPicturePatience = time.Second

// closePatience bounds how long Close waits for a driver.
const closePatience = time.Second

var errNoPictureYet = errors.New("no picture yet")

// Options describe one camera.
type Options struct {
	// Config has its Device's StateDir and Scene filled in.
	Config config.Camera
	Driver hal.CameraDriver
	Hub    *fanout.Hub
	// OnStale, if set, hears when the camera falls silent, with the reason, and when it recovers, with nil.
	// The camera is silent until its first picture. The calls are in order and must not block.
	// Subscribed sessions hear through the hub.
	OnStale func(reason error)
	Logger  zerolog.Logger
}

// Camera is a running camera.
type Camera struct {
	options Options
	// native is the channel in the driver's format, and derived the other.
	native, derived *fanout.Pooled
	shared          hal.SharedCamera // if the driver is a hal.Sharer
	health          health
	inspection      inspection

	idle                                         atomic.Bool
	captures, conversions, unconverted, failures atomic.Uint64

	pictures chan picture // to the converter
	spare    chan []byte  // buffers that it has finished with
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Start declares the camera's channels and captures until Close. A device that cannot be
// opened is no error: the camera is stale until it is plugged in.
func Start(options Options) (*Camera, error) {
	settings := &options.Config
	native, derived := channels(settings)
	c := &Camera{options: options, pictures: make(chan picture, 1), spare: make(chan []byte, 2)}
	c.options.Config.Device.OnDamaged = c.sawDamage
	var err error
	if c.native, err = options.Hub.AddPooledIn(c.reserve(), native, settings.MaxReaders, settings.FramesPerReader); err == nil {
		c.derived, err = options.Hub.AddPooled(derived, settings.MaxReaders, settings.FramesPerReader)
	}
	if err != nil {
		c.closeShared()
		return nil, fmt.Errorf("camera %s: %w", settings.Device.ID, err)
	}
	ready := make(chan struct{})
	if options.OnStale == nil {
		close(ready)
	} else {
		options.OnStale(errNoPictureYet)
		c.health.tellFirst = func() { options.OnStale(nil); close(ready) }
	}
	c.health.start(settings.StaleAfter, c.tellStale)
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.workers.Go(func() { c.run(ctx) })
	c.workers.Go(func() { c.convert(ctx) })
	// This spares a policy that connects at once a refusal.
	select {
	case <-ready:
	case <-time.After(min(settings.StaleAfter, firstPicturePatience)):
	}
	return c, nil
}

// MaxPayloadBytes gives the largest frames of a camera's raw and JPEG channels.
func MaxPayloadBytes(settings *config.Camera) (raw, jpeg int) {
	pixels := settings.Device.Width * settings.Device.Height
	if settings.Info.Format == hal.JPEG {
		return 3 * pixels, settings.Info.MaxBytes
	}
	// Noise, the worst picture, takes under a byte a pixel at jpegQuality.
	return max(3*pixels, settings.Info.MaxBytes), pixels + pixels/4 + 4096
}

func channels(settings *config.Camera) (native, derived fanout.SourceConfig) {
	raw := fanout.SourceConfig{Name: settings.Device.ID, Class: wire.LatestWins, RateHz: settings.Device.RateHz, StaleAfter: settings.StaleAfter}
	jpeg := raw
	jpeg.Name += JPEGSuffix
	raw.MaxPayloadBytes, jpeg.MaxPayloadBytes = MaxPayloadBytes(settings)
	if settings.Info.Format == hal.JPEG {
		return jpeg, raw
	}
	return raw, jpeg
}

func (c *Camera) tellStale(reason error) {
	// The log may block, and the camera with it, so it is written only while the camera counts as stale.
	if id := c.options.Config.Device.ID; reason != nil {
		defer c.options.Logger.Warn().Err(reason).Str("camera", id).Msg("the camera is stale")
	} else {
		c.options.Logger.Info().Str("camera", id).Msg("the camera has recovered")
	}
	c.native.SetStale(reason != nil)
	c.derived.SetStale(reason != nil)
	if c.options.OnStale != nil {
		c.options.OnStale(reason)
	}
}

// Stats is safe for concurrent use.
func (c *Camera) Stats() status.Camera {
	stats := status.Camera{
		ID: c.options.Config.Device.ID, Idle: c.idle.Load(), Captures: c.captures.Load(),
		Conversions: c.conversions.Load(), Unconverted: c.unconverted.Load(), Damaged: c.inspection.damaged.Load(), Failures: c.failures.Load(),
	}
	stats.Stale, stats.LastError = c.health.status()
	return stats
}

// Close stops capturing and closes the device. Close the hub afterwards.
// A driver that does not return is left behind, with the memory that it may still write to.
func (c *Camera) Close() error {
	c.stop()
	closed := make(chan struct{})
	go func() {
		c.workers.Wait()
		c.closeShared()
		c.health.rest()
		close(closed)
	}()
	select {
	case <-closed:
		return nil
	case <-time.After(closePatience):
		c.native.Abandon()
		c.derived.Abandon()
		return fmt.Errorf("camera %s did not close within %v: its driver is stuck", c.options.Config.Device.ID, closePatience)
	}
}
