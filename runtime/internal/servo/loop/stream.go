package loop

import (
	"errors"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

// A tick judges one relayed setpoint for each so much of its period, which bounds what a flood costs it.
const periodPerRelayedNS = 30_000

// stream is the loop's reading of one group's setpoints.
type stream struct {
	// relayed is the gateway's queue, for frames that came by other bindings, and overflow the newest that found it full.
	relayed  *ringbuf.RingReader
	overflow *ringbuf.SlotReader
	originNS int64
	// sentNS is when the setpoint applied in this tick was sent, or 0.
	sentNS int64

	// In this tick: the stream is reliable, and as such may take its one setpoint.
	reliable, due bool

	port *commandPort // nil unless the stream's agent is on shm
	// While holding, held is the port's newest frame of this tick, not yet offered.
	holding     bool
	held        shared.Record
	heldPayload [topic.MaxCommandPayloadBytes]byte
	// In this tick, the loop has waited for the port, and a frame has come since the state was published.
	awaited, answered bool
	patience          patience

	frame    wire.Frame
	setpoint motion.Setpoint
	values   [packed.MaxSetpointValues]float64
	scratch  [shared.MaxSetpointBytes]byte
}

// beginStream skips what the agent wrote before its order. It must precede the report of Started.
func (lp *Loop) beginStream(order *motion.Order) {
	if epoch, source, ok := lp.Streaming(order.Group); ok && epoch == order.Epoch {
		s := &lp.groups[order.Group]
		s.originNS, s.patience = order.ClockOriginNS, patience{}
		lp.sources.discard(source)
		s.relayed.Discard()
		s.overflow.Discard()
	}
}

// findPort chooses the port that hold reads, until the loop leaves the table of sources.
func (lp *Loop) findPort(group motion.Group, acts bool) {
	s := &lp.groups[group]
	s.port, s.holding = nil, false
	s.reliable, s.due = lp.Turn(group)
	s.due = s.due && acts
	if epoch, source, ok := lp.Streaming(group); ok {
		s.port, s.held.Epoch = lp.sources.find(source), epoch
	}
}

// hold keeps the port's frame, if it has a new one, in place of any that it held. So a tick offers one at most.
// A reliable stream keeps the first instead, and what came through the gateway before it moved to the port goes ahead.
func (lp *Loop) hold(group motion.Group) bool {
	s := &lp.groups[group]
	if s.port == nil {
		return false
	}
	if s.reliable && (s.holding || !s.due || s.relayed.Ready()) {
		return s.holding
	}
	if ok, err := s.port.Poll(&s.frame); errors.Is(err, ringbuf.ErrOverrun) {
		lp.Overflow(group, lp.nowNS)
		return false
	} else if err != nil {
		s.frame = wire.Frame{} // judged as malformed
	} else if !ok {
		return false
	}
	s.holding, s.held = true, shared.Record{
		Group: group, Epoch: s.held.Epoch, Port: s.port.id, Seq: s.frame.Seq, SessionNS: s.frame.MonoTimeNS - s.originNS,
		Payload: append(s.heldPayload[:0], s.frame.Payload...), // a Poll that fails may still overwrite the frame's
	}
	return true
}

func (lp *Loop) takeSetpoints(group motion.Group) {
	s, applied := &lp.groups[group], false
	if epoch, _, ok := lp.Streaming(group); ok {
		if reliable, _ := lp.Turn(group); !reliable {
			lp.takeRelayed(group, epoch)
		} else if s.reliable { // or it began while this tick waited
			lp.takeNextRelayed(group, epoch)
		}
		if s.holding && s.held.Epoch == epoch {
			lp.offer(&s.held, s.held.SessionNS+s.originNS)
			applied = s.held.Verdict.Applied()
		}
	}
	lp.judgeAnswer(&s.stream, applied)
}

// takeRelayed has each of the gateway's setpoints judged, so that none escapes the count or displaces a newer one.
func (lp *Loop) takeRelayed(group motion.Group, epoch uint64) {
	s := &lp.groups[group]
	for range 1 + lp.periodNS/periodPerRelayedNS {
		record, ok, _ := s.relayed.Read(s.scratch[:])
		if !ok {
			break
		}
		lp.offerRelayed(group, epoch, record)
	}
	if n, ok, _ := s.overflow.Read(s.scratch[:]); ok {
		lp.offerRelayed(group, epoch, s.scratch[:n])
	}
}

// takeNextRelayed is takeRelayed for a reliable stream.
func (lp *Loop) takeNextRelayed(group motion.Group, epoch uint64) {
	s := &lp.groups[group]
	if _, ok, _ := s.overflow.Read(s.scratch[:]); ok && shared.Word(s.scratch[:], 0) == epoch {
		lp.Overflow(group, lp.nowNS)
	} else if s.due && !s.holding {
		if record, ok, _ := s.relayed.Read(s.scratch[:]); ok {
			lp.offerRelayed(group, epoch, record)
		}
	}
}

func (lp *Loop) offerRelayed(group motion.Group, epoch uint64, record []byte) {
	if shared.Word(record, 0) == epoch {
		lp.offer(&shared.Record{
			Group: group, Epoch: epoch, Seq: shared.Word(record, 1), SessionNS: int64(shared.Word(record, 2)), Payload: record[shared.SetpointStampBytes:],
		}, int64(shared.Word(record, 3)))
	}
}

// offer has the setpoint in the record judged, and audits it with its verdict.
func (lp *Loop) offer(r *shared.Record, sentNS int64) {
	s := &lp.groups[r.Group]
	values, _ := packed.DecodeSetpoint(s.values[:0], r.Payload[:min(len(r.Payload), 8*len(s.values)+1)]) // with none, it is malformed
	s.setpoint = motion.Setpoint{Group: r.Group, Seq: r.Seq, SessionNS: r.SessionNS, Values: values}
	r.Kind, r.Verdict = shared.SetpointRecord, lp.Offer(&s.setpoint, lp.nowNS)
	lp.status.Verdicts[r.Group].Verdict.Store(uint32(r.Verdict))
	lp.status.Verdicts[r.Group].NS.Store(lp.nowNS)
	if r.Verdict.Applied() {
		lp.status.SetpointsApplied.Add(1)
		s.sentNS = sentNS
	} else {
		lp.status.SetpointsRefused.Add(1)
	}
	lp.record(r)
}
