package auditlog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// MaxLineBytes bounds one record. It fits the largest frame in base64.
const MaxLineBytes = 256 << 20

// Damage reports a line that is not what the runtime wrote.
type Damage struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Problem string `json:"problem"`
}

func (d *Damage) Error() string { return fmt.Sprintf("%s:%d: %s", d.File, d.Line, d.Problem) }

// Reader yields a log's records in order, checks the chain, and goes on into later parts.
type Reader struct {
	file  *os.File
	lines *bufio.Scanner
	paths []string
	line  int

	lastKind Kind
	lastHash string
	// tornBytes is the length of a last line that lacks its newline.
	tornBytes   int
	partMissing bool
}

// Open starts reading at any part of a log.
func Open(path string) (*Reader, error) {
	r := &Reader{}
	if err := r.open(path); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if r.file != nil {
		_ = r.file.Close()
	}
	r.file, r.line, r.paths = file, 0, append(r.paths, path)
	r.lines = bufio.NewScanner(file)
	r.lines.Buffer(make([]byte, 64<<10), MaxLineBytes)
	r.lines.Split(r.splitWholeLines)
	return nil
}

// splitWholeLines holds back a line that a kill cut short. A cut never leaves
// valid JSON, so a whole record that only lacks its newline still counts.
func (r *Reader) splitWholeLines(data []byte, atEOF bool) (int, []byte, error) {
	if atEOF && bytes.IndexByte(data, '\n') < 0 && !json.Valid(data) {
		r.tornBytes += len(data)
		return len(data), nil, nil
	}
	return bufio.ScanLines(data, atEOF)
}

// Next returns the next record, io.EOF after the last whole one, or a *Damage.
// Each part begins with a header record.
func (r *Reader) Next() (Record, error) {
	for r.lines.Scan() {
		r.line++
		line := bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff"))
		if len(bytes.TrimSpace(line)) > 0 {
			return r.parse(line)
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Record{}, r.damage("the next line is longer than %d bytes", MaxLineBytes)
	case err != nil:
		return Record{}, err
	case r.lastKind == "":
		return Record{}, r.damage("not an audit log: it holds no whole record")
	case r.tornBytes > 0 && (r.lastKind == KindEnd || r.lastKind == KindContinued):
		return Record{}, r.damage("bytes follow the %s record", r.lastKind)
	case r.lastKind != KindContinued:
		return Record{}, io.EOF
	}
	next := nextPath(r.file.Name())
	switch err := r.open(next); {
	case errors.Is(err, fs.ErrNotExist):
		r.partMissing = true
		return Record{}, r.damage("a part is missing: the session goes on in %s", filepath.Base(next))
	case err != nil:
		return Record{}, err
	}
	r.lastKind = KindHeader // an empty part is a log cut short, not a further link
	return r.Next()
}

func (r *Reader) parse(line []byte) (Record, error) {
	var record Record
	if err := json.Unmarshal(line, &record); err != nil {
		if bytes.IndexByte(line, 0) >= 0 && r.lastKind == "" {
			return record, r.damage("not an audit log: it is binary or UTF-16, and a log is plain ASCII")
		}
		return record, r.damage("not a JSON record: %v", err)
	}
	if err := r.check(&record); err != nil {
		return record, err
	}
	sum := sha256.Sum256(line)
	r.lastKind, r.lastHash = record.Kind, hex.EncodeToString(sum[:])
	return record, nil
}

func (r *Reader) check(record *Record) error {
	first := r.lastKind == ""
	switch {
	case first && record.Kind != KindHeader:
		return r.damage("not an audit log: the first record is no header")
	case record.Kind == KindHeader && record.Format != Format:
		return r.damage("the log has format %d, and this program reads format %d", record.Format, Format)
	case record.Kind == "" || record.Direction == "" || record.Body == nil:
		return r.damage("the record lacks kind, direction or body")
	case r.lastKind == KindEnd:
		return r.damage("a record follows the end of the session")
	case first && record.Part > 1:
		return nil // it links to a part that was not asked for
	case record.PrevHash != r.lastHash:
		return r.damage("the hash chain breaks: the line before was changed, or lines were removed or inserted")
	}
	return nil
}

func (r *Reader) damage(format string, args ...any) *Damage {
	return &Damage{File: r.file.Name(), Line: max(r.line, 1), Problem: fmt.Sprintf(format, args...)}
}

// Close releases the file.
func (r *Reader) Close() error { return r.file.Close() }
