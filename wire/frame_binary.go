package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

var (
	// ErrFrameMalformed reports a frame that breaks the envelope's rules (AWP_MALFORMED).
	ErrFrameMalformed = errors.New("malformed frame")
	// ErrFrameIntegerRange reports a frame with a value beyond 2^53-1, which ends the session (AWP_INTEGER_RANGE).
	ErrFrameIntegerRange = errors.New("frame holds an integer beyond 2^53-1")
)

// MaxFrameHeaderBytes is the most that AppendFrameHeader appends.
const MaxFrameHeaderBytes = frameFixedBytes + 2 + 3*frameExtensionBytes

const (
	frameMagic          = "AWPF"
	frameVersion        = 1
	frameFixedBytes     = 28
	frameExtensionBytes = 2 + 8 // type, length and value of a registered extension
	frameIntegerLimit   = 1<<53 - 1
	copyPieceBytes      = 64 << 10

	flagHasExtensions = 1 << 2
	payloadFlags      = Keyframe | EndOfBurst | Resync
	knownExtensions   = HasTick | HasSimTime | HasSendTime

	extensionTick     = 1
	extensionSimTime  = 2
	extensionSendTime = 3
)

// EncodedLen is the size of the frame's binary form, which max_frame_bytes bounds.
func (f *Frame) EncodedLen() int {
	size := frameFixedBytes + len(f.Payload)
	if block := f.extensionBytes(); block > 0 {
		size += 2 + block
	}
	return size
}

func (f *Frame) extensionBytes() int {
	return frameExtensionBytes * bits.OnesCount8(uint8(f.Has&knownExtensions))
}

// AppendFrame appends the frame's binary form.
func AppendFrame(dst []byte, f *Frame) []byte {
	dst = slices.Grow(AppendFrameHeader(dst, f), len(f.Payload))
	for piece := range slices.Chunk(f.Payload, copyPieceBytes) {
		dst = appendPiece(dst, piece)
	}
	return dst
}

// appendPiece must stay a call: Go can preempt on entry to it but not within a copy, and a collection
// holds every other goroutine until it has.
//
//go:noinline
func appendPiece(dst, piece []byte) []byte { return append(dst, piece...) }

// AppendFrameHeader appends all of the binary form that precedes the payload.
func AppendFrameHeader(dst []byte, f *Frame) []byte {
	flags, block := byte(f.Flags&payloadFlags), f.extensionBytes()
	if block > 0 {
		flags |= flagHasExtensions
	}
	dst = append(append(dst, frameMagic...), frameVersion, flags)
	dst = binary.LittleEndian.AppendUint16(dst, f.ChannelID)
	dst = binary.LittleEndian.AppendUint64(dst, f.Seq)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(f.MonoTimeNS))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.Payload)))
	if block == 0 {
		return dst
	}
	dst = binary.LittleEndian.AppendUint16(dst, uint16(block))
	if f.Has&HasTick != 0 {
		dst = binary.LittleEndian.AppendUint64(append(dst, extensionTick, 8), f.Tick)
	}
	if f.Has&HasSimTime != 0 {
		dst = binary.LittleEndian.AppendUint64(append(dst, extensionSimTime, 8), uint64(f.SimTimeNS))
	}
	if f.Has&HasSendTime != 0 {
		dst = binary.LittleEndian.AppendUint64(append(dst, extensionSendTime, 8), uint64(f.SendTimeNS))
	}
	return dst
}

// DecodeFrame reads one whole binary frame into f, whose payload then points into data.
// It skips reserved and vendor extensions. An error wraps ErrFrameMalformed or ErrFrameIntegerRange.
func DecodeFrame(data []byte, f *Frame) error {
	switch {
	case len(data) < frameFixedBytes:
		return malformedFrame("%d bytes are fewer than a header's %d", len(data), frameFixedBytes)
	case string(data[:4]) != frameMagic:
		return malformedFrame("it does not start with %s", frameMagic)
	case data[4] != frameVersion:
		return malformedFrame("unknown version %d", data[4])
	}
	*f = Frame{
		Flags:      Flags(data[5]) & payloadFlags,
		ChannelID:  binary.LittleEndian.Uint16(data[6:]),
		Seq:        binary.LittleEndian.Uint64(data[8:]),
		MonoTimeNS: int64(binary.LittleEndian.Uint64(data[16:])),
	}
	rest := data[frameFixedBytes:]
	if data[5]&flagHasExtensions != 0 {
		if len(rest) < 2 || len(rest)-2 < int(binary.LittleEndian.Uint16(rest)) {
			return malformedFrame("the extension block runs past the end")
		}
		end := 2 + int(binary.LittleEndian.Uint16(rest))
		if err := f.decodeExtensions(rest[2:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	if declared := binary.LittleEndian.Uint32(data[24:]); uint64(declared) != uint64(len(rest)) {
		return malformedFrame("payload_len is %d, but %d bytes follow", declared, len(rest))
	}
	f.Payload = rest
	return f.checkEnvelope()
}

func (f *Frame) decodeExtensions(block []byte) error {
	var seen [256]bool
	for len(block) > 0 {
		if len(block) < 2 || len(block)-2 < int(block[1]) {
			return malformedFrame("an extension runs past ext_len")
		}
		kind, value := block[0], block[2:2+int(block[1])]
		block = block[2+len(value):]
		if seen[kind] {
			return malformedFrame("extension %#02x appears twice", kind)
		}
		seen[kind] = true
		if kind < extensionTick || kind > extensionSendTime {
			continue
		}
		if len(value) != 8 {
			return malformedFrame("extension %#02x has %d bytes, not 8", kind, len(value))
		}
		switch number := binary.LittleEndian.Uint64(value); kind {
		case extensionTick:
			f.Has, f.Tick = f.Has|HasTick, number
		case extensionSimTime:
			f.Has, f.SimTimeNS = f.Has|HasSimTime, int64(number)
		case extensionSendTime:
			f.Has, f.SendTimeNS = f.Has|HasSendTime, int64(number)
		}
	}
	return nil
}

// checkEnvelope holds the rules that the binary and inline forms share.
func (f *Frame) checkEnvelope() error {
	if f.Flags&(Resync|Keyframe) == Resync {
		return malformedFrame("resync without keyframe")
	}
	if max(f.Seq, f.Tick, uint64(f.MonoTimeNS), uint64(f.SendTimeNS)) > frameIntegerLimit ||
		f.SimTimeNS > frameIntegerLimit || f.SimTimeNS < -frameIntegerLimit {
		return ErrFrameIntegerRange
	}
	return nil
}

func malformedFrame(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFrameMalformed, fmt.Sprintf(format, args...))
}
