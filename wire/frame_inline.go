package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/awp-edge/awp-edge/internal/exactjson"
)

// AppendInlineFrame appends the whole JSON-RPC notification that carries the frame on
// the control channel. Method is "obs.frame" or "cmd.frame".
func AppendInlineFrame(dst []byte, method string, f *Frame) []byte {
	dst = append(append(dst, `{"jsonrpc":"2.0","method":"`...), method...)
	dst = strconv.AppendUint(append(dst, `","params":{"channel_id":`...), uint64(f.ChannelID), 10)
	dst = strconv.AppendUint(append(dst, `,"seq":`...), f.Seq, 10)
	dst = strconv.AppendInt(append(dst, `,"ts_mono_ns":`...), f.MonoTimeNS, 10)
	dst = strconv.AppendUint(append(dst, `,"flags":`...), uint64(f.Flags&payloadFlags), 10)
	if f.Has&HasTick != 0 {
		dst = strconv.AppendUint(append(dst, `,"tick":`...), f.Tick, 10)
	}
	if f.Has&HasSimTime != 0 {
		dst = strconv.AppendInt(append(dst, `,"ts_sim_ns":`...), f.SimTimeNS, 10)
	}
	if f.Has&HasSendTime != 0 {
		dst = strconv.AppendInt(append(dst, `,"ts_send_ns":`...), f.SendTimeNS, 10)
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `,"payload_b64":"`...), f.Payload)
	return append(dst, `"}}`...)
}

// DecodeInlineFrame reads the params of an obs.frame or cmd.frame notification into f,
// with a payload of its own. An error wraps ErrFrameMalformed or ErrFrameIntegerRange.
func DecodeInlineFrame(params []byte, f *Frame) error {
	var fields struct {
		ChannelID inlineInteger `json:"channel_id"`
		Seq       inlineInteger `json:"seq"`
		MonoTime  inlineInteger `json:"ts_mono_ns"`
		Flags     inlineInteger `json:"flags"`
		Tick      inlineInteger `json:"tick"`
		SimTime   inlineInteger `json:"ts_sim_ns"`
		SendTime  inlineInteger `json:"ts_send_ns"`
		Payload   inlinePayload `json:"payload_b64"`
	}
	params, payload := cutInlinePayload(params)
	switch err := exactjson.Unmarshal(params, &fields); {
	case errors.Is(err, ErrFrameIntegerRange):
		return err
	case err != nil:
		return malformedFrame("%v", err)
	case !fields.ChannelID.set || !fields.Seq.set || !fields.MonoTime.set || !fields.Flags.set || fields.Payload == nil:
		return malformedFrame("channel_id, seq, ts_mono_ns, flags and payload_b64 are required")
	case min(fields.ChannelID.value, fields.Seq.value, fields.MonoTime.value, fields.Flags.value, fields.Tick.value, fields.SendTime.value) < 0:
		return malformedFrame("only ts_sim_ns may be negative")
	case fields.ChannelID.value > math.MaxUint16 || fields.Flags.value > math.MaxUint8:
		return malformedFrame("channel_id or flags is too large")
	}
	*f = Frame{
		ChannelID:  uint16(fields.ChannelID.value),
		Flags:      Flags(fields.Flags.value) & payloadFlags,
		Has:        fields.Tick.marks(HasTick) | fields.SimTime.marks(HasSimTime) | fields.SendTime.marks(HasSendTime),
		Seq:        uint64(fields.Seq.value),
		MonoTimeNS: fields.MonoTime.value,
		Tick:       uint64(fields.Tick.value),
		SimTimeNS:  fields.SimTime.value,
		SendTimeNS: fields.SendTime.value,
		Payload:    fields.Payload,
	}
	if payload != nil {
		f.Payload = payload
	}
	return f.checkEnvelope()
}

// cutInlinePayload decodes a payload that is the last field and has no escapes, and leaves an empty one
// in its place. That spares the JSON parser nearly all of an image. Otherwise the payload is nil.
func cutInlinePayload(params []byte) (rest, payload []byte) {
	const opening, closing = `,"payload_b64":"`, `"}`
	head, text, found := bytes.Cut(params, []byte(opening))
	text, last := bytes.CutSuffix(text, []byte(closing))
	if !found || !last {
		return params, nil
	}
	payload, err := base64.StdEncoding.AppendDecode([]byte{}, text)
	if err != nil {
		return params, nil
	}
	return slices.Concat(head, []byte(opening+closing)), payload
}

// inlineInteger tells an absent field from zero, and an integer that is too large from one that is none.
type inlineInteger struct {
	value int64
	set   bool
}

func (n *inlineInteger) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseInt(string(text), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return ErrFrameIntegerRange
	case err != nil:
		return errors.New("a header field is not an integer")
	}
	*n = inlineInteger{value, true}
	return nil
}

func (n inlineInteger) marks(extension Extensions) Extensions {
	if n.set {
		return extension
	}
	return 0
}

// inlinePayload takes only a base64 string, where a plain []byte would also take an array of numbers.
type inlinePayload []byte

func (p *inlinePayload) UnmarshalText(text []byte) (err error) {
	*p, err = base64.StdEncoding.AppendDecode([]byte{}, text)
	return err
}
