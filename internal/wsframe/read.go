package wsframe

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// fillBytes bounds one read, and so the work of one Fill.
const fillBytes = 16 << 10

// Reader turns bytes into messages however they are split, and never waits for more.
type Reader struct {
	// MaxMessageBytes is checked against each header, before the payload arrives.
	MaxMessageBytes int
	// Masked says that frames must be masked, as a client's are. Otherwise they must not be.
	Masked bool

	buffer    []byte // the unparsed bytes start at start
	start     int
	assembled []byte // the fragments so far
	partial   Opcode // their type, or Continuation between messages
}

// Message is a whole message or a control frame. Its payload is valid until the Reader's next call.
// The opcode Continuation stands for a fragment that did not complete a message.
type Message struct {
	Opcode  Opcode
	Payload []byte
}

type header struct {
	opcode      Opcode
	final       bool
	bytes, size int // of the header with its mask, and of the payload
}

// Fill reads from source once.
func (r *Reader) Fill(source io.Reader) error {
	if r.start > 0 {
		r.buffer, r.start = r.buffer[:copy(r.buffer, r.buffer[r.start:])], 0
	}
	held := len(r.buffer)
	r.buffer = slices.Grow(r.buffer, fillBytes)
	n, err := source.Read(r.buffer[held : held+fillBytes])
	if r.buffer = r.buffer[:held+n]; n > 0 {
		return nil // a lasting error comes again
	}
	return err
}

// Buffered reports whether any bytes are unparsed.
func (r *Reader) Buffered() bool { return r.start < len(r.buffer) }

// Next parses one frame, or reports false if it needs more bytes. An error is the
// websocket.CloseError to end the connection with.
func (r *Reader) Next() (Message, bool, error) {
	data := r.buffer[r.start:]
	h, whole, err := r.parseHeader(data)
	if !whole || err != nil || len(data)-h.bytes < h.size {
		return Message{}, false, err
	}
	r.start += h.bytes + h.size
	message := Message{h.opcode, data[h.bytes : h.bytes+h.size]}
	if r.Masked {
		unmask(message.Payload, data[h.bytes-4:h.bytes])
	}
	if !h.final || h.opcode == Continuation {
		r.assembled, r.partial = append(r.assembled, message.Payload...), max(r.partial, h.opcode)
		if !h.final {
			return Message{}, true, nil
		}
		message = Message{r.partial, r.assembled}
		r.assembled, r.partial = r.assembled[:0], Continuation
	}
	if message.Opcode == Text && !utf8.Valid(message.Payload) {
		return Message{}, false, websocket.CloseError{Code: websocket.StatusInvalidFramePayloadData, Reason: "text is not UTF-8"}
	}
	return message, true, nil
}

func (r *Reader) parseHeader(data []byte) (h header, whole bool, err error) {
	if len(data) < 2 {
		return h, false, nil
	}
	// The reserved bits stay in the opcode, which makes it an unknown one.
	h = header{opcode: Opcode(data[0] &^ finalBit), final: data[0]&finalBit != 0, bytes: 2}
	size := uint64(data[1] &^ maskBit)
	switch {
	case size == 126 && len(data) >= 4:
		size, h.bytes = uint64(binary.BigEndian.Uint16(data[2:])), 4
	case size == 127 && len(data) >= 10:
		size, h.bytes = binary.BigEndian.Uint64(data[2:]), 10
	case size >= 126:
		return h, false, nil
	}
	if (data[1]&maskBit != 0) != r.Masked {
		return h, false, violation("wrong masking")
	}
	if r.Masked {
		h.bytes += 4
	}
	h.size = int(size)
	return h, true, r.check(h, size)
}

func (r *Reader) check(h header, size uint64) error {
	switch h.opcode {
	case Close, Ping, Pong:
		if !h.final || size > maxControlBytes {
			return violation("a control frame is fragmented or too long")
		}
	case Continuation, Text, Binary:
		if (h.opcode == Continuation) == (r.partial == Continuation) {
			return violation("fragments out of order")
		}
		if size > uint64(r.MaxMessageBytes-len(r.assembled)) {
			return websocket.CloseError{Code: websocket.StatusMessageTooBig, Reason: fmt.Sprintf("a message may have at most %d bytes", r.MaxMessageBytes)}
		}
	default:
		return violation("unknown opcode or reserved bits")
	}
	return nil
}

func violation(reason string) error {
	return websocket.CloseError{Code: websocket.StatusProtocolError, Reason: reason}
}

func unmask(payload, key []byte) {
	wide := uint64(binary.LittleEndian.Uint32(key)) * (1<<32 + 1)
	for ; len(payload) >= 8; payload = payload[8:] {
		binary.LittleEndian.PutUint64(payload, binary.LittleEndian.Uint64(payload)^wide)
	}
	for i := range payload {
		payload[i] ^= key[i%4]
	}
}
