package v4l2

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/mjpeg"
	"github.com/awp-edge/awp-edge/rt"
)

const (
	// lookEvery bounds how long Capture takes to notice that its context has ended.
	lookEvery = 50 * time.Millisecond
	// USB loses a picture now and then. This many in a row are a failure.
	maxDamaged = 30
)

type camera struct {
	node
	options
	picture   format
	buffers   [][]byte
	lastNS    int64
	onDamaged func(cause error) // may be nil
}

func (c *camera) Capture(ctx context.Context, into []byte) (hal.Image, error) {
	for damaged := 0; ctx.Err() == nil; {
		b, found, err := c.newest()
		if err != nil {
			return hal.Image{}, c.explain(err)
		}
		if !found {
			c.wait(lookEvery)
			continue
		}
		image, damage := c.develop(into, &b)
		if err := c.queue(b.Index); err != nil {
			return hal.Image{}, c.explain(err)
		}
		if damage == nil {
			c.lastNS = image.CapturedNS
			return image, nil
		}
		if c.onDamaged != nil {
			c.onDamaged(damage)
		}
		if damaged++; damaged == maxDamaged {
			return hal.Image{}, fmt.Errorf("%s gave %d bad pictures in a row (%w): check its cable, or try the other format", c.Device, damaged, damage)
		}
	}
	return hal.Image{}, ctx.Err()
}

// newest takes the last of the filled buffers, and gives the others back.
func (c *camera) newest() (newest buffer, found bool, err error) {
	for range c.buffers {
		next := buffer{Type: typeCapture, Memory: memoryMapped}
		if err := c.ioctl(dequeueBuffer, unsafe.Pointer(&next)); err == unix.EAGAIN {
			break
		} else if err != nil {
			return newest, false, err
		}
		if found {
			if err := c.queue(newest.Index); err != nil {
				return newest, false, err
			}
		}
		newest, found = next, true
	}
	return newest, found, nil
}

func (c *camera) queue(index uint32) error {
	return c.ioctl(queueBuffer, unsafe.Pointer(&buffer{Index: index, Type: typeCapture, Memory: memoryMapped}))
}

func (c *camera) develop(into []byte, b *buffer) (image hal.Image, err error) {
	image.CapturedNS = rt.Now()
	if stamp := b.Seconds*1e9 + b.Microseconds*1e3; b.Flags&flagClockMask == flagMonotonic && stamp != 0 {
		image.CapturedNS = min(image.CapturedNS, stamp)
	}
	switch memory := c.buffers[b.Index]; {
	case b.Flags&flagError != 0 || int(b.BytesUsed) > len(memory):
		err = errors.New("damaged in transfer")
	case image.CapturedNS <= c.lastNS:
		err = errors.New("no newer than the last")
	case c.picture.PixelFormat == pixelsYUYV:
		image.Bytes, err = convertYUYV(into, memory[:b.BytesUsed], &c.picture)
	default:
		image.Bytes, err = mjpeg.Complete(into, memory[:b.BytesUsed])
	}
	return image, err
}

// Close ends the stream too: the kernel does that when the file and its mappings are gone.
func (c *camera) Close() error {
	var failures []error
	for _, memory := range c.buffers {
		failures = append(failures, c.munmap(memory))
	}
	c.buffers = nil
	return errors.Join(append(failures, c.close())...)
}
