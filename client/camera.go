package client

import (
	"context"
	"encoding/json"
	"fmt"
)

// Camera is a channel of images. A frame's payload is the pixels, row after row, or a JPEG file.
type Camera struct {
	*Channel
	Width, Height int
	// Encoding is the pixel format of an image/raw channel, such as "rgb8".
	Encoding string
	// FrameName is its coordinate frame. It and Intrinsics are zero unless the robot's configuration gives them.
	FrameName  string
	Intrinsics *Intrinsics
}

// Camera subscribes to an image channel, such as "camera" or "camera_jpeg".
func (s *Session) Camera(ctx context.Context, name string) (*Camera, error) {
	declared, err := findChannel(s.manifest.ObservationChannels, name)
	if err != nil {
		return nil, err
	}
	var schema struct {
		Width, Height   int
		Encoding, Frame string
		Intrinsics      *Intrinsics
	}
	if !oneOf(declared.Modality, "image/raw", "image/jpeg") || json.Unmarshal(declared.Schema, &schema) != nil {
		return nil, fmt.Errorf("channel %s is not a camera: it carries %s", name, declared.Modality)
	}
	channel, err := s.Channel(ctx, name)
	if err != nil {
		return nil, err
	}
	return &Camera{Channel: channel, Width: schema.Width, Height: schema.Height, Encoding: schema.Encoding, FrameName: schema.Frame, Intrinsics: schema.Intrinsics}, nil
}
