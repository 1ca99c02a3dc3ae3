// Package recording is what passes from the gateway to `awp-edge record`, over the operator socket.
//
// GET Route gives an Offer. POST Route, with a `channel` parameter for each channel, is answered by entries
// on the bare connection. When the recorder shuts its side down, the gateway sends what is left and closes.
package recording

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// Route is on the operator socket.
const Route = "/recording"

// The tracks that every recording has. No channel's name holds a slash.
const (
	// Control is followed by who sent the message: agent, world or approver.
	Control  = "control/"
	Episodes = "control/episode"
)

// Offer says what there is to record.
type Offer struct {
	Manifest  wire.Manifest  `json:"manifest"`
	FrameTree wire.FrameTree `json:"frame_tree"`
	// Conversions maps a channel that the gateway converts to the one that the device itself fills.
	Conversions map[string]string `json:"conversions"`
}

// Entry is a frame or a message or, if Lost is not zero, stands for so many.
type Entry struct {
	Track   string
	TimeNS  int64 // since 1970
	Lost    uint64
	Payload []byte
}

// PieceBytes is the most that either end moves in one system call, and so the size of its buffer.
// A kernel without preemption finishes a copy before it runs the servo.
const PieceBytes = 32 << 10

const headerBytes = 8 + 8 + 4 + 1

// Write sends the entry.
func (e *Entry) Write(w *bufio.Writer) error {
	header := binary.LittleEndian.AppendUint64(w.AvailableBuffer(), uint64(e.TimeNS))
	header = binary.LittleEndian.AppendUint64(header, e.Lost)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(e.Payload)))
	_, err := w.Write(append(append(header, byte(len(e.Track))), e.Track...))
	for piece := range slices.Chunk(e.Payload, PieceBytes) {
		_, err = w.Write(piece) // repeats an earlier error
	}
	return err
}

// Read takes the next entry, in the memory of the last one's payload. It returns io.EOF only between entries.
func (e *Entry) Read(r *bufio.Reader) error {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	e.TimeNS, e.Lost = int64(binary.LittleEndian.Uint64(header[:])), binary.LittleEndian.Uint64(header[8:])
	size, track := int(binary.LittleEndian.Uint32(header[16:])), make([]byte, header[20])
	e.Payload = slices.Grow(e.Payload[:0], size)[:size]
	for _, part := range [][]byte{track, e.Payload} {
		for piece := range slices.Chunk(part, PieceBytes) {
			if _, err := io.ReadFull(r, piece); err != nil {
				return io.ErrUnexpectedEOF
			}
		}
	}
	e.Track = string(track)
	return nil
}
