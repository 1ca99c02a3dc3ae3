package camera

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/mjpeg"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

const jpegQuality = 80

type picture struct {
	capturedNS int64
	data       []byte
	// wanted is false if nobody reads the derived channel, and the picture is only to be inspected.
	wanted bool
	// doubted is set if the picture is no sign of life unless it decodes.
	doubted bool
}

func (c *camera) Publish(capturedNS int64, frame []byte) error {
	taken := picture{capturedNS: capturedNS, data: frame, wanted: c.Derived.Wanted()}
	convert := c.inspect(&taken)
	err := c.Native.Commit(capturedNS, len(frame))
	if err == nil && convert {
		c.handToConverter(taken)
	}
	return err
}

// handToConverter replaces any picture that still waits, so a slow conversion never delays a capture.
func (c *camera) handToConverter(p picture) {
	var buffer []byte
	select {
	case waiting := <-c.pictures:
		buffer = waiting.data
		c.missed(&waiting)
	default:
		select {
		case buffer = <-c.spare:
		default:
		}
	}
	p.data = append(buffer[:0], p.data...)
	c.pictures <- p
}

func (c *camera) missed(p *picture) {
	if p.wanted {
		c.unconverted.Add(1)
	}
}

func (c *camera) Run(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case p := <-c.pictures:
			n, err := c.Convert(c.Derived.Loan(), p.data)
			if c.from == hal.JPEG {
				c.decoded(&p, err)
			}
			if err == nil && p.wanted {
				c.conversions.Add(1)
				err = c.Derived.Commit(p.capturedNS, n)
			}
			if err != nil {
				c.missed(&p)
				if !failing {
					c.Logger.Warn().Err(err).Str("camera", c.ID).Msg("cannot convert a picture")
				}
			}
			failing = err != nil
			c.spare <- p.data // there are at most as many buffers as it holds
		}
	}
}

// converter makes JPEG from RGB, or RGB from JPEG.
type converter struct {
	from    hal.PixelFormat
	bounds  image.Rectangle
	canvas  *image.RGBA // the form for which image/jpeg has a fast path
	decoder mjpeg.Decoder
}

func newConverter(settings *config.Camera) *converter {
	return &converter{from: settings.Info.Format, bounds: image.Rect(0, 0, settings.Device.Width, settings.Device.Height)}
}

func (c *converter) Convert(dst, src []byte) (int, error) {
	if c.from == hal.JPEG {
		return c.decode(dst, src)
	}
	return c.encode(dst, src)
}

func (c *converter) encode(dst, rgb []byte) (int, error) {
	if c.canvas == nil {
		c.canvas = image.NewRGBA(c.bounds)
	}
	for pixels := c.canvas.Pix; len(pixels) >= 4 && len(rgb) >= 3; pixels, rgb = pixels[4:], rgb[3:] {
		pixels[0], pixels[1], pixels[2], pixels[3] = rgb[0], rgb[1], rgb[2], 0xff
	}
	out := bytes.NewBuffer(dst[:0:len(dst)])
	if err := jpeg.Encode(out, c.canvas, &jpeg.Options{Quality: jpegQuality}); err != nil {
		return 0, err
	}
	if out.Len() > len(dst) {
		return 0, fmt.Errorf("the picture takes %d bytes as JPEG, and the channel's frames hold %d", out.Len(), len(dst))
	}
	return copy(dst, out.Bytes()), nil // nothing moves unless the buffer chose to grow
}

func (c *converter) decode(dst, encoded []byte) (int, error) {
	if err := checkOutline(encoded, c.bounds.Dx(), c.bounds.Dy()); err != nil {
		return 0, err
	}
	size := 3 * c.bounds.Dx() * c.bounds.Dy()
	return size, c.decoder.Decode(dst[:size], encoded)
}
