package topic

import (
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// MaxCommandPayloadBytes is the most that a CommandReader takes: an impedance for 64 joints.
const MaxCommandPayloadBytes = 2560

// NewCommandPort makes a setpoint slot. The caller closes its Segment.
func NewCommandPort(name string, maxPayloadBytes int) (Port, error) {
	segment, err := Create(name, Geometry{Kind: Slot, MaxPayloadBytes: maxPayloadBytes})
	if err != nil {
		return Port{}, err
	}
	return Port{Name: name, Segment: segment.Unmap()}, nil
}

// CommandWriter is the end of a command channel that an agent holds, or the gateway for it.
type CommandWriter struct {
	writer *Writer
	world  *member // nil unless the world has a port
}

// OpenCommandWriter maps a command port, whose files stay the caller's.
func OpenCommandWriter(port Port) (*CommandWriter, error) {
	w, err := openWriter(port.Segment)
	if err != nil {
		return nil, err
	}
	return &CommandWriter{writer: w}, nil
}

// Notify makes the writer wake the world through a Link's WriterEnd, and heed its End.
func (c *CommandWriter) Notify(world Port) (err error) {
	c.world, err = c.writer.addReader(world)
	return err
}

// Ended reports whether the world has ended the channel.
func (c *CommandWriter) Ended() bool { return c.world != nil && c.world.port.ended.Load() != 0 }

// LatestWins reports whether a frame replaces the one before.
func (c *CommandWriter) LatestWins() bool { return c.writer.ring == nil }

// Publish is Writer.Publish.
func (c *CommandWriter) Publish(frame *wire.Frame) error { return c.writer.Publish(frame) }

// Close unmaps the slot.
func (c *CommandWriter) Close() error { return c.writer.Close() }

// commandRecords is a slot or a ring, which its reader cannot write.
type commandRecords interface {
	Read(dst []byte) (n int, ok bool, err error)
	Discard()
}

// CommandReader is the servo's end of a command port. Whatever the agent writes,
// Poll and Discard do a bounded amount of work, with no allocation or system call.
type CommandReader struct {
	segment *shm.Segment
	records commandRecords
	scratch []byte
}

// OpenCommandReader maps a command port, whose files stay the caller's. The agent may have
// rewritten the segment's description, so the geometry comes from its sealed size alone.
func OpenCommandReader(port Port) (*CommandReader, error) {
	segment, err := shm.Map(port.Segment, shm.ReadOnly)
	if err != nil {
		return nil, err
	}
	segment.Touch()
	mem := segment.Bytes()
	body := mem[min(bodyOffset, len(mem)):]
	var records commandRecords
	if len(body) > minRingRoomBytes {
		records, err = ringbuf.NewRingTail(body)
	} else {
		records, err = ringbuf.NewSlotReader(body)
	}
	if err != nil {
		_ = segment.Close()
		return nil, err
	}
	return &CommandReader{segment: segment, records: records, scratch: make([]byte, min(len(body)/2, headerBytes+MaxCommandPayloadBytes))}, nil
}

// Poll takes a slot's newest unread frame or a ring's oldest, whose payload is a private copy valid until the next Poll.
// Nothing in it has been checked but its framing. A malformed one is reported once, as ringbuf.ErrCorrupt,
// and a ring that has lost frames as ringbuf.ErrOverrun.
func (c *CommandReader) Poll(frame *wire.Frame) (bool, error) {
	n, ok, err := c.records.Read(c.scratch)
	if !ok {
		return false, err
	}
	h, payload, err := splitRecord(c.scratch[:n], MaxCommandPayloadBytes)
	if err != nil {
		return false, err
	}
	h.decode(frame)
	frame.Payload = payload
	return true, nil
}

// Discard ignores every frame written by now.
func (c *CommandReader) Discard() { c.records.Discard() }

// Close unmaps the slot. No Poll may be running.
func (c *CommandReader) Close() error { return c.segment.Close() }
