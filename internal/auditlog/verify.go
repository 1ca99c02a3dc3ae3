package auditlog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
)

// Report says what a log holds, up to its first damage.
type Report struct {
	Intact bool    `json:"intact"`
	Damage *Damage `json:"damage,omitempty"`

	SessionID string   `json:"session_id"`
	Class     string   `json:"class"`
	Files     []string `json:"files"`
	// FirstPart is above 1 if the session began in a file that was not read.
	FirstPart int `json:"first_part"`

	Records  int `json:"records"`
	Messages int `json:"messages"`
	Frames   int `json:"frames"`
	// Summary is true if Frames were counted from runs, and have no records of their own.
	Summary bool `json:"summary,omitempty"`
	whole   bool
	// OmittedPayloads counts the frames that have only their hash, in a log that keeps payloads.
	OmittedPayloads int    `json:"omitted_payloads"`
	Gaps            int    `json:"gaps"`
	LostRecords     uint64 `json:"lost_records"`
	// RemovedParts were taken away under the running session.
	RemovedParts int `json:"removed_parts,omitempty"`

	// Ended is false for a session that still runs, or whose runtime was killed.
	Ended bool `json:"ended"`
	// NextPartMissing is true if the last file read says that another follows. That is damage.
	NextPartMissing bool `json:"next_part_missing"`
	TornBytes       int  `json:"torn_bytes"`
	// LastHash, kept elsewhere, vouches for every record up to the last.
	LastHash string `json:"last_hash"`
}

// Verify checks the chain and every stored payload, from the part at path to the
// last. Damage is in the report; the error is for a file that cannot be read.
func Verify(path string) (Report, error) {
	reader, err := Open(path)
	if err != nil {
		return Report{}, err
	}
	defer reader.Close()
	var report Report
	for err == nil {
		var record Record
		if record, err = reader.Next(); err == nil {
			err = report.count(reader, &record)
		}
	}
	report.Intact = errors.Is(err, io.EOF)
	if !report.Intact && !errors.As(err, &report.Damage) {
		return report, err
	}
	report.Files, report.TornBytes, report.LastHash = reader.paths, reader.tornBytes, reader.lastHash
	report.Ended = reader.lastKind == KindEnd
	report.NextPartMissing = reader.partMissing
	return report, nil
}

func (report *Report) count(reader *Reader, record *Record) error {
	switch record.Kind {
	case KindHeader:
		if report.Records == 0 {
			report.SessionID, report.Class, report.FirstPart = record.SessionID, record.Class, record.Part
			report.Summary = record.Frames == FramesSummary
			report.whole = record.Frames == FramesWhole || record.Class == ClassReplayBundle
		}
	case KindMessage, KindUnparsed:
		report.Messages++
	case KindGap:
		var gap Gap
		if err := json.Unmarshal(record.Body, &gap); err != nil {
			return reader.damage("malformed gap record: %v", err)
		}
		report.Gaps++
		report.LostRecords += gap.Records
		if gap.Reason == GapRemoved {
			report.RemovedParts++
		}
	case KindRun:
		var run Run
		if err := json.Unmarshal(record.Body, &run); err != nil {
			return reader.damage("malformed frames record: %v", err)
		}
		report.Frames += int(run.Frames)
	case KindFrame:
		var frame Frame
		if err := json.Unmarshal(record.Body, &frame); err != nil {
			return reader.damage("malformed frame record: %v", err)
		}
		if frame.Payload != nil {
			if sum := sha256.Sum256(frame.Payload); hex.EncodeToString(sum[:]) != frame.PayloadSHA256 {
				return reader.damage("the payload does not match its hash")
			}
		} else if report.whole {
			report.OmittedPayloads++
		}
		report.Frames++
	}
	report.Records++
	return nil
}
