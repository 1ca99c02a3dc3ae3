package servo

import (
	"runtime"
	"sync"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

// relay takes the gateway's setpoints to the loop.
type relay struct {
	sync.Mutex
	groups []relayQueue
	record [shared.MaxSetpointBytes]byte
}

// relayQueue is one group's. Of the setpoints that find the ring full, overflow has the newest.
type relayQueue struct {
	ring     *ringbuf.RingWriter
	overflow *ringbuf.SlotWriter
	// epoch is the latest, and overflowSeq the highest seq that has overflowed in it.
	epoch, overflowSeq uint64
}

func (r *relay) attach(l shared.Link) {
	for i, ring := range l.Setpoints {
		r.groups = append(r.groups, relayQueue{ring: shared.Must(ringbuf.NewRingWriter(ring)), overflow: shared.Must(ringbuf.NewSlotWriter(l.Overflows[i]))})
	}
}

// Put queues a setpoint for the Stream of that epoch, and for no other.
// Any goroutine may call it. It waits for nothing but another Put's copy.
func (s *Servo) Put(epoch uint64, setpoint *motion.Setpoint) {
	defer runtime.KeepAlive(s)
	r := &s.relay
	r.Lock()
	defer r.Unlock()
	q := &r.groups[setpoint.Group]
	if epoch < q.epoch {
		return // a straggler must not displace its successor's frame
	} else if epoch > q.epoch {
		q.epoch, q.overflowSeq = epoch, 0
	}
	record := shared.AppendWords(r.record[:0], epoch, setpoint.Seq, uint64(setpoint.SessionNS), uint64(rt.Now()))
	if len(setpoint.Values) <= packed.MaxSetpointValues { // with none, the loop judges it malformed
		record = packed.AppendFloats(record, setpoint.Values)
	}
	if q.ring.Write(nil, record) != nil && setpoint.Seq >= q.overflowSeq {
		q.overflowSeq = setpoint.Seq
		_ = q.overflow.Write(nil, record)
	}
}
