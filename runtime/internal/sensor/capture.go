package sensor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
)

const (
	firstRetry, lastRetry = 50 * time.Millisecond, time.Second
	// hungAfter is how long past going stale a device may stay silent before it is opened afresh.
	hungAfter = 5 * time.Second
)

// run keeps the device open and capturing.
func (s *Sensor) run(ctx context.Context) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		before, began := s.captures.Load(), time.Now()
		device, err := s.Open()
		if err == nil {
			err = s.capture(ctx, device)
			s.health.failed(err) // first, since a device that has failed may never close
			_ = device.Close()
		} else {
			s.health.failed(err)
		}
		if ctx.Err() != nil {
			return
		}
		s.failures.Add(1)
		if s.captures.Load() > before || time.Since(began) > hungAfter {
			retry = firstRetry
		}
		select {
		case <-time.After(retry):
		case <-ctx.Done():
			return
		}
	}
}

// capture publishes frames until the device fails.
func (s *Sensor) capture(ctx context.Context, device Device) error {
	var lastNS int64
	for ctx.Err() == nil {
		// A real device takes long to start, and a required one must be watched, so only a simulation rests.
		if device.Render != nil && !s.Required && !s.awaitReaders(ctx) {
			break
		}
		buffer := s.Native.Loan()
		limited, cancel := context.WithTimeout(ctx, s.Channel.StaleAfter+hungAfter)
		bytes, capturedNS, err := device.Read(limited, buffer)
		cancel()
		switch {
		case ctx.Err() != nil: // Close may have given up on this call
			return ctx.Err()
		case err == context.DeadlineExceeded: // a driver that knows more says more
			return fmt.Errorf("the device has stopped delivering %ss", s.Noun)
		case err != nil:
			return err
		case bytes <= 0 || bytes > len(buffer) || s.FrameBytes != 0 && bytes != s.FrameBytes:
			s.damaged.Add(1)
			return fmt.Errorf("the driver gave %d bytes for a %s %s", bytes, s.Type, s.Noun)
		}
		// A frame that waited in a driver's queue, or came twice, is not news.
		now := rt.Now()
		capturedNS = min(capturedNS, now)
		if capturedNS <= lastNS || now-capturedNS > int64(s.Channel.StaleAfter) {
			s.health.failed(fmt.Errorf("the driver gave a %s that is %v old, or not newer than the last", s.Noun, time.Duration(now-capturedNS)))
			continue
		}
		lastNS = capturedNS
		s.captures.Add(1)
		if err := s.publish(capturedNS, buffer[:bytes]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Sensor) publish(capturedNS int64, frame []byte) error {
	if s.Converter != nil {
		return s.Converter.Publish(capturedNS, frame)
	}
	// Readers must learn of a recovery before its frame. Otherwise the frame goes first, since a timer is slow to set.
	if s.health.stale.Load() {
		s.Alive()
	} else {
		defer s.Alive()
	}
	return s.Native.Commit(capturedNS, len(frame))
}

// awaitReaders rests while nobody reads any channel. A stale sensor goes on, to find out when it recovers.
func (s *Sensor) awaitReaders(ctx context.Context) bool {
	wanted := func() bool { return slices.ContainsFunc(s.pools, (*fanout.Pooled).Wanted) }
	if s.health.stale.Load() || wanted() {
		return true
	}
	s.health.rest()
	s.idle.Store(true)
	for !wanted() {
		select {
		case <-s.Native.Changed():
		case <-cmp.Or(s.Derived, s.Native).Changed():
		case <-ctx.Done():
			return false
		}
	}
	s.idle.Store(false)
	s.health.expect()
	return true
}
