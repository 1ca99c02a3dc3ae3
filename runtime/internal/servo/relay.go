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

// relay is the gateway's own setpoint slot for each group.
type relay struct {
	sync.Mutex
	slots  []*ringbuf.SlotWriter
	epochs []uint64
	record [shared.MaxSetpointBytes]byte
}

func (r *relay) attach(l shared.Link) {
	for _, slot := range l.Setpoints {
		r.slots, r.epochs = append(r.slots, shared.Must(ringbuf.NewSlotWriter(slot))), append(r.epochs, 0)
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
	record := shared.AppendWords(r.record[:0], epoch, setpoint.Seq, uint64(setpoint.SessionNS), uint64(rt.Now()))
	if len(setpoint.Values) <= packed.MaxSetpointValues { // with none, the loop judges it malformed
		record = packed.AppendFloats(record, setpoint.Values)
	}
	_ = r.slots[setpoint.Group].Write(nil, record)
}
