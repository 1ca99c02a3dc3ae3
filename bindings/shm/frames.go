package shm

import (
	"context"
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/wire"
)

// shiftClock moves a frame's times between the session clock and CLOCK_MONOTONIC.
func shiftClock(frame *wire.Frame, byNS int64) {
	frame.MonoTimeNS += byNS
	if frame.Has&wire.HasSendTime != 0 {
		frame.SendTimeNS += byNS
	}
}

// publishInOrder waits out a full ring. That is rare, and its reader is behind by a whole
// ring, so polling costs no latency and spares every client a second doorbell.
func publishInOrder(ctx context.Context, publish func() error) error {
	const firstPause, longestPause = 100 * time.Microsecond, 20 * time.Millisecond
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err := publish(); !errors.Is(err, ringbuf.ErrFull) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
