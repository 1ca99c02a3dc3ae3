// Package mcap writes an MCAP file (https://mcap.dev/spec) that is whole after every Commit.
//
// A commit is one write, of a chunk and of the index and footer, over the last commit's index and footer.
// So a writer that is killed needs no last word, and one whose disk is full puts the old end back.
package mcap

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"
)

const magic = "\x89MCAP0\r\n"

// The opcodes.
const (
	opHeader        = 0x01
	opFooter        = 0x02
	opSchema        = 0x03
	opChannel       = 0x04
	opMessage       = 0x05
	opChunk         = 0x06
	opMessageIndex  = 0x07
	opChunkIndex    = 0x08
	opStatistics    = 0x0b
	opMetadata      = 0x0c
	opMetadataIndex = 0x0d
	opSummaryOffset = 0x0e
	opDataEnd       = 0x0f
)

// File is empty at first.
type File interface {
	io.WriterAt
	Truncate(size int64) error
}

// Schema describes a channel's messages, such as one of encoding "ros2msg" for messages in "cdr".
type Schema struct{ Name, Encoding, Text, MessageEncoding string }

// Writer is of no more use after an error.
type Writer struct {
	file    File
	dataEnd int64 // where the end of the file begins
	end     fields
	out     fields

	schemaIDs map[Schema]uint16
	// The summary's records.
	schemas, channels, chunks, metadata fields
	counts                              []uint64 // of messages, by channel
	chunkCount                          uint32
	all                                 span

	chunk struct {
		records fields
		indexes []fields // by channel
		span
	}
}

// span is the times of some messages.
type span struct {
	first, last uint64
	messages    uint64
}

func (s *span) add(timeNS uint64) {
	if s.messages == 0 {
		s.first = timeNS
	}
	s.first, s.last, s.messages = min(s.first, timeNS), max(s.last, timeNS), s.messages+1
}

// Start writes a file with one metadata record and no messages.
func Start(file File, library, name string, metadata map[string]string) (*Writer, error) {
	w := &Writer{file: file, schemaIDs: map[Schema]uint16{}}
	var pairs fields
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		pairs = pairs.text(key).text(metadata[key])
	}
	head := fields(magic).record(opHeader, fields{}.text("").text(library))
	w.out = head.record(opMetadata, fields{}.text(name).sized(pairs))
	w.metadata = fields{}.record(opMetadataIndex, fields{}.u64(uint64(len(head))).u64(uint64(len(w.out)-len(head))).text(name))
	return w, w.write()
}

// AddChannel returns the id for Add.
func (w *Writer) AddChannel(topic string, schema Schema) uint16 {
	if w.schemaIDs[schema] == 0 {
		w.schemaIDs[schema] = uint16(len(w.schemaIDs) + 1)
		body := fields{}.u16(w.schemaIDs[schema]).text(schema.Name).text(schema.Encoding).text(schema.Text)
		w.schemas, w.chunk.records = w.schemas.record(opSchema, body), w.chunk.records.record(opSchema, body)
	}
	id := uint16(len(w.counts))
	body := fields{}.u16(id).u16(w.schemaIDs[schema]).text(topic).text(schema.MessageEncoding).sized(nil)
	w.channels, w.chunk.records = w.channels.record(opChannel, body), w.chunk.records.record(opChannel, body)
	w.counts, w.chunk.indexes = append(w.counts, 0), append(w.chunk.indexes, nil)
	return id
}

// Add keeps a copy of a message for the next Commit.
func (w *Writer) Add(channel uint16, timeNS uint64, data []byte) {
	const fixedBytes = 2 + 4 + 8 + 8
	c := &w.chunk
	c.indexes[channel] = c.indexes[channel].u64(timeNS).u64(uint64(len(c.records)))
	c.records = append(c.records, opMessage).u64(uint64(fixedBytes + len(data))).u16(channel).u32(uint32(w.counts[channel])).u64(timeNS).u64(timeNS)
	c.records = append(c.records, data...)
	w.counts[channel]++
	c.add(timeNS)
	w.all.add(timeNS)
}

// PendingBytes is what the next Commit adds.
func (w *Writer) PendingBytes() int { return len(w.chunk.records) }

// IndexBytes is what each Commit writes again.
func (w *Writer) IndexBytes() int { return len(w.end) }

// Size is the file's.
func (w *Writer) Size() int64 { return w.dataEnd + int64(len(w.end)) }

// Commit writes the messages so far. If it fails, the file is as the last one left it.
func (w *Writer) Commit() error {
	c := &w.chunk
	if c.messages == 0 {
		return nil
	}
	size := uint64(len(c.records))
	head := fields{}.u64(c.first).u64(c.last).u64(size).u32(crc32.ChecksumIEEE(c.records)).text("").u64(size)
	w.out = append(append(append(w.out[:0], opChunk).u64(uint64(len(head))+size), head...), c.records...)
	chunkBytes := len(w.out)
	var offsets fields
	for id, index := range c.indexes {
		if len(index) > 0 {
			offsets = offsets.u16(uint16(id)).u64(uint64(w.dataEnd) + uint64(len(w.out)))
			w.out, c.indexes[id] = w.out.record(opMessageIndex, fields{}.u16(uint16(id)).sized(index)), index[:0]
		}
	}
	w.chunks = w.chunks.record(opChunkIndex, fields{}.u64(c.first).u64(c.last).u64(uint64(w.dataEnd)).u64(uint64(chunkBytes)).
		sized(offsets).u64(uint64(len(w.out)-chunkBytes)).text("").u64(size).u64(size))
	w.chunkCount++
	c.records, c.span = c.records[:0], span{}
	return w.write()
}

// write adds w.out to the file's data.
func (w *Writer) write() error {
	dataBytes := len(w.out)
	w.out = w.appendEnd(w.out)
	if _, err := w.file.WriteAt(w.out, w.dataEnd); err != nil {
		cut := w.file.Truncate(w.Size()) // first, so that a disk that copies on write has room
		_, restored := w.file.WriteAt(w.end, w.dataEnd)
		return errors.Join(err, cut, restored)
	}
	w.dataEnd, w.end = w.dataEnd+int64(dataBytes), append(w.end[:0], w.out[dataBytes:]...)
	return nil
}

// appendEnd adds all that follows the data to out, which will be written at w.dataEnd. Zero stands for no checksum.
func (w *Writer) appendEnd(out fields) fields {
	var counts, offsets fields
	for id, count := range w.counts {
		counts = counts.u16(uint16(id)).u64(count)
	}
	statistics := fields{}.record(opStatistics, fields{}.u64(w.all.messages).u16(uint16(len(w.schemaIDs))).u32(uint32(len(w.counts))).
		u32(0).u32(1).u32(w.chunkCount).u64(w.all.first).u64(w.all.last).sized(counts))
	here := func() uint64 { return uint64(w.dataEnd) + uint64(len(out)) }
	out = out.record(opDataEnd, fields{}.u32(0))
	summaryStart := here()
	for _, group := range []fields{w.schemas, w.channels, statistics, w.chunks, w.metadata} {
		if len(group) > 0 {
			offsets = offsets.record(opSummaryOffset, fields{group[0]}.u64(here()).u64(uint64(len(group))))
			out = append(out, group...)
		}
	}
	footer := fields{}.u64(summaryStart).u64(here()).u32(0)
	return append(append(out, offsets...).record(opFooter, footer), magic...)
}

// fields builds a record.
type fields []byte

func (f fields) u16(v uint16) fields   { return binary.LittleEndian.AppendUint16(f, v) }
func (f fields) u32(v uint32) fields   { return binary.LittleEndian.AppendUint32(f, v) }
func (f fields) u64(v uint64) fields   { return binary.LittleEndian.AppendUint64(f, v) }
func (f fields) text(s string) fields  { return append(f.u32(uint32(len(s))), s...) }
func (f fields) sized(b fields) fields { return append(f.u32(uint32(len(b))), b...) }

func (f fields) record(opcode byte, body fields) fields {
	return append(append(f, opcode).u64(uint64(len(body))), body...)
}
