package camera

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

const (
	firstRetry, lastRetry = 50 * time.Millisecond, time.Second
	// hungAfter is how long past going stale a device may stay silent before it is opened afresh.
	hungAfter = 5 * time.Second
)

var errHung = errors.New("the device has stopped delivering pictures")

// run keeps the device open and capturing.
func (c *Camera) run(ctx context.Context) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		before := c.captures.Load()
		device, err := c.open()
		if err == nil {
			err = c.capture(ctx, device)
			c.health.failed(err) // first, since a device that has failed may never close
			_ = device.Close()
		} else {
			c.health.failed(err)
		}
		if ctx.Err() != nil {
			return
		}
		c.failures.Add(1)
		if c.captures.Load() > before {
			retry = firstRetry
		}
		select {
		case <-time.After(retry):
		case <-ctx.Done():
			return
		}
	}
}

// capture publishes pictures until the device fails.
func (c *Camera) capture(ctx context.Context, device hal.Camera) error {
	settings := &c.options.Config
	// A real device takes long to start, and a required one must be watched, so only a simulation rests.
	_, simulated := device.(hal.Renderer)
	var lastNS int64
	for ctx.Err() == nil {
		if simulated && !settings.Required && !c.awaitReaders(ctx) {
			break
		}
		buffer := c.native.Loan()
		limited, cancel := context.WithTimeout(ctx, settings.StaleAfter+hungAfter)
		image, err := device.Capture(limited, buffer)
		cancel()
		switch {
		case ctx.Err() != nil: // Close may have given up on this call
			return ctx.Err()
		case err == context.DeadlineExceeded: // a driver that knows more says more
			return errHung
		case err != nil:
			return err
		}
		if err := c.checkSize(image.Bytes, len(buffer)); err != nil {
			c.inspection.damaged.Add(1)
			return err
		}
		// A picture that waited in a driver's queue, or came twice, is not news.
		now := rt.Now()
		capturedNS := min(image.CapturedNS, now)
		if capturedNS <= lastNS || now-capturedNS > int64(settings.StaleAfter) {
			c.health.failed(fmt.Errorf("the driver gave a picture that is %v old, or not newer than the last", time.Duration(now-capturedNS)))
			continue
		}
		lastNS = capturedNS
		c.captures.Add(1)
		taken := picture{capturedNS: capturedNS, data: buffer[:image.Bytes], wanted: c.derived.Wanted()}
		convert := c.inspect(&taken)
		if err := c.native.Commit(capturedNS, image.Bytes); err != nil {
			return err
		}
		if convert {
			c.handToConverter(taken)
		}
	}
	return ctx.Err()
}

func (c *Camera) checkSize(bytes, room int) error {
	settings := &c.options.Config
	want := 3 * settings.Device.Width * settings.Device.Height
	if bytes <= 0 || bytes > room || settings.Info.Format == hal.RGB8 && bytes != want {
		return fmt.Errorf("the driver gave %d bytes for a %d×%d %s picture", bytes, settings.Device.Width, settings.Device.Height, settings.Info.Format)
	}
	return nil
}

// awaitReaders rests while nobody reads either channel. A stale camera goes on, to find out when it recovers.
func (c *Camera) awaitReaders(ctx context.Context) bool {
	if stale, _ := c.health.status(); stale || c.native.Wanted() || c.derived.Wanted() {
		return true
	}
	c.health.rest()
	c.idle.Store(true)
	for !c.native.Wanted() && !c.derived.Wanted() {
		select {
		case <-c.native.Changed():
		case <-c.derived.Changed():
		case <-ctx.Done():
			return false
		}
	}
	c.idle.Store(false)
	c.health.expect()
	return true
}
