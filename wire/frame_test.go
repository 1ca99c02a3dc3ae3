package wire_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/wire"
)

type frameVector struct {
	Name, Hex string
	Error     string `json:"expect_error"`
	Expect    struct {
		ChannelID uint16 `json:"channel_id"`
		Seq       uint64
		MonoTime  int64 `json:"ts_mono_ns"`
		Flags     wire.Flags
		Payload   string `json:"payload_hex"`
		Tick      *uint64
		SimTime   *int64 `json:"ts_sim_ns"`
		SendTime  *int64 `json:"ts_send_ns"`
	}
}

func (v frameVector) frame() wire.Frame {
	const hasExtensions = 1 << 2
	e := v.Expect
	frame := wire.Frame{ChannelID: e.ChannelID, Seq: e.Seq, MonoTimeNS: e.MonoTime, Flags: e.Flags &^ hasExtensions}
	frame.Payload, _ = hex.DecodeString(e.Payload)
	if e.Tick != nil {
		frame.Has, frame.Tick = frame.Has|wire.HasTick, *e.Tick
	}
	if e.SimTime != nil {
		frame.Has, frame.SimTimeNS = frame.Has|wire.HasSimTime, *e.SimTime
	}
	if e.SendTime != nil {
		frame.Has, frame.SendTimeNS = frame.Has|wire.HasSendTime, *e.SendTime
	}
	return frame
}

// AWP-DAT-008.
func TestFrameVectorsOfTheSuite(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Python(t, "awp-conformance"), "../../lib/*/site-packages/awp_conformance/_spec/frames.json"))
	if len(paths) == 0 {
		t.Fatal("the installed suite has no frames.json")
	}
	var file struct{ Vectors []frameVector }
	data, err := os.ReadFile(paths[0])
	if err = errors.Join(err, json.Unmarshal(data, &file)); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(file.Vectors), err)
	}
	failures := map[string]error{"": nil, "AWP_MALFORMED": wire.ErrFrameMalformed, "AWP_INTEGER_RANGE": wire.ErrFrameIntegerRange}
	for _, vector := range file.Vectors {
		encoded, _ := hex.DecodeString(vector.Hex)
		var got wire.Frame
		err := wire.DecodeFrame(encoded, &got)
		switch skipsInput := vector.Name == "unknown_extension" || vector.Name == "reserved_bits_set"; {
		case !errors.Is(err, failures[vector.Error]):
			t.Errorf("%s: error %v, want %q", vector.Name, err, vector.Error)
		case err != nil:
		case !reflect.DeepEqual(got, vector.frame()):
			t.Errorf("%s: got %+v, want %+v", vector.Name, got, vector.frame())
		case !skipsInput && !bytes.Equal(wire.AppendFrame(nil, &got), encoded):
			t.Errorf("%s: encodes as %x", vector.Name, wire.AppendFrame(nil, &got))
		}
	}
}

var fullFrame = wire.Frame{
	ChannelID: 7, Flags: wire.Keyframe | wire.Resync, Has: wire.HasTick | wire.HasSimTime | wire.HasSendTime,
	Seq: 9, MonoTimeNS: 11, Tick: 13, SimTimeNS: -15, SendTimeNS: 17, Payload: []byte{0xff, 0xff, 0xff, 0},
}

const fullInlineFrame = `{"channel_id":7,"seq":9,"ts_mono_ns":11,"flags":9,"tick":13,"ts_sim_ns":-15,"ts_send_ns":17,"payload_b64":"////AA=="}`

func TestInlineFrameRules(t *testing.T) {
	if got := string(wire.AppendInlineFrame(nil, "cmd.frame", &fullFrame)); got != `{"jsonrpc":"2.0","method":"cmd.frame","params":`+fullInlineFrame+`}` {
		t.Errorf("encoded as %s", got)
	}
	for _, edit := range []struct {
		old, new string
		want     error
	}{
		{`"flags":9`, `"flags":249`, nil},
		{`"seq":9`, `"x-other.field":[1], "seq" : 9`, nil},
		{`////`, `\/\/\/\/`, nil},
		{`=="}`, `==","x-other.field":"AAAA"}`, nil},
		{`"seq":9`, `"x-other.field":{"a":1,"payload_b64":"AAAA"},"seq":9`, nil},
		{`"flags":9`, `"flags":8`, wire.ErrFrameMalformed},
		{`"flags":9`, `"flags":265`, wire.ErrFrameMalformed},
		{`"channel_id":7`, `"channel_id":65543`, wire.ErrFrameMalformed},
		{`"seq":9,`, ``, wire.ErrFrameMalformed},
		{`"seq":9`, `"seq":-9`, wire.ErrFrameMalformed},
		{`"seq":9`, `"seq":9.0`, wire.ErrFrameMalformed},
		{`"seq":9`, `"seq":"9"`, wire.ErrFrameMalformed},
		{`"seq":9`, `"seq":null`, wire.ErrFrameMalformed},
		{`"////AA=="`, `[1,2]`, wire.ErrFrameMalformed},
		{`"////AA=="`, `null`, wire.ErrFrameMalformed},
		{`"////AA=="`, `"?"`, wire.ErrFrameMalformed},
		{`"seq":9`, `"seq":9007199254740992`, wire.ErrFrameIntegerRange},
		{`-15`, `-9007199254740992`, wire.ErrFrameIntegerRange},
		{`"tick":13`, `"tick":99999999999999999999`, wire.ErrFrameIntegerRange},
	} {
		var got wire.Frame
		err := wire.DecodeInlineFrame([]byte(strings.Replace(fullInlineFrame, edit.old, edit.new, 1)), &got)
		if !errors.Is(err, edit.want) || err == nil && !reflect.DeepEqual(got, fullFrame) {
			t.Errorf("%s as %s: %+v, %v", edit.old, edit.new, got, err)
		}
	}
}

func TestPayloadsAroundACopyPieceAreAppendedWhole(t *testing.T) {
	for _, size := range []int{0, 64<<10 - 1, 64 << 10, 64<<10 + 1, 200_000} {
		frame := wire.Frame{Payload: bytes.Repeat([]byte("1234567"), size)[:size]}
		want := append(wire.AppendFrameHeader([]byte("kept"), &frame), frame.Payload...)
		if !bytes.Equal(wire.AppendFrame([]byte("kept"), &frame), want) {
			t.Errorf("a payload of %d bytes was not appended as it is", size)
		}
	}
}

func TestFrameCodecDoesNotAllocate(t *testing.T) {
	buffer := make([]byte, 0, 512)
	var decoded wire.Frame
	if n := testing.AllocsPerRun(100, func() {
		_ = wire.DecodeFrame(wire.AppendFrame(buffer, &fullFrame), &decoded)
		wire.AppendInlineFrame(buffer, "obs.frame", &fullFrame)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if got := len(wire.AppendFrameHeader(nil, &fullFrame)); got != wire.MaxFrameHeaderBytes {
		t.Errorf("the longest header has %d bytes", got)
	}
}

// FuzzFrame checks that whatever either form accepts survives a trip through both.
func FuzzFrame(f *testing.F) {
	f.Add(wire.AppendFrame(nil, &fullFrame))
	f.Add(wire.AppendFrame(nil, &wire.Frame{}))
	f.Add([]byte(fullInlineFrame))
	f.Fuzz(func(t *testing.T, data []byte) {
		var frame, viaBinary, viaInline wire.Frame
		if wire.DecodeFrame(data, &frame) != nil && wire.DecodeInlineFrame(data, &frame) != nil {
			return
		}
		var notification struct{ Params json.RawMessage }
		encoded := wire.AppendFrame(nil, &frame)
		err := errors.Join(
			wire.DecodeFrame(encoded, &viaBinary),
			json.Unmarshal(wire.AppendInlineFrame(nil, "obs.frame", &frame), &notification),
			wire.DecodeInlineFrame(notification.Params, &viaInline))
		if err != nil || len(encoded) != frame.EncodedLen() || !reflect.DeepEqual(viaBinary, frame) || !reflect.DeepEqual(viaInline, frame) {
			t.Fatalf("%+v became %+v and %+v: %v", frame, viaBinary, viaInline, err)
		}
	})
}
