// Package sensor publishes a device's stamped arrays. In streaming it reopens a device that
// fails and tells when one falls silent. In lockstep it asks for one frame of each tick.
package sensor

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
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
)

// These bound how long Start waits for a sensor that someone depends on, and Close for a driver.
const firstFramePatience, closePatience = time.Second, time.Second

// ErrNoFrameYet is the first reason that OnStale hears.
var ErrNoFrameYet = errors.New("no frame yet")

// A Kind lists a robot's sensors of one kind. It touches no device.
type Kind struct {
	// Declare gives their channels for the manifest, and where they are mounted.
	Declare func(robot *config.Robot) []catalog.Sensor
	Make    func(robot *config.Robot, drivers hal.Drivers, stateDir string, scene []hal.SceneArm) []*Sensor
}

// Device is an open device, used from one goroutine.
type Device struct {
	// Read waits for a new frame and writes it into the memory that policies read. It returns when ctx ends.
	Read func(ctx context.Context, buffer []byte) (bytes int, capturedNS int64, err error)
	// Render makes a frame of the present scene at once. Only a simulation has it.
	Render func(buffer []byte) (bytes int, err error)
	Close  func() error
}

// Converter makes a second channel from a sensor's frames.
type Converter interface {
	// Publish takes each frame in Native's loan. It commits it there, and calls Alive if it is sound.
	Publish(capturedNS int64, frame []byte) error
	// Run feeds Derived until ctx ends.
	Run(ctx context.Context)
	// Convert does the work of both in lockstep.
	Convert(dst, frame []byte) (bytes int, err error)
}

// Spec is what a kind says of one sensor.
type Spec struct {
	// These are words for messages, such as "imu", "imu_01", "link", "sample" and "float32[6]".
	Kind, ID, Driver, Noun, Type string
	// Channel carries what the device writes. Its StaleAfter is the sensor's.
	Channel fanout.SourceConfig
	// FrameBytes is the size of every frame, or zero if that varies.
	FrameBytes                  int
	MaxReaders, FramesPerReader int
	// Required sensors stop the arms when they go stale.
	Required bool
	// Open is called again after a failure.
	Open func() (Device, error)
	// Describe adds a streaming sensor to the status.
	Describe func(*status.Document)

	// The rest is optional. Release follows the last use of the memory that Reserve supplies for Channel.
	Reserve   fanout.Reserve
	Release   func()
	Converter Converter
	Converted fanout.SourceConfig
}

// Options say where a sensor publishes.
type Options struct {
	Hub *fanout.Hub
	// OnStale, if set, hears when the sensor falls silent, with the reason, and when it recovers, with nil.
	// The sensor is silent until its first frame. The calls are in order and must not block.
	// Subscribed sessions hear through the hub.
	OnStale func(reason error)
	Logger  zerolog.Logger
}

// Sensor is made from its Spec alone, and then run by Start or by StartStepped.
type Sensor struct {
	Spec
	Options
	// Native and Derived are Channel and Converted in streaming.
	Native, Derived *fanout.Pooled

	pools   []*fanout.Pooled // those two, or Native alone
	health  health
	stepped *stepped // nil in streaming
	stop    context.CancelFunc
	workers sync.WaitGroup

	idle                        atomic.Bool
	captures, damaged, failures atomic.Uint64
}

// Start declares the channels and captures until Close. A device that cannot be
// opened is no error: the sensor is stale until it is plugged in.
func (s *Sensor) Start(options Options) (err error) {
	s.Options = options
	s.Native, err = s.Hub.AddPooledIn(s.Reserve, s.Channel, s.MaxReaders, s.FramesPerReader)
	if s.pools = append(s.pools, s.Native); err == nil && s.Converter != nil {
		s.Derived, err = s.Hub.AddPooled(s.Converted, s.MaxReaders, s.FramesPerReader)
		s.pools = append(s.pools, s.Derived)
	}
	if err != nil {
		s.release()
		return s.named(err)
	}
	ready := make(chan struct{})
	if s.OnStale == nil {
		close(ready)
	} else {
		s.OnStale(ErrNoFrameYet)
		s.health.tellFirst = func() { s.OnStale(nil); close(ready) }
	}
	s.health.start(s.Noun, s.Channel.StaleAfter, s.tellStale)
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.workers.Go(func() { s.run(ctx) })
	if s.Converter != nil {
		s.workers.Go(func() { s.Converter.Run(ctx) })
	}
	// This spares a policy that connects at once a refusal.
	select {
	case <-ready:
	case <-time.After(min(s.Channel.StaleAfter, firstFramePatience)):
	}
	return nil
}

func (s *Sensor) named(err error) error { return fmt.Errorf("%s %s: %w", s.Kind, s.ID, err) }

func (s *Sensor) tellStale(reason error) {
	// The log may block, and the sensor with it, so it is written only while the sensor counts as stale.
	if reason != nil {
		defer s.Logger.Warn().Err(reason).Str(s.Kind, s.ID).Msgf("the %s is stale", s.Kind)
	} else {
		s.Logger.Info().Str(s.Kind, s.ID).Msgf("the %s has recovered", s.Kind)
	}
	for _, pool := range s.pools {
		pool.SetStale(reason != nil)
	}
	if s.OnStale != nil {
		s.OnStale(reason)
	}
}

// Alive takes a sign of life.
func (s *Sensor) Alive() { s.health.sawFrame() }

// Damaged counts a frame that is no sign of life, and keeps the cause for when the sensor goes stale.
func (s *Sensor) Damaged(cause error) {
	s.damaged.Add(1)
	s.health.failed(fmt.Errorf("its %ss are damaged: %w", s.Noun, cause))
}

// Stats is what every kind of sensor counts.
type Stats struct {
	Idle, Stale                 bool
	Captures, Damaged, Failures uint64
	LastError                   string
}

// Stats is safe for concurrent use.
func (s *Sensor) Stats() Stats {
	stats := Stats{Idle: s.idle.Load(), Stale: s.health.stale.Load(), Captures: s.captures.Load(), Damaged: s.damaged.Load(), Failures: s.failures.Load()}
	if cause := s.health.lastError.Load(); cause != nil {
		stats.LastError = (*cause).Error()
	}
	return stats
}

// Close stops capturing and closes the device. Close the hub afterwards.
// A driver that does not return is left behind, with the memory that it may still write to.
func (s *Sensor) Close() error {
	if s.stepped != nil {
		_ = s.stepped.device.Close()
		return nil
	}
	s.stop()
	closed := make(chan struct{})
	go func() {
		s.workers.Wait()
		s.release()
		s.health.rest()
		close(closed)
	}()
	select {
	case <-closed:
		return nil
	case <-time.After(closePatience):
		for _, pool := range s.pools {
			pool.Abandon()
		}
		return fmt.Errorf("%s %s did not close within %v: its driver is stuck", s.Kind, s.ID, closePatience)
	}
}

func (s *Sensor) release() {
	if s.Release != nil {
		s.Release()
	}
}
