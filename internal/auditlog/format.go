// Package auditlog is the stored form of a session's audit log: its records, a
// reader that checks the hash chain, and the verifier. docs/audit.md defines the format.
package auditlog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Format is the version that a header declares. Readers refuse any other.
const Format = 1

// The classes of log (AWP-AUD-007).
const (
	ClassAuditRecord  = "audit_record"
	ClassReplayBundle = "replay_bundle"
)

// FramesSummary marks the header of a log that has a Run in place of its frames.
const FramesSummary = "summary"

// FramesWhole marks the header of a log that keeps payloads, whatever its class.
const FramesWhole = "whole"

// Direction names the side that a record came from.
type Direction string

// The sides. An approver is an operator who decides on one of the session's actions.
const (
	FromAgent    Direction = "agent"
	FromWorld    Direction = "world"
	FromApprover Direction = "approver"
)

// Kind says what a record's body holds.
type Kind string

// The kinds of record.
const (
	KindHeader    Kind = "header"    // the first record of every file
	KindMessage   Kind = "message"   // a JSON-RPC message, redacted
	KindUnparsed  Kind = "unparsed"  // the hash of a message that could not be redacted
	KindFrame     Kind = "frame"     // a Frame
	KindRun       Kind = "frames"    // a Run
	KindNote      Kind = "note"      // something that happened without a message
	KindSnapshot  Kind = "snapshot"  // a Snapshot
	KindGap       Kind = "gap"       // a Gap
	KindContinued Kind = "continued" // the last record of a part that another follows
	KindEnd       Kind = "end"       // the last record of a session
)

// Record is one line.
type Record struct {
	// Class, Format, Frames, SessionID, Part and StartedUTC are set in a header only.
	Class      string `json:"class,omitempty"`
	Format     int    `json:"format,omitempty"`
	Frames     string `json:"frames,omitempty"`
	SessionID  string `json:"session_id,omitempty"`
	Part       int    `json:"part,omitempty"`
	StartedUTC string `json:"started_utc,omitempty"`

	MonoTimeNS int64           `json:"ts_mono_ns"`
	Direction  Direction       `json:"direction"`
	Kind       Kind            `json:"kind"`
	Body       json.RawMessage `json:"body"`
	// PrevHash is the SHA-256 of the line before, and empty in a session's first record.
	PrevHash string `json:"prev_hash"`
}

// The methods of a frame record, whichever binding carried the frame.
const (
	ObservationFrame = "obs.frame"
	CommandFrame     = "cmd.frame"
)

// Frame is the body of a frame record.
type Frame struct {
	Method        string  `json:"method"`
	Channel       string  `json:"channel"`
	Binding       string  `json:"binding"`
	ChannelID     uint16  `json:"channel_id"`
	Seq           uint64  `json:"seq"`
	MonoTimeNS    int64   `json:"ts_mono_ns"`
	Flags         uint8   `json:"flags"`
	Tick          *uint64 `json:"tick"`
	SimTimeNS     *int64  `json:"ts_sim_ns"`
	SendTimeNS    *int64  `json:"ts_send_ns"`
	Verdict       string  `json:"verdict"`
	PayloadBytes  int     `json:"payload_bytes"`
	PayloadSHA256 string  `json:"payload_sha256"`
	// Payload is nil unless the log is a replay bundle.
	Payload []byte `json:"payload_b64"`
}

// Run is the body of a record that stands for one channel's frames of about a second.
type Run struct {
	Method          string            `json:"method"`
	Channel         string            `json:"channel"`
	Binding         string            `json:"binding"`
	ChannelID       uint16            `json:"channel_id"`
	Frames          uint64            `json:"frames"`
	FirstSeq        uint64            `json:"first_seq"`
	LastSeq         uint64            `json:"last_seq"`
	FirstMonoTimeNS int64             `json:"first_ts_mono_ns"`
	LastMonoTimeNS  int64             `json:"last_ts_mono_ns"`
	PayloadBytes    uint64            `json:"payload_bytes"`
	Verdicts        map[string]uint64 `json:"verdicts,omitempty"`
	// SHA256 is over each frame's seq and ts_mono_ns, as little-endian u64, and its payload's SHA-256.
	SHA256 string `json:"frames_sha256"`
}

// Snapshot is the body of a snapshot record.
type Snapshot struct {
	// Token is redacted, and so equals the token in the messages that use it.
	Token string `json:"snapshot_token"`
	// Initial marks the state in which the session began.
	Initial bool   `json:"initial"`
	State   []byte `json:"snapshot_b64"`
}

// The reasons that a gap record gives.
const (
	GapOverload  = "overload"
	GapDiskError = "disk_error"
	GapRemoved   = "removed" // the part before was taken away while it was being written
)

// Gap is the body of a record that stands for lost ones.
type Gap struct {
	Records uint64 `json:"lost_records"`
	Reason  string `json:"reason"`
}

// Redacted is what stands in a log for a secret value (AWP-AUD-006).
func Redacted(value []byte) string {
	sum := sha256.Sum256(value)
	return "[redacted:sha256:" + hex.EncodeToString(sum[:4]) + "]"
}

// Extension ends the name of every log file.
const Extension = ".jsonl"

// FileName names a part of a session's log. Parts count from 1.
func FileName(sessionID string, part int) string {
	if part == 1 {
		return sessionID + Extension
	}
	return fmt.Sprintf("%s.part%06d%s", sessionID, part, Extension)
}

var partSuffix = regexp.MustCompile(`\.part(\d{6,})$`)

// nextPath names the part after the one at path.
func nextPath(path string) string {
	stem, part := strings.TrimSuffix(filepath.Base(path), Extension), 1
	if match := partSuffix.FindStringSubmatch(stem); match != nil {
		stem = strings.TrimSuffix(stem, match[0])
		part, _ = strconv.Atoi(match[1])
	}
	return filepath.Join(filepath.Dir(path), FileName(stem, part+1))
}
