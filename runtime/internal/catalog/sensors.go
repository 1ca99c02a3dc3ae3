package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/wire"
)

// Sensor is what a camera or another sensor offers to every embodiment.
type Sensor struct {
	config.Source
	ID       string
	RateHz   float64
	Channels []SensorChannel
}

// SensorChannel is latest-wins. The catalog adds the sensor's frame and intrinsics to its schema.
type SensorChannel struct {
	Name, Modality string
	Schema         map[string]any
}

// addSensor gives a mounted sensor a frame of its own, and returns its channels.
func (c *Catalog) addSensor(s Sensor) (channels []wire.Channel, err error) {
	var frames []string
	for _, frame := range c.FrameTree.Frames {
		frames = append(frames, frame.ID)
	}
	own := s.ID
	if m := s.Mount; m != nil {
		if !slices.Contains(frames, m.Frame) {
			return nil, fmt.Errorf("%s is mounted on frame %q, which is not one of %s", s.ID, m.Frame, strings.Join(frames, ", "))
		}
		for slices.Contains(frames, own) {
			own += "_"
		}
		c.FrameTree.Frames = append(c.FrameTree.Frames, wire.CoordinateFrame{ID: own, Parent: &m.Frame, Transform: &wire.Transform{PositionM: m.Position, Q: m.Orientation}})
	}
	for _, declared := range s.Channels {
		if s.Mount != nil {
			declared.Schema["frame"] = own
		}
		if s.Intrinsics != nil {
			declared.Schema["intrinsics"] = s.Intrinsics
		}
		channel := observation(declared.Name, declared.Modality, s.RateHz, wire.LatestWins, declared.Schema)
		channel.StaleAfterMS = s.StaleAfter.Milliseconds()
		channels = append(channels, channel)
	}
	return channels, nil
}
