package camera

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/mjpeg"
)

// Decoding is dear, so a camera whose pictures nobody wants decoded has only one in each of these periods tried.
const sampleRequiredEvery, sampleOthersEvery = 250 * time.Millisecond, time.Second

// inspection keeps pictures that do not decode from passing as signs of life.
type inspection struct {
	// trusted is set while the last picture to be tried has decoded.
	trusted atomic.Bool
	// nextSampleNS belongs to the goroutine that captures.
	nextSampleNS int64
}

// inspect takes a sound picture as a sign of life, and reports whether the converter should have it.
func (c *camera) inspect(p *picture) (convert bool) {
	settings := &c.settings
	if settings.Info.Format != hal.JPEG {
		c.Alive()
		return p.wanted
	}
	if err := checkOutline(p.data, settings.Device.Width, settings.Device.Height); err != nil {
		c.Damaged(err)
		c.missed(p)
		return false
	}
	if p.doubted = !c.inspection.trusted.Load(); !p.doubted {
		c.Alive()
	}
	if !p.wanted && !p.doubted && p.capturedNS < c.inspection.nextSampleNS {
		return false
	}
	period := sampleOthersEvery
	if settings.Required {
		period = sampleRequiredEvery
	}
	c.inspection.nextSampleNS = p.capturedNS + int64(period)
	return true
}

// decoded takes the converter's verdict.
func (c *camera) decoded(p *picture, err error) {
	c.inspection.trusted.Store(err == nil)
	if err != nil {
		c.Damaged(err)
	} else if p.doubted && !c.Stats().Idle {
		c.Alive()
	}
}

// checkOutline finds what is wrong with a JPEG's header or its end.
func checkOutline(encoded []byte, width, height int) error {
	header, err := mjpeg.Inspect(encoded)
	switch {
	case err != nil:
		return err
	case header.Width != width || header.Height != height:
		return fmt.Errorf("the picture is %d×%d, not the configured %d×%d", header.Width, header.Height, width, height)
	}
	return nil
}
