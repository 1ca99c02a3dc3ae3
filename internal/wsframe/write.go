// Package wsframe is the server's side of WebSocket framing (RFC 6455) over plain bytes,
// for code that cannot block in a library call or must control each write.
package wsframe

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/coder/websocket"
)

// Opcode is a frame's type.
type Opcode byte

// The opcodes of RFC 6455.
const (
	Continuation Opcode = 0
	Text         Opcode = 1
	Binary       Opcode = 2
	Close        Opcode = 8
	Ping         Opcode = 9
	Pong         Opcode = 10
)

const (
	// MaxHeaderBytes is the most that AppendHeader appends.
	MaxHeaderBytes = 10
	// MaxWriteBytes bounds one write to a socket. Longer ones hold a core in the kernel
	// for long enough to show in the control channel's round trip. It is a little under
	// 64 KiB, which would spill into a second segment on loopback.
	MaxWriteBytes = 65000

	finalBit        = 0x80
	maskBit         = 0x80
	maxControlBytes = 125
)

// AppendHeader appends the header of an unfragmented, unmasked message.
func AppendHeader(dst []byte, opcode Opcode, size int) []byte {
	dst = append(dst, finalBit|byte(opcode))
	switch {
	case size < 126:
		return append(dst, byte(size))
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, 126), uint16(size))
	}
	return binary.BigEndian.AppendUint64(append(dst, 127), uint64(size))
}

// Append appends a whole message.
func Append(dst []byte, opcode Opcode, payload []byte) []byte {
	return append(AppendHeader(dst, opcode, len(payload)), payload...)
}

// AppendClose appends a close frame, with as much of the reason as fits.
func AppendClose(dst []byte, code websocket.StatusCode, reason string) []byte {
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxControlBytes-2)], "")
	dst = AppendHeader(dst, Close, 2+len(reason))
	return append(binary.BigEndian.AppendUint16(dst, uint16(code)), reason...)
}

// ParseClose reads a close frame's payload.
func ParseClose(payload []byte) websocket.CloseError {
	if len(payload) < 2 {
		return websocket.CloseError{Code: websocket.StatusNoStatusRcvd}
	}
	return websocket.CloseError{Code: websocket.StatusCode(binary.BigEndian.Uint16(payload)), Reason: string(payload[2:])}
}

// AppendMark appends a ping that carries a pacing mark, unless the mark is zero.
func AppendMark(dst []byte, mark uint64) []byte {
	if mark == 0 {
		return dst
	}
	return binary.BigEndian.AppendUint64(AppendHeader(dst, Ping, 8), mark)
}

// ParseMark returns the mark in a pong, or zero.
func ParseMark(payload []byte) uint64 {
	if len(payload) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(payload)
}
