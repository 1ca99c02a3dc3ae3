package camera

import (
	"fmt"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
)

// Stepped is a camera in a lockstep world. It has no goroutine, and belongs to the one that steps the world.
type Stepped struct {
	id                 string
	device             hal.Camera
	renderer           hal.Renderer
	native, derived    *fanout.Source
	converter          *converter
	picture, converted []byte
}

// NewStepped opens a camera that can draw on demand, and declares its channels.
func NewStepped(options Options) (*Stepped, error) {
	settings := &options.Config
	device, err := options.Driver.Open(settings.Device)
	if err != nil {
		return nil, fmt.Errorf("camera %s: %w", settings.Device.ID, err)
	}
	renderer, ok := device.(hal.Renderer)
	if !ok {
		_ = device.Close()
		return nil, fmt.Errorf("camera %s: driver %q cannot run in lockstep", settings.Device.ID, settings.Driver)
	}
	native, derived := channels(settings)
	return &Stepped{
		id: settings.Device.ID, device: device, renderer: renderer, converter: newConverter(settings),
		native: options.Hub.AddSource(native), derived: options.Hub.AddSource(derived),
		picture: make([]byte, native.MaxPayloadBytes), converted: make([]byte, derived.MaxPayloadBytes),
	}, nil
}

// PublishTick draws the scene for the sessions that lack the present tick's picture, if there are any.
// It calls flush after each of its channels.
func (s *Stepped) PublishTick(flush func()) error {
	if !s.native.Wanted() && !s.derived.Wanted() {
		return nil
	}
	n, err := s.renderer.Render(s.picture)
	if err == nil {
		err = s.native.PublishTick(s.picture[:n])
		flush()
	}
	if err == nil && s.derived.Wanted() {
		if n, err = s.converter.convert(s.converted, s.picture[:n]); err == nil {
			err = s.derived.PublishTick(s.converted[:n])
			flush()
		}
	}
	if err != nil {
		return fmt.Errorf("camera %s: %w", s.id, err)
	}
	return nil
}

// Close closes the device.
func (s *Stepped) Close() { _ = s.device.Close() }
