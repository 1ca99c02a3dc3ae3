package client

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/awp-edge/awp-edge/wire"
)

// Intrinsics describe a pinhole camera, in pixels.
type Intrinsics struct {
	Fx float64 `json:"fx_px"`
	Fy float64 `json:"fy_px"`
	Cx float64 `json:"cx_px"`
	Cy float64 `json:"cy_px"`
	// Distortion is in OpenCV's order, or nil.
	Distortion []float64 `json:"distortion"`
}

// Sensor is a channel of arrays. Values reads a frame's payload.
type Sensor struct {
	*Channel
	// DType is as NumPy spells it, such as "float32".
	DType string
	// Shape is row-major. A point cloud may have fewer rows.
	Shape []int
	// FrameName and Intrinsics are as in Camera.
	FrameName  string
	Intrinsics *Intrinsics
}

// Sensor subscribes to the sensor with that id.
func (s *Session) Sensor(ctx context.Context, id string) (*Sensor, error) {
	declared, err := findChannel(s.manifest.ObservationChannels, id)
	if err != nil {
		return nil, err
	}
	var schema struct {
		DType, Frame string
		Shape        []int
		Intrinsics   *Intrinsics
	}
	if json.Unmarshal(declared.Schema, &schema) != nil || schema.DType == "" || declared.Modality == "tensor/raw" {
		return nil, fmt.Errorf("channel %s is not a sensor: it carries %s", id, declared.Modality)
	}
	channel, err := s.Channel(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Sensor{channel, schema.DType, schema.Shape, schema.Frame, schema.Intrinsics}, nil
}

// FrameTree lists the coordinate frames, among them that of each mounted camera and sensor. Do not change it.
func (s *Session) FrameTree() []wire.CoordinateFrame {
	if tree := s.readyNow().FrameTree; tree != nil {
		return tree.Frames
	}
	return nil
}

// Element is each dtype that Go has.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Values is a frame's payload as the sensor's elements, without a copy. It lasts as long as the payload.
func Values[T Element](sensor *Sensor, frame *Frame) ([]T, error) {
	element := reflect.TypeFor[T]()
	if element.Name() != sensor.DType || len(frame.Payload)%int(element.Size()) != 0 {
		return nil, fmt.Errorf("sensor %s gives %s, and its %d bytes cannot be read as %s", sensor.info.Name, sensor.DType, len(frame.Payload), element.Name())
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(frame.Payload))), len(frame.Payload)/int(element.Size())), nil
}

// Newest brings frames[i] up to the newest frame of channels[i], and returns the time from the earliest
// capture among them to the latest. Pass the same frames each time: one that is still the newest stays.
// It waits only for a channel of which frames lacks the newest, and which has nothing unread.
func Newest(ctx context.Context, frames []Frame, channels ...*Channel) (skew time.Duration, err error) {
	if len(frames) != len(channels) || len(frames) == 0 {
		return 0, fmt.Errorf("there are %d frames for %d channels", len(frames), len(channels))
	}
	for i, c := range channels {
		if f := &frames[i]; f.Payload == nil || f.Seq != c.lastSeq {
			if err := c.Read(ctx, f); err != nil {
				return 0, err
			}
		}
	}
	var earliest, latest int64
	for i, c := range channels {
		for more := true; more; {
			if more, err = c.Poll(&frames[i]); err != nil {
				return 0, err
			}
		}
		if frames[i].held.Payload == nil { // let go for a frame that was then overtaken
			if err := c.Read(ctx, &frames[i]); err != nil {
				return 0, err
			}
		}
		if ns := frames[i].MonoTimeNS; i == 0 {
			earliest, latest = ns, ns
		} else {
			earliest, latest = min(earliest, ns), max(latest, ns)
		}
	}
	return time.Duration(latest - earliest), nil
}
