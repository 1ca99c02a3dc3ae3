package grpc

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/awp-edge/awp-edge/wire"
)

// The fields of Packet and of ControlMessage.
const (
	fieldBody     = 1
	fieldMark     = 2
	fieldReturned = 3
)

// packet is either message of world.proto. Generated code would copy each frame twice more, and allocate for it.
type packet struct {
	// frame, if set, is sent in place of body.
	frame          *wire.Frame
	body           []byte
	mark, returned uint64

	// storage holds a received message, and is reused for the next.
	storage []byte
	// malformed is kept here, since the library would answer a codec's error with its own status.
	malformed error
}

type codec struct{}

func (codec) Name() string { return "proto" }

// Marshal copies the frame, since the library reads the result after SendMsg has returned.
func (codec) Marshal(message any) (mem.BufferSlice, error) {
	p := message.(*packet)
	size := len(p.body)
	if p.frame != nil {
		size = p.frame.EncodedLen()
	}
	buffer := buffers.Get(size + packetOverheadBytes)
	out := appendNumber(appendNumber((*buffer)[:0], fieldMark, p.mark), fieldReturned, p.returned)
	if size > 0 {
		out = binary.AppendUvarint(protowire.AppendTag(out, fieldBody, protowire.BytesType), uint64(size))
	}
	if p.frame != nil {
		*buffer = wire.AppendFrame(out, p.frame)
	} else {
		*buffer = append(out, p.body...)
	}
	return mem.BufferSlice{mem.NewBuffer(buffer, &buffers)}, nil
}

func appendNumber(out []byte, field protowire.Number, value uint64) []byte {
	if value == 0 {
		return out
	}
	return protowire.AppendVarint(protowire.AppendTag(out, field, protowire.VarintType), value)
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	p, size := message.(*packet), data.Len()
	*p = packet{storage: slices.Grow(p.storage[:0], size)[:size]}
	data.CopyTo(p.storage)
	for rest := p.storage; len(rest) > 0; {
		field, kind, n := protowire.ConsumeTag(rest)
		if n >= 0 {
			switch rest = rest[n:]; {
			case field == fieldBody && kind == protowire.BytesType:
				p.body, n = protowire.ConsumeBytes(rest)
			case field == fieldMark && kind == protowire.VarintType:
				p.mark, n = protowire.ConsumeVarint(rest)
			case field == fieldReturned && kind == protowire.VarintType:
				p.returned, n = protowire.ConsumeVarint(rest)
			default:
				n = protowire.ConsumeFieldValue(field, kind, rest)
			}
		}
		if n < 0 {
			p.malformed = fmt.Errorf("%w: not a message of world.proto: %w", wire.ErrFrameMalformed, protowire.ParseError(n))
			break
		}
		rest = rest[n:]
	}
	return nil
}

// receiver is a call at either end.
type receiver interface{ RecvMsg(message any) error }

func (p *packet) receive(from receiver) error {
	if err := from.RecvMsg(p); err != nil {
		return err
	}
	return p.malformed
}

// bufferPool differs from the library's in not clearing what is about to be overwritten.
type bufferPool struct{ small, large sync.Pool }

var buffers bufferPool

// minBufferBytes is above the size up to which the library returns no buffer to its pool.
const minBufferBytes = 2 << 10

func (b *bufferPool) tier(size int) *sync.Pool {
	if size <= minBufferBytes {
		return &b.small
	}
	return &b.large
}

func (b *bufferPool) Get(size int) *[]byte {
	buffer, _ := b.tier(size).Get().(*[]byte)
	if buffer == nil || cap(*buffer) < size {
		buffer = new(make([]byte, max(size, minBufferBytes)))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (b *bufferPool) Put(buffer *[]byte) { b.tier(cap(*buffer)).Put(buffer) }
