package servo

import (
	"runtime"

	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

// ReadAudit passes each waiting record to visit, which must not keep it. The loop never waits
// for this: after a few seconds unread, new records are lost and counted in Stats.AuditDropped.
// Any goroutine may call it, after Close too.
func (s *Servo) ReadAudit(visit func(*shared.Record)) {
	defer runtime.KeepAlive(s)
	a := &s.audit
	a.Lock()
	defer a.Unlock()
	// The bound ends the call even if visit is slower than the loop.
	for read := 0; read < shared.AuditRingBytes; read += len(a.buffer) {
		var ok bool
		if a.buffer, ok, _ = a.ring.Read(a.buffer); !ok {
			return
		}
		a.record.Decode(a.buffer)
		visit(&a.record)
	}
}
