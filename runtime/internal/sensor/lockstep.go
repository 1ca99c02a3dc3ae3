package sensor

import (
	"fmt"

	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
)

// stepped is a sensor's part in a lockstep world. It belongs to the goroutine that steps the world.
type stepped struct {
	device           Device
	native, derived  *fanout.Source // derived is nil without a converter
	frame, converted []byte
}

// StartStepped opens a device that can render on demand, and declares the channels. It starts no goroutine.
func (s *Sensor) StartStepped(options Options) error {
	device, err := s.Open()
	if err != nil {
		return s.named(err)
	}
	if device.Render == nil {
		_ = device.Close()
		return s.named(fmt.Errorf("driver %q cannot run in lockstep", s.Driver))
	}
	s.stepped = &stepped{device: device, native: options.Hub.AddSource(s.Channel), frame: make([]byte, s.Channel.MaxPayloadBytes)}
	if s.Converter != nil {
		s.stepped.derived, s.stepped.converted = options.Hub.AddSource(s.Converted), make([]byte, s.Converted.MaxPayloadBytes)
	}
	return nil
}

// PublishTick renders for the sessions that lack the present tick's frame, if there are any.
// It calls flush after each of its channels.
func (s *Sensor) PublishTick(flush func()) error {
	t := s.stepped
	convert := func() bool { return t.derived != nil && t.derived.Wanted() }
	if !t.native.Wanted() && !convert() {
		return nil
	}
	n, err := t.device.Render(t.frame)
	if err == nil {
		err = t.native.PublishTick(t.frame[:n])
		flush()
	}
	if err == nil && convert() {
		if n, err = s.Converter.Convert(t.converted, t.frame[:n]); err == nil {
			err = t.derived.PublishTick(t.converted[:n])
			flush()
		}
	}
	if err != nil {
		return s.named(err)
	}
	return nil
}
