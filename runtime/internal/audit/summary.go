package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
)

// runLength is how long a run stays open, and so what a kill can cost.
const runLength = time.Second

// run is the frames of one channel that wait to become one record.
type run struct {
	auditlog.Run
	direction auditlog.Direction
	timeNS    int64
	begun     time.Time
	hash      hash.Hash
}

// summarize adds a frame to its channel's run.
func (s *Session) summarize(e *entry) {
	c, frame, header := &s.chain, &e.frame, &e.frame.Header
	i := slices.IndexFunc(c.runs, func(r *run) bool { return r.Channel == frame.Channel && r.Binding == frame.Binding })
	if i < 0 {
		first := auditlog.Run{
			Method: frameMethod(e.direction), Channel: frame.Channel, Binding: frame.Binding, ChannelID: header.ChannelID,
			FirstSeq: header.Seq, FirstMonoTimeNS: header.MonoTimeNS, Verdicts: map[string]uint64{},
		}
		i, c.runs = len(c.runs), append(c.runs, &run{Run: first, direction: e.direction, begun: time.Now(), hash: sha256.New()})
	}
	r, payload := c.runs[i], frame.Digest.hash
	payload.pending.Wait()
	var stamp [16]byte
	binary.LittleEndian.PutUint64(stamp[:], header.Seq)
	binary.LittleEndian.PutUint64(stamp[8:], uint64(header.MonoTimeNS))
	r.hash.Write(stamp[:])
	r.hash.Write(payload.sum[:])
	r.Frames, r.PayloadBytes = r.Frames+1, r.PayloadBytes+uint64(payload.bytes)
	r.LastSeq, r.LastMonoTimeNS, r.timeNS = header.Seq, header.MonoTimeNS, e.timeNS
	if frame.Verdict != "" {
		r.Verdicts[frame.Verdict]++
	}
}

// endRuns adds the record of each run that is due. At the session's end all are.
func (s *Session) endRuns() {
	c := &s.chain
	c.runs = slices.DeleteFunc(c.runs, func(r *run) bool {
		if !c.ended && time.Since(r.begun) < runLength {
			return false
		}
		s.beginBatch()
		r.SHA256 = hex.EncodeToString(r.hash.Sum(nil))
		c.addAt(r.timeNS, nil, r.direction, auditlog.KindRun, appendASCII(nil, canonical(r.Run)))
		c.batchRecords++
		return true
	})
}
