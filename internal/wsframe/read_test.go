package wsframe

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/coder/websocket"
)

// masked is a client's frame with this first byte.
func masked(first byte, payload string) []byte {
	key := []byte{1, 2, 3, 4}
	frame := append(AppendHeader(nil, 0, len(payload)), key...)
	frame[0], frame[1] = first, frame[1]|maskBit
	for i := range len(payload) {
		frame = append(frame, payload[i]^key[i%4])
	}
	return frame
}

// transcript lists each message and then the close code, which is -1 at the end of input.
func transcript(source io.Reader) (lines []string) {
	reader := Reader{MaxMessageBytes: 70_000, Masked: true}
	for {
		message, whole, err := reader.Next()
		if err == nil && !whole {
			err = reader.Fill(source)
		}
		if err != nil {
			return append(lines, fmt.Sprint(int(websocket.CloseStatus(err))))
		}
		if message.Opcode != Continuation {
			lines = append(lines, fmt.Sprintf("%d:%s", message.Opcode, message.Payload))
		}
	}
}

func TestReader(t *testing.T) {
	long := strings.Repeat("0123456789", 7000)
	for name, test := range map[string]struct {
		frames [][]byte
		want   []string
	}{
		"three lengths":        {[][]byte{masked(0x81, ""), masked(0x81, long[:126]), masked(0x82, long)}, []string{"1:", "1:" + long[:126], "2:" + long, "-1"}},
		"ping amid fragments":  {[][]byte{masked(0x01, "a\xc3"), masked(0x89, "p"), masked(0, ""), masked(0x80, "\xa9"), masked(0x81, "b")}, []string{"9:p", "1:aé", "1:b", "-1"}},
		"half a message":       {[][]byte{masked(0x81, "abc")[:7]}, []string{"-1"}},
		"too big by header":    {[][]byte{masked(0x81, long+"x")[:10]}, []string{"1009"}},
		"too big by fragments": {[][]byte{masked(0x01, long), masked(0x80, "x")}, []string{"1009"}},
		"length of 2^64-1":     {[][]byte{{0x81}, bytes.Repeat([]byte{0xff}, 9)}, []string{"1009"}},
		"unmasked":             {[][]byte{Append(nil, Text, nil)}, []string{"1002"}},
		"reserved bit":         {[][]byte{masked(0xc1, "")}, []string{"1002"}},
		"stray continuation":   {[][]byte{masked(0x80, "")}, []string{"1002"}},
		"interleaved message":  {[][]byte{masked(0x01, ""), masked(0x81, "")}, []string{"1002"}},
		"fragmented ping":      {[][]byte{masked(0x09, "")}, []string{"1002"}},
		"long ping":            {[][]byte{masked(0x89, long[:126])}, []string{"1002"}},
		"not UTF-8":            {[][]byte{masked(0x81, "\xff")}, []string{"1007"}},
	} {
		if got := transcript(bytes.NewReader(slices.Concat(test.frames...))); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %.20q, want %.20q", name, got, test.want)
		}
	}
}

// FuzzReader checks that how the bytes are split changes nothing.
func FuzzReader(f *testing.F) {
	f.Add(slices.Concat(masked(0x01, strings.Repeat("a", 200)), masked(0x8a, "p"), masked(0x80, "b"), masked(0x88, "\x03\xe8")))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, split := transcript(bytes.NewReader(data)), transcript(iotest.OneByteReader(bytes.NewReader(data)))
		if !slices.Equal(whole, split) {
			t.Fatalf("%q, but byte by byte %q", whole, split)
		}
	})
}
