package servo

import (
	"runtime"
	"sync"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// relay is the gateway's own setpoint slot for each group.
type relay struct {
	sync.Mutex
	slots  [motion.Groups]*ringbuf.SlotWriter
	epochs [motion.Groups]uint64
	record [setpointStampBytes + 8*packed.MaxJoints]byte
}

func (r *relay) attach(l link) {
	for group, slot := range l.setpoints {
		r.slots[group] = must(ringbuf.NewSlotWriter(slot))
	}
}

// Put offers a setpoint to the Stream of that epoch, and to no other. The latest wins.
// Any goroutine may call it. It waits for nothing but another Put's copy.
func (s *Servo) Put(epoch uint64, setpoint *motion.Setpoint) {
	defer runtime.KeepAlive(s)
	r := &s.relay
	r.Lock()
	defer r.Unlock()
	if epoch < r.epochs[setpoint.Group] {
		return // a straggler must not displace its successor's frame
	}
	r.epochs[setpoint.Group] = epoch
	record := appendWords(r.record[:0], epoch, setpoint.Seq, uint64(setpoint.SessionNS), uint64(rt.Now()))
	if len(setpoint.Positions) <= packed.MaxJoints { // with none, the loop judges it malformed
		record = packed.AppendFloats(record, setpoint.Positions)
	}
	_ = r.slots[setpoint.Group].Write(nil, record)
}
