package servo

import (
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/wire"
)

// stream is the loop's reading of one group's setpoints.
type stream struct {
	// relayed is the gateway's slot, for frames that came by other bindings.
	relayed  *ringbuf.SlotReader
	originNS int64
	// sentNS is when the setpoint applied in this tick was sent, or 0.
	sentNS int64

	frame     wire.Frame
	setpoint  motion.Setpoint
	positions [packed.MaxJoints]float64
	scratch   [setpointStampBytes + 8*packed.MaxJoints]byte
}

// beginStream skips what the agent wrote before its order. It must precede the report of Started.
func (lp *loop) beginStream(order *motion.Order) {
	if epoch, source, ok := lp.controller.Streaming(order.Group); ok && epoch == order.Epoch {
		lp.streams[order.Group].originNS = order.ClockOriginNS
		lp.sources.discard(source)
	}
}

func (lp *loop) takeSetpoints(group motion.Group) {
	epoch, source, ok := lp.controller.Streaming(group)
	if !ok {
		return
	}
	s := &lp.streams[group]
	if n, ok, _ := s.relayed.Read(s.scratch[:]); ok && word(s.scratch[:], 0) == epoch {
		record := s.scratch[:n]
		lp.offer(&Record{
			Group: group, Epoch: epoch, Seq: word(record, 1), SessionNS: int64(word(record, 2)), Payload: record[setpointStampBytes:],
		}, int64(word(record, 3)))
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
		lp.offer(&Record{
			Group: group, Epoch: epoch, Port: port.id, Seq: s.frame.Seq, SessionNS: s.frame.MonoTimeNS - s.originNS, Payload: s.frame.Payload,
		}, s.frame.MonoTimeNS)
	}
}

// offer has the setpoint in the record judged, and audits it with its verdict.
func (lp *loop) offer(r *Record, sentNS int64) {
	s := &lp.streams[r.Group]
	positions := s.positions[:min(len(r.Payload)/8, packed.MaxJoints)]
	if packed.DecodeSetpoint(positions, r.Payload) != nil {
		positions = nil
	}
	s.setpoint = motion.Setpoint{Group: r.Group, Seq: r.Seq, SessionNS: r.SessionNS, Positions: positions}
	r.Kind, r.Verdict = SetpointRecord, lp.controller.Offer(&s.setpoint, lp.nowNS)
	lp.status.verdict.Store(uint32(r.Verdict))
	lp.status.verdictNS.Store(lp.nowNS)
	if r.Verdict.Applied() {
		lp.status.setpointsApplied.Add(1)
		s.sentNS = sentNS
	} else {
		lp.status.setpointsRefused.Add(1)
	}
	lp.record(r)
}
