package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

const sensorKind = 3

// arrayRecord tells the sensor what to write, and where.
type arrayRecord struct {
	timeNS       int64
	poolInode    uint64 // zero takes the pool away
	bytes        uint64
	dtype        [8]byte
	rank, ragged uint32
	shape        [4]uint32
}

// refusalRecord says why the sensor's end refused an array.
type refusalRecord struct{ reason [128]byte }

// sampleHead precedes each array in the pool, which is one slot.
type sampleHead struct {
	count      uint64 // from 1, since the sensor opened the link
	capturedNS int64
}

var _ = [...]struct{}{
	zero[unsafe.Offsetof(arrayRecord{}.shape)-40],
	zero[unsafe.Sizeof(arrayRecord{})-56],
	zero[unsafe.Sizeof(sampleHead{})-16],
}

// SensorDriver takes arrays from an outside process, which never waits for the runtime.
type SensorDriver struct{}

func sensorPlace(config hal.SensorConfig) (place, error) {
	var options struct {
		Name string `toml:"name"`
		User string `toml:"user"`
	}
	if err := config.Options.Decode(&options); err != nil {
		return place{}, err
	}
	return readPlace(options.Name, options.User, config.ID)
}

// Check implements hal.SensorDriver.
func (SensorDriver) Check(config hal.SensorConfig) error {
	_, err := sensorPlace(config)
	return err
}

// Open implements hal.SensorDriver.
func (SensorDriver) Open(config hal.SensorConfig) (hal.Sensor, error) {
	at, err := sensorPlace(config)
	if err != nil {
		return nil, err
	}
	link, err := openEnd(at, sensorKind)
	if err != nil {
		return nil, err
	}
	link.in.Discard()
	s := &sensor{link: link, onDamaged: config.OnDamaged, array: arrayRecord{bytes: uint64(config.Bytes()), rank: uint32(len(config.Shape))}}
	copy(s.array.dtype[:], config.DType)
	for i, length := range config.Shape {
		s.array.shape[i] = uint32(length)
	}
	if config.Ragged {
		s.array.ragged = 1
	}
	if s.pool, s.array.poolInode, err = newPool(at, ringbuf.SlotBytes(int(unsafe.Sizeof(sampleHead{}))+config.Bytes())); err == nil {
		s.samples, err = ringbuf.NewSlotReader(s.pool.Bytes())
	}
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("link %s: %w", at.name, err)
	}
	return s, nil
}

type sensor struct {
	link      *end
	pool      *shm.Segment
	samples   *ringbuf.SlotReader
	array     arrayRecord
	count     uint64 // of the last sample read
	onDamaged func(error)
}

func (s *sensor) Read(ctx context.Context, buffer []byte) (hal.Sample, error) {
	bell := &s.link.page.runtimeBell
	for ctx.Err() == nil {
		if err := s.tend(); err != nil {
			return hal.Sample{}, err
		}
		rings := bell.Load()
		sample, ok, err := s.take(buffer)
		if !ok && err == nil {
			bell.sleep(rings, heartbeat)
			sample, ok, err = s.take(buffer)
		}
		if ok || err != nil {
			return sample, err
		}
	}
	return hal.Sample{}, s.link.explainSilence("sensor", ctx.Err())
}

func (s *sensor) take(buffer []byte) (sample hal.Sample, ok bool, err error) {
	var head sampleHead
	if sample.Bytes, ok, err = s.samples.ReadParts(bytesOf(&head), buffer); err != nil {
		return sample, false, fmt.Errorf("the sensor on link %s gave a sample that does not fit: %w", s.link.name, err)
	}
	if ok {
		if s.count != 0 && head.count > s.count {
			sample.Skipped = head.count - s.count - 1
		}
		s.count, sample.CapturedNS = head.count, head.capturedNS
	}
	return sample, ok, nil
}

// tend shows the sensor that the runtime lives, and hears its complaints. It fails once
// only a link that is made again can be joined.
func (s *sensor) tend() error {
	now := rt.Now()
	if now-s.array.timeNS < int64(heartbeat) {
		return nil
	}
	s.array.timeNS = now
	send(s.link, &s.array)
	var refusal refusalRecord
	if receive(s.link, &refusal) && s.onDamaged != nil {
		s.onDamaged(errors.New(string(bytes.TrimRight(refusal.reason[:], "\x00"))))
	}
	if nameless := removed(s.link.segment); nameless && !s.link.deviceAttached() || !nameless && removed(s.pool) {
		return fmt.Errorf("link %s was removed from /dev/shm", s.link.name)
	}
	return nil
}

func (s *sensor) Close() error {
	send(s.link, &arrayRecord{})
	if s.pool != nil {
		if !removed(s.pool) {
			_ = shm.Unlink(s.link.name + poolSuffix) // while the lock still says that it is ours
		}
		_ = s.pool.Close()
	}
	return s.link.segment.Close()
}
