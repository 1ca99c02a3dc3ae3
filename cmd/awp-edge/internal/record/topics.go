package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"slices"
	"strings"
	"sync"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/mcap"
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/recording"
	"github.com/awp-edge/awp-edge/wire"
)

// topic is one of the file's, made from one track.
type topic struct {
	name   string
	schema mcap.Schema
	// encode may use memory for its result.
	encode func(memory []byte, e *recording.Entry) ([]byte, error)
	// slow ones are encoded side by side.
	slow bool
}

// declared is what the topics need of a channel's schema.
type declared struct {
	Frame, Encoding string
	Width, Height   int
	JointNames      []string `json:"joint_names"`
	MeasuresEffort  bool     `json:"measures_effort"`
	DType           hal.DType
	Shape           []int
}

// chooseTopics gives the topics of each channel to record. A camera is read in its own format, whichever
// of its channels is named: the gateway's conversion skips pictures when it is busy, and a recorder must not.
func chooseTopics(offer *recording.Offer, options *Options) (map[string][]topic, error) {
	channels, all, names := map[string]wire.Channel{}, []string{}, slices.Clone(options.Channels)
	for _, channel := range offer.Manifest.ObservationChannels {
		channels[channel.ID], all = channel, append(all, channel.ID)
		repeatsJoints := channel.Modality == "proprio/json" && channel.ID != transforms
		if len(options.Channels) == 0 && !repeatsJoints {
			names = append(names, channel.ID)
		}
	}
	chosen := map[string][]topic{}
	for _, name := range names {
		if channels[name].Modality == packed.StateModality {
			name = strings.Replace(name, "joints", "joints_full", 1)
		}
		channel, known := channels[cmp.Or(offer.Conversions[name], name)]
		if !known {
			return nil, fmt.Errorf("there is no channel %q; the channels are %s", name, strings.Join(all, ", "))
		}
		var d declared
		if err := json.Unmarshal(channel.Schema, &d); err != nil {
			return nil, fmt.Errorf("the schema of channel %s: %w", name, err)
		}
		chosen[channel.ID] = d.topics(channel)
		for converted, native := range offer.Conversions {
			if native == channel.ID && channels[converted].Modality == "image/jpeg" && !options.Raw {
				chosen[native] = []topic{d.compressed(converted, options.Quality)}
			}
		}
	}
	return chosen, nil
}

const transforms = "awp.tf"

// rosEncodings has the names that differ.
var rosEncodings = map[string]string{"depth32f": "32FC1"}

func (d *declared) topics(channel wire.Channel) []topic {
	name := channel.ID
	switch {
	case channel.Modality == "image/raw":
		return []topic{rosTopic(name, "sensor_msgs/Image", func(c cdr, e *recording.Entry) (cdr, error) {
			c = c.header(e.TimeNS, cmp.Or(d.Frame, name)).u32(d.Height).u32(d.Width).text(cmp.Or(rosEncodings[d.Encoding], d.Encoding))
			return append(c, 0).u32(len(e.Payload) / d.Height).octets(e.Payload), nil
		})}
	case channel.Modality == "image/jpeg":
		return []topic{d.jpeg(name, func(payload []byte) ([]byte, error) { return payload, nil })}
	case channel.Modality == packed.FullStateModality:
		name = strings.Replace(name, "joints_full", "joints", 1)
		return []topic{d.measured(name), d.command(name + "/command")}
	case d.DType != "":
		return []topic{d.array(name)}
	case name == transforms:
		return []topic{rosTopic(name, "tf2_msgs/TFMessage", encodeTransforms)}
	}
	return []topic{jsonTopic(name)}
}

func jsonTopic(name string) topic {
	return topic{name: name, schema: jsonSchema, encode: func(memory []byte, e *recording.Entry) ([]byte, error) {
		return append(memory[:0], e.Payload...), nil
	}}
}

func rosTopic(name, rosType string, encode func(cdr, *recording.Entry) (cdr, error)) topic {
	return topic{name: name, schema: rosSchema(rosType), encode: func(memory []byte, e *recording.Entry) ([]byte, error) {
		return encode(newCDR(memory), e)
	}}
}

func (d *declared) jpeg(name string, compress func([]byte) ([]byte, error)) topic {
	return rosTopic(name, "sensor_msgs/CompressedImage", func(c cdr, e *recording.Entry) (cdr, error) {
		picture, err := compress(e.Payload)
		return c.header(e.TimeNS, cmp.Or(d.Frame, name)).text("jpeg").octets(picture), err
	})
}

func (d *declared) compressed(name string, quality int) topic {
	canvases := sync.Pool{New: func() any { return image.NewRGBA(image.Rect(0, 0, d.Width, d.Height)) }}
	t := d.jpeg(name, func(rgb []byte) ([]byte, error) {
		canvas := canvases.Get().(*image.RGBA) // for which image/jpeg has a fast path
		defer canvases.Put(canvas)
		for pixels := canvas.Pix; len(pixels) >= 4 && len(rgb) >= 3; pixels, rgb = pixels[4:], rgb[3:] {
			pixels[0], pixels[1], pixels[2] = rgb[0], rgb[1], rgb[2]
		}
		var picture bytes.Buffer
		err := jpeg.Encode(&picture, canvas, &jpeg.Options{Quality: quality})
		return picture.Bytes(), err
	})
	t.slow = true
	return t
}

func (d *declared) measured(name string) topic {
	var s packed.State
	return rosTopic(name, "sensor_msgs/JointState", func(c cdr, e *recording.Entry) (cdr, error) {
		err := s.DecodeDetailed(e.Payload)
		c = c.header(e.TimeNS, d.Frame).u32(len(d.JointNames))
		for _, joint := range d.JointNames {
			c = c.text(joint)
		}
		var effort []float64
		if d.MeasuresEffort {
			effort = s.Effort[:s.Joints]
		}
		return c.floats(s.Position[:s.Joints]).floats(s.Velocity[:s.Joints]).floats(effort), err
	})
}

func (d *declared) command(name string) topic {
	var s packed.State
	return rosTopic(name, "awp_edge/JointCommand", func(c cdr, e *recording.Entry) (cdr, error) {
		err := s.DecodeDetailed(e.Payload)
		c = c.header(e.TimeNS, d.Frame).floats(s.Requested[:s.Joints]).floats(s.Applied[:s.Joints]).octets(s.Limits[:s.Joints])
		return c.u32(int(s.Status)).u64(s.SetpointSeq).f64(s.LagS), err
	})
}

// rosElements spells a dtype as std_msgs does, which has no array of booleans or of half floats.
var rosElements = strings.NewReplacer("bool", "UInt8", "float16", "UInt16", "uint", "UInt", "int", "Int", "float", "Float")

func (d *declared) array(name string) topic {
	return rosTopic(name, "std_msgs/"+rosElements.Replace(string(d.DType))+"MultiArray", func(c cdr, e *recording.Entry) (cdr, error) {
		elements, row := len(e.Payload)/d.DType.Bytes(), 1
		for _, length := range d.Shape[1:] {
			row *= length
		}
		c = c.u32(len(d.Shape)).text("").u32(elements / row).u32(elements) // a ragged sample has fewer rows
		for _, length := range d.Shape[1:] {
			c, row = c.text("").u32(length).u32(row), row/length
		}
		return append(c.u32(0).u32(elements).align(d.DType.Bytes()), e.Payload...), nil
	})
}

func encodeTransforms(c cdr, e *recording.Entry) (cdr, error) {
	var payload struct {
		Transforms []struct {
			Frame, Parent string
			wire.Transform
		}
	}
	err := json.Unmarshal(e.Payload, &payload)
	c = c.u32(len(payload.Transforms))
	for _, t := range payload.Transforms {
		c = c.header(e.TimeNS, t.Parent).text(t.Frame).f64(t.PositionM[:]...).f64(t.Q[:]...)
	}
	return c, err
}
