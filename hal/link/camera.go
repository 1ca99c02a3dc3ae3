package link

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

const (
	// heartbeat is how often an open loan is stamped anew.
	heartbeat = 20 * time.Millisecond
	// oldPoolPatience is how long a camera has to give back the memory of an earlier run.
	oldPoolPatience = 2 * time.Second
)

// CameraDriver lends buffers to an outside camera.
type CameraDriver struct{}

var _ hal.Sharer = CameraDriver{}

var formats = map[hal.PixelFormat]uint32{hal.RGB8: rgb8Format, hal.JPEG: jpegFormat}

func describeCamera(config hal.CameraConfig) (at place, info hal.CameraInfo, err error) {
	options := struct {
		Name   string          `toml:"name"`
		User   string          `toml:"user"`
		Format hal.PixelFormat `toml:"format"`
	}{Format: hal.RGB8}
	if err := config.Options.Decode(&options); err != nil {
		return at, info, err
	}
	at, err = readPlace(options.Name, options.User, config.ID)
	if formats[options.Format] == 0 {
		err = errors.Join(err, &hal.OptionError{Key: "format", Problem: `must be "rgb8" or "jpeg"`})
	}
	info = hal.CameraInfo{Format: options.Format, MaxBytes: 3 * config.Width * config.Height}
	if info.Format == hal.JPEG {
		info.MaxBytes = 2*config.Width*config.Height + 4096
	}
	return at, info, err
}

// Describe implements hal.CameraDriver.
func (CameraDriver) Describe(config hal.CameraConfig) (hal.CameraInfo, error) {
	_, info, err := describeCamera(config)
	return info, err
}

// Share implements hal.Sharer.
func (CameraDriver) Share(config hal.CameraConfig, bytes int) (hal.SharedCamera, error) {
	c, err := openCamera(config, bytes)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Open implements hal.CameraDriver, at the cost of a copy. The runtime uses Share.
func (d CameraDriver) Open(config hal.CameraConfig) (hal.Camera, error) {
	info, err := d.Describe(config)
	if err != nil {
		return nil, err
	}
	c, err := openCamera(config, info.MaxBytes)
	if err != nil {
		return nil, err
	}
	return copyingCamera{c}, nil
}

type copyingCamera struct{ *camera }

func (c copyingCamera) Capture(ctx context.Context, buffer []byte) (hal.Image, error) {
	image, err := c.CaptureAt(ctx, 0)
	copy(buffer, c.memory.Bytes()[:image.Bytes])
	return image, err
}

type camera struct {
	link *end
	// memory is what policies read, and pool what the camera writes to. They are one
	// object until that is removed, from when on each picture is copied.
	memory, pool *shm.Segment
	loan         loanRecord
}

func openCamera(config hal.CameraConfig, poolBytes int) (*camera, error) {
	at, info, err := describeCamera(config)
	if err != nil {
		return nil, err
	}
	link, err := openEnd(at, cameraKind)
	if err != nil {
		return nil, err
	}
	c := &camera{link: link, loan: loanRecord{
		room: uint64(info.MaxBytes), width: uint32(config.Width), height: uint32(config.Height), format: formats[info.Format],
	}}
	c.withdraw()
	if err := c.replacePool(poolBytes); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("link %s: %w", at.name, err)
	}
	c.memory = c.pool
	return c, nil
}

// newPool never reuses the pool of an earlier run, in which a policy may still hold
// pictures and the device may still be writing.
func newPool(link place, bytes int) (pool *shm.Segment, inode uint64, err error) {
	name, deadline := link.name+poolSuffix, time.Now()
	if err := shm.Unlink(name); err == nil {
		deadline = deadline.Add(oldPoolPatience)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for {
		pool, err = shm.CreateNamedWith(name, bytes, link.peer)
		if !errors.Is(err, syscall.ENOSPC) {
			break
		}
		if time.Now().After(deadline) {
			return nil, 0, fmt.Errorf("%w: enlarge /dev/shm (Docker: --shm-size), or lower the camera's max_readers", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
	if err != nil {
		return nil, 0, err
	}
	info, err := pool.File().Stat()
	if err != nil {
		return nil, 0, errors.Join(err, pool.Close())
	}
	return pool, info.Sys().(*syscall.Stat_t).Ino, nil
}

func (c *camera) replacePool(bytes int) error {
	pool, inode, err := newPool(c.link.place, bytes)
	if err == nil {
		c.closeStandIn()
		c.pool, c.loan.poolInode = pool, inode
	}
	return err
}

func (c *camera) closeStandIn() {
	if c.pool != c.memory {
		_ = c.pool.Close()
	}
}

// mend makes what has been removed again, so that the next camera to start finds it.
func (c *camera) mend() error {
	if removed(c.link.segment) {
		if c.link.deviceAttached() {
			return nil // the pool's name is ours only while the link's is
		}
		link, err := openEnd(c.link.place, cameraKind)
		if err != nil {
			return err
		}
		_ = c.link.segment.Close()
		c.link = link
	}
	if !removed(c.pool) {
		return nil
	}
	err := c.replacePool(int(c.loan.room))
	c.beginLoan(0)
	return err
}

func (c *camera) beginLoan(offset int) {
	if c.pool != c.memory {
		offset = 0
	}
	// Ids from the clock differ from those of every earlier run.
	c.loan.id, c.loan.offset = max(c.loan.id+1, uint64(rt.Now())), uint64(offset)
}

func (c *camera) Memory() *os.File { return c.memory.File() }

func (c *camera) CaptureAt(ctx context.Context, offset int) (hal.Image, error) {
	c.beginLoan(offset)
	for ctx.Err() == nil {
		if err := c.mend(); err != nil {
			return hal.Image{}, fmt.Errorf("link %s was removed from /dev/shm, and cannot be made again: %w", c.link.name, err)
		}
		page := c.link.page
		rings := page.runtimeBell.Load()
		var picture pictureRecord
		if receive(c.link, &picture) && picture.loan == c.loan.id {
			if picture.bytes > c.loan.room {
				return hal.Image{}, fmt.Errorf("the camera on link %s gave %d bytes for a buffer of %d", c.link.name, picture.bytes, c.loan.room)
			}
			if c.pool != c.memory {
				copy(c.memory.Bytes()[offset:], c.pool.Bytes()[:picture.bytes])
			}
			return hal.Image{Bytes: int(picture.bytes), CapturedNS: picture.capturedNS}, nil
		}
		c.loan.timeNS = rt.Now()
		send(c.link, &c.loan)
		page.deviceBell.ring()
		page.runtimeBell.sleep(rings, heartbeat)
	}
	return hal.Image{}, c.link.explainSilence("camera", ctx.Err())
}

func (e *end) explainSilence(device string, err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case removed(e.segment):
		return fmt.Errorf("%w (%w)", e.errRemoved(device), err)
	case !e.deviceAttached():
		return fmt.Errorf("%w (%w)", e.errAbsent(device), err)
	}
	return err
}

// withdraw tells the camera to unmap the pool.
func (c *camera) withdraw() {
	send(c.link, &loanRecord{})
	c.link.page.deviceBell.ring()
}

func (c *camera) Close() error {
	c.withdraw()
	if c.pool == nil || !removed(c.pool) {
		_ = shm.Unlink(c.link.name + poolSuffix) // while the lock still says that it is ours
	}
	if c.closeStandIn(); c.memory != nil {
		_ = c.memory.Close()
	}
	return c.link.segment.Close()
}
