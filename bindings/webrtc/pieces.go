package webrtc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// maxMessageBytes is a size that every browser takes.
	maxMessageBytes = 16 << 10
	headerBytes     = 8
	maxPieceBytes   = maxMessageBytes - headerBytes

	flagLast         = 1 << 0
	flagWantsReceipt = 1 << 1
)

// header starts each piece, and is all of a receipt.
type header struct{ flags, number uint32 }

func (h header) put(message []byte) {
	binary.LittleEndian.PutUint32(message, h.flags)
	binary.LittleEndian.PutUint32(message[4:], h.number)
}

// after compares piece numbers, which wrap.
func after(a, b uint32) bool { return int32(a-b) > 0 }

func malformed(what string) error { return fmt.Errorf("%w: %s", wire.ErrFrameMalformed, what) }

// readMessage returns a message's header and the bytes that follow it in buffer.
func readMessage(channel io.Reader, buffer []byte) (header, []byte, error) {
	n, err := channel.Read(buffer)
	switch {
	case errors.Is(err, io.ErrShortBuffer):
		return header{}, nil, malformed("a data channel message is too long")
	case err != nil:
		return header{}, nil, fmt.Errorf("%w: %w", errHungUp, err)
	case n < headerBytes:
		return header{}, nil, malformed("a data channel message is shorter than its header")
	}
	h := header{binary.LittleEndian.Uint32(buffer), binary.LittleEndian.Uint32(buffer[4:])}
	if h.flags&^(flagLast|flagWantsReceipt) != 0 {
		return header{}, nil, malformed("a piece has unknown flags")
	}
	return h, buffer[headerBytes:n], nil
}

// deliver takes an encoded frame, and returns the buffer to assemble the next one in.
// While it blocks, no receipt is sent, which stops this channel's sender and no other.
type deliver func(encoded []byte) ([]byte, error)

// readFrames joins a data channel's pieces until something fails.
func readFrames(channel io.ReadWriter, maxFrameBytes int, deliver deliver) error {
	buffer := make([]byte, maxMessageBytes)
	var encoded []byte
	var highest uint32
	for {
		h, piece, err := readMessage(channel, buffer)
		if err != nil {
			return err
		}
		if after(h.number, highest) {
			if len(encoded)+len(piece) > maxFrameBytes {
				return bindings.ErrFrameTooLarge
			}
			if highest, encoded = h.number, append(encoded, piece...); h.flags&flagLast != 0 {
				if encoded, err = deliver(encoded); err != nil {
					return err
				}
				encoded = encoded[:0]
			}
		}
		if h.flags&flagWantsReceipt != 0 {
			if _, err := channel.Write(buffer[:headerBytes]); err != nil {
				return fmt.Errorf("%w: %w", errHungUp, err)
			}
		}
	}
}
