package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
)

type file interface {
	io.WriterAt
	Truncate(size int64) error
	Sync() error
	Close() error
}

func createFile(path string) (file, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// link is a place in the hash chain.
type link struct {
	hash [sha256.Size]byte
	set  bool
}

// chain is one session's current file and the lines that wait to be added to it.
// A batch is written whole or not at all, so the file always ends at a record.
type chain struct {
	// refused is fixed by Begin, for a session that found the queue hopelessly full.
	refused bool

	header   []byte // its body, which every part repeats
	part     int
	file     file
	path     string
	identity fs.FileInfo // the file's, by which it is told from another at its path
	size     int64
	records  uint64 // in the file, its header included
	created  time.Time
	written  link // the last line on disk

	runs []*run // in a summary

	batch        []byte
	batchEnd     link   // the last line of the batch
	batchRecords uint64 // records that callers gave
	batchStands  uint64 // lost records for which the batch's gaps stand

	// unwritten counts the records that failed writes lost, until a gap record tells of them.
	unwritten uint64
	lastNS    int64
	ended     bool
}

// add appends one line to the batch. Fields, if any, come first and end in a comma.
func (c *chain) add(fields []byte, direction auditlog.Direction, kind auditlog.Kind, body []byte) {
	c.addAt(c.lastNS, fields, direction, kind, body)
}

func (c *chain) addAt(timeNS int64, fields []byte, direction auditlog.Direction, kind auditlog.Kind, body []byte) {
	start := len(c.batch)
	line := append(append(c.batch, '{'), fields...)
	line = appendInt(line, `"ts_mono_ns":`, timeNS)
	line = appendText(line, `,"direction":`, string(direction))
	line = appendText(line, `,"kind":`, string(kind))
	line = append(append(line, `,"body":`...), body...)
	if c.batchEnd.set {
		line = append(hex.AppendEncode(append(line, `,"prev_hash":"`...), c.batchEnd.hash[:]), `"}`...)
	} else {
		line = append(line, `,"prev_hash":null}`...)
	}
	c.batchEnd = link{hash: sha256.Sum256(line[start:]), set: true}
	c.batch = append(line, '\n')
}

func (c *chain) addGap(records uint64, reason string) {
	if records > 0 {
		c.add(nil, FromWorld, auditlog.KindGap, canonical(auditlog.Gap{Records: records, Reason: reason}))
		c.batchStands += records
	}
}

// beginBatch adds what must precede any record: a new file's header, and word of failed writes.
func (s *Session) beginBatch() {
	c := &s.chain
	if len(c.batch) > 0 {
		return
	}
	if c.size == 0 {
		class := auditlog.ClassAuditRecord
		if s.log.config.Payloads && !s.log.config.NoSnapshots {
			class = auditlog.ClassReplayBundle
		}
		fields := fmt.Appendf(nil, `"class":%q,"format":%d`, class, auditlog.Format)
		if s.log.config.Summary {
			fields = appendText(fields, `,"frames":`, auditlog.FramesSummary)
		} else if s.log.config.Payloads {
			fields = appendText(fields, `,"frames":`, auditlog.FramesWhole)
		}
		fields = appendText(fields, `,"session_id":`, s.id)
		fields = fmt.Appendf(fields, `,"part":%d,"started_utc":%q,`, c.part, s.started.UTC().Format(time.RFC3339Nano))
		c.add(fields, FromWorld, auditlog.KindHeader, c.header)
	}
	c.addGap(c.unwritten, auditlog.GapDiskError)
	c.unwritten = 0
}

// writeBatch empties the batch. If that fails, its records count as lost.
func (s *Session) writeBatch() error {
	c := &s.chain
	err := s.appendToFile()
	if err == nil {
		c.size += int64(len(c.batch))
		c.records += c.batchRecords
		c.written = c.batchEnd
		s.log.diskBytes.Add(int64(len(c.batch)))
		s.log.records.Add(c.batchRecords)
	} else {
		c.batchEnd = c.written
		c.unwritten += c.batchRecords + c.batchStands
		s.log.lost.Add(c.batchRecords)
		s.log.writeErrors.Add(1)
	}
	c.batch, c.batchRecords, c.batchStands = c.batch[:0], 0, 0
	if cap(c.batch) > 4*batchBytes && !s.log.config.Payloads {
		c.batch = nil
	}
	return err
}

// removed reports whether someone has deleted, moved, replaced or cut the open file.
func (c *chain) removed() bool {
	if c.file == nil {
		return false
	}
	info, err := os.Stat(c.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && (!os.SameFile(info, c.identity) || info.Size() < c.size)
}

func (s *Session) appendToFile() error {
	c := &s.chain
	if c.file == nil {
		path := filepath.Join(s.log.config.Dir, auditlog.FileName(url.PathEscape(s.id), c.part))
		created, err := s.log.config.createFile(path)
		if err != nil {
			return err
		}
		c.file, c.path, c.created, c.records = created, path, time.Now(), 1
		c.identity, _ = os.Stat(path)
	}
	if _, err := c.file.WriteAt(c.batch, c.size); err != nil {
		return errors.Join(err, c.file.Truncate(c.size))
	}
	return nil
}
