package relay

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// maxEnvelopeBytes allows for the longest extension block that the envelope can describe.
const maxEnvelopeBytes = wire.MaxFrameHeaderBytes + math.MaxUint16

// Sinks are an attachment's command channels by id.
type Sinks struct {
	attachment bindings.Attachment
	byID       map[uint16]bindings.Sink
}

// SinksOf indexes an attachment's command channels.
func SinksOf(attachment bindings.Attachment) Sinks {
	return SomeSinksOf(attachment, attachment.Sinks()...)
}

// SomeSinksOf is SinksOf for a part of a connection that carries only these.
func SomeSinksOf(attachment bindings.Attachment, some ...bindings.Sink) Sinks {
	sinks := Sinks{attachment, map[uint16]bindings.Sink{}}
	for _, sink := range some {
		sinks.byID[sink.Channel().ID] = sink
	}
	return sinks
}

// ReadLimit is the longest message worth reading, which is usually far below the endpoint's limit.
func (s Sinks) ReadLimit(maxFrameBytes int) int {
	largest := 0
	for _, sink := range s.byID {
		if sink.Channel().MaxPayloadBytes == 0 {
			return maxFrameBytes
		}
		largest = max(largest, sink.Channel().MaxPayloadBytes)
	}
	return min(maxFrameBytes, largest+maxEnvelopeBytes)
}

// Deliver decodes a message into frame and hands that to its channel. A frame for a channel that the
// session was not granted is discarded, once the host has seen it. An error ends the connection.
func (s Sinks) Deliver(message []byte, frame *wire.Frame) error {
	if err := wire.DecodeFrame(message, frame); err != nil {
		return err
	}
	if sink := s.byID[frame.ChannelID]; sink != nil {
		return sink.Put(frame)
	}
	if auditor, ok := s.attachment.(interface{ Stray(*wire.Frame) }); ok {
		auditor.Stray(frame)
	}
	return nil
}

// ProtocolError is the name that the peer is told for a frame that could not be decoded, or empty.
func ProtocolError(err error) string {
	switch {
	case errors.Is(err, wire.ErrFrameMalformed):
		return "AWP_MALFORMED"
	case errors.Is(err, wire.ErrFrameIntegerRange):
		return "AWP_INTEGER_RANGE"
	}
	return ""
}

// maxReadBytes bounds one system call, for the whole of which a kernel without preemption keeps the servo off that core.
const maxReadBytes = 64 << 10

// ReadAll reads a message of bounded length, reusing buffer.
func ReadAll(message io.Reader, buffer []byte) ([]byte, error) {
	for buffer = buffer[:0]; ; {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, max(512, len(buffer)))
		}
		n, err := message.Read(buffer[len(buffer):min(cap(buffer), len(buffer)+maxReadBytes)])
		if buffer = buffer[:len(buffer)+n]; err == io.EOF {
			return buffer, nil
		} else if err != nil {
			return buffer, err
		}
	}
}
