package loop

import (
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

// stream is the loop's reading of one group's setpoints.
type stream struct {
	// relayed is the gateway's slot, for frames that came by other bindings.
	relayed  *ringbuf.SlotReader
	originNS int64
	// sentNS is when the setpoint applied in this tick was sent, or 0.
	sentNS int64

	frame    wire.Frame
	setpoint motion.Setpoint
	values   [packed.MaxSetpointValues]float64
	scratch  [shared.MaxSetpointBytes]byte
}

// beginStream skips what the agent wrote before its order. It must precede the report of Started.
func (lp *Loop) beginStream(order *motion.Order) {
	if epoch, source, ok := lp.Streaming(order.Group); ok && epoch == order.Epoch {
		lp.groups[order.Group].originNS = order.ClockOriginNS
		lp.sources.discard(source)
	}
}

func (lp *Loop) takeSetpoints(group motion.Group) {
	epoch, source, ok := lp.Streaming(group)
	if !ok {
		return
	}
	s := &lp.groups[group]
	if n, ok, _ := s.relayed.Read(s.scratch[:]); ok && shared.Word(s.scratch[:], 0) == epoch {
		record := s.scratch[:n]
		lp.offer(&shared.Record{
			Group: group, Epoch: epoch, Seq: shared.Word(record, 1), SessionNS: int64(shared.Word(record, 2)), Payload: record[shared.SetpointStampBytes:],
		}, int64(shared.Word(record, 3)))
	}
	port := lp.sources.find(source)
	if port == nil {
		return
	}
	ok, err := port.Poll(&s.frame)
	if err != nil {
		s.frame = wire.Frame{} // judged as malformed
	}
	if ok || err != nil {
		lp.offer(&shared.Record{
			Group: group, Epoch: epoch, Port: port.id, Seq: s.frame.Seq, SessionNS: s.frame.MonoTimeNS - s.originNS, Payload: s.frame.Payload,
		}, s.frame.MonoTimeNS)
	}
}

// offer has the setpoint in the record judged, and audits it with its verdict.
func (lp *Loop) offer(r *shared.Record, sentNS int64) {
	s := &lp.groups[r.Group]
	values, _ := packed.DecodeSetpoint(s.values[:0], r.Payload[:min(len(r.Payload), 8*len(s.values)+1)]) // with none, it is malformed
	s.setpoint = motion.Setpoint{Group: r.Group, Seq: r.Seq, SessionNS: r.SessionNS, Values: values}
	r.Kind, r.Verdict = shared.SetpointRecord, lp.Offer(&s.setpoint, lp.nowNS)
	lp.status.Verdict.Store(uint32(r.Verdict))
	lp.status.VerdictNS.Store(lp.nowNS)
	if r.Verdict.Applied() {
		lp.status.SetpointsApplied.Add(1)
		s.sentNS = sentNS
	} else {
		lp.status.SetpointsRefused.Add(1)
	}
	lp.record(r)
}
