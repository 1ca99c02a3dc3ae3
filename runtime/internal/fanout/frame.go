package fanout

import (
	"sync"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/runtime/internal/audit"
)

// frame is one payload of a source, shared by all its readers. Whoever keeps it holds a count.
type frame struct {
	seq        uint64 // the source's
	capturedNS int64  // on the world clock
	tick       Tick   // in lockstep
	payload    []byte

	holders atomic.Int32
	free    func() // gives the payload back; nil if the collector does

	hashing sync.Once
	digest  *audit.Digest
}

func newFrame(capturedNS int64, payload []byte, free func()) *frame {
	f := &frame{capturedNS: capturedNS, payload: payload, free: free}
	return f.hold()
}

func (f *frame) hold() *frame {
	f.holders.Add(1)
	return f
}

func (f *frame) release() {
	if f != nil && f.holders.Add(-1) == 0 && f.free != nil {
		f.free()
	}
}

// digestFor hashes the payload for its first reader only. It may wait, so the hub's lock is not held.
func (f *frame) digestFor(log *audit.Log) *audit.Digest {
	f.hashing.Do(func() { f.digest = log.DigestLent(f.hold().payload, f.release) })
	return f.digest
}
