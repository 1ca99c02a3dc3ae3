package audit

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/wire"
)

// appendBody adds an entry's body and returns the kind of record that it makes.
func (r redactor) appendBody(dst []byte, e *entry) ([]byte, auditlog.Kind) {
	text := e.data
	switch e.kind {
	case auditlog.KindFrame:
		return appendFrame(dst, e), e.kind
	case auditlog.KindEnd:
		return append(dst, "{}"...), e.kind
	case auditlog.KindHeader, auditlog.KindNote, auditlog.KindSnapshot:
		var err error
		if text, err = json.Marshal(e.value); err != nil {
			text = canonical(map[string]string{"error": err.Error()})
		}
	}
	if body, ok := r.appendRedacted(dst, text); ok {
		return body, e.kind
	}
	return fmt.Appendf(dst, `{"bytes":%d,"sha256":"%x"}`, len(text), sha256.Sum256(text)), auditlog.KindUnparsed
}

// appendFrame writes an auditlog.Frame by hand, since nearly every record is one.
func appendFrame(dst []byte, e *entry) []byte {
	header := &e.frame.Header
	dst = appendText(dst, `{"method":`, frameMethod(e.direction))
	dst = appendText(dst, `,"channel":`, e.frame.Channel)
	dst = appendText(dst, `,"binding":`, e.frame.Binding)
	dst = appendInt(dst, `,"channel_id":`, int64(header.ChannelID))
	dst = strconv.AppendUint(append(dst, `,"seq":`...), header.Seq, 10)
	dst = appendInt(dst, `,"ts_mono_ns":`, header.MonoTimeNS)
	dst = appendInt(dst, `,"flags":`, int64(header.Flags))
	if header.Has&wire.HasTick != 0 {
		dst = strconv.AppendUint(append(dst, `,"tick":`...), header.Tick, 10)
	}
	if header.Has&wire.HasSimTime != 0 {
		dst = appendInt(dst, `,"ts_sim_ns":`, header.SimTimeNS)
	}
	if header.Has&wire.HasSendTime != 0 {
		dst = appendInt(dst, `,"ts_send_ns":`, header.SendTimeNS)
	}
	if e.frame.Verdict != "" {
		dst = appendText(dst, `,"verdict":`, e.frame.Verdict)
	}
	hash := e.frame.Digest.hash
	hash.pending.Wait()
	dst = appendInt(dst, `,"payload_bytes":`, int64(hash.bytes))
	dst = hex.AppendEncode(append(dst, `,"payload_sha256":"`...), hash.sum[:])
	if e.data != nil {
		dst = base64.StdEncoding.AppendEncode(append(dst, `","payload_b64":"`...), e.data)
	}
	return append(dst, `"}`...)
}

func frameMethod(direction auditlog.Direction) string {
	if direction == FromAgent {
		return auditlog.CommandFrame
	}
	return auditlog.ObservationFrame
}

func appendInt(dst []byte, key string, value int64) []byte {
	return strconv.AppendInt(append(dst, key...), value, 10)
}

func appendText(dst []byte, key, value string) []byte {
	dst = append(dst, key...)
	for i := range len(value) {
		if c := value[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return appendASCII(dst, canonical(value))
		}
	}
	return append(append(append(dst, '"'), value...), '"')
}
