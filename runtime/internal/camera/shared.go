package camera

import (
	"context"
	"os"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
)

// reserve is nil unless the driver supplies the native channel's memory.
func (c *Camera) reserve() fanout.Reserve {
	sharer, ok := c.options.Driver.(hal.Sharer)
	if !ok {
		return nil
	}
	return func(bytes int) (*os.File, error) {
		shared, err := sharer.Share(c.options.Config.Device, bytes)
		if err != nil {
			return nil, err
		}
		c.shared = shared
		return shared.Memory(), nil
	}
}

func (c *Camera) open() (hal.Camera, error) {
	if c.shared != nil {
		return inPlace{c}, nil
	}
	return c.options.Driver.Open(c.options.Config.Device)
}

func (c *Camera) closeShared() {
	if c.shared != nil {
		_ = c.shared.Close()
		c.shared = nil
	}
}

// inPlace is a shared camera as a hal.Camera. The camera stays open through failures, as its memory must.
type inPlace struct{ camera *Camera }

func (p inPlace) Capture(ctx context.Context, _ []byte) (hal.Image, error) {
	return p.camera.shared.CaptureAt(ctx, p.camera.native.LoanOffset())
}

func (inPlace) Close() error { return nil }
