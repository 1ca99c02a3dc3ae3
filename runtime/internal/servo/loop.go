package servo

import (
	"errors"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/wire"
)

// loop is the servo process's real-time thread. Unless the driver fails, a tick
// allocates nothing. It takes no lock, and makes no system call that can block.
type loop struct {
	*core
	status     *status
	generation uint64
	periodNS   int64
	// leaving tells the loop to bring the arm to rest and return.
	leaving atomic.Bool
	// settled is set once there is a state, or a fault to say why there is none.
	settled atomic.Bool

	orders        *ringbuf.RingReader
	order         *motion.Order
	engageDemands uint64
	sources       *sourceTable
	streams       [motion.Groups]stream

	joints                    *topic.Writer
	states                    [motion.Groups]*ringbuf.SlotWriter
	faultText                 *ringbuf.SlotWriter
	reports, audit            *ringbuf.RingWriter
	reportBell                int
	reported                  bool // in this tick
	nowNS, latenessNS         int64
	orderBytes, head, payload []byte
}

func newLoop(core *core, l link, spec *launchSpec, helper *helper, reportBell int) *loop {
	joints := len(spec.Arm.Device.Joints)
	lp := &loop{
		core: core, status: l.status, generation: spec.Generation, periodNS: int64(periodOf(&spec.Arm)),
		orders:        must(ringbuf.NewRingReader(l.orders)),
		order:         motion.NewOrder(),
		engageDemands: spec.EngageDemands,
		sources:       &helper.sources,
		joints:        helper.joints,
		faultText:     must(ringbuf.NewSlotWriter(l.fault)),
		reports:       must(ringbuf.NewRingWriter(l.reports)),
		audit:         must(ringbuf.NewRingWriter(l.audit)),
		reportBell:    reportBell,
		orderBytes:    make([]byte, generationBytes+motion.MaxOrderBytes(joints)),
		head:          make([]byte, max(recordHeadBytes, maxFaultBytes)),
		payload:       make([]byte, max(packed.StateBytes(joints), motion.ReportBytes)),
	}
	for group := range motion.Groups {
		lp.states[group] = must(ringbuf.NewSlotWriter(l.states[group]))
		lp.streams[group].relayed = must(ringbuf.NewSlotReader(l.setpoints[group]))
	}
	lp.publishFault("")
	return lp
}

func (lp *loop) run(earlyWake time.Duration) {
	timer := rt.NewTimer(time.Duration(lp.periodNS), earlyWake)
	for !lp.leaving.Load() {
		lp.tick(timer.Wait())
	}
	lp.controller.Shutdown(rt.Now())
	for resting := false; !resting; resting = lp.controller.AtRest() {
		lp.tick(timer.Wait())
	}
}

func (lp *loop) tick(tick rt.Tick) {
	lp.nowNS, lp.latenessNS = tick.WokeNS, tick.WokeNS-tick.DueNS
	lp.read(lp.nowNS)
	lp.sources.enter()
	lp.takeOrders()
	for group := range lp.streams {
		lp.takeSetpoints(motion.Group(group))
	}
	lp.sources.leave()
	commanded := lp.step(lp.nowNS, lp.status.leaseNS.Load())
	writtenNS := rt.Now()

	if commanded {
		lp.publishStates(writtenNS)
	}
	if text, changed := lp.changedFault(); changed {
		lp.publishFault(text)
	}
	lp.publishReports()
	lp.ringGateway()
	lp.count(tick, writtenNS)
	if commanded || lp.fault != nil {
		lp.settled.Store(true)
	}
}

// takeOrders looks for e-stop demands first, so that a release can see that it has been outrun.
func (lp *loop) takeOrders() {
	lp.pollEStop(lp.nowNS)
	if demands := lp.status.engageDemands.Load(); demands != lp.engageDemands {
		lp.engageDemands = demands
		lp.apply(&motion.Order{Kind: motion.EngageEStop, StartNS: lp.status.engageNS.Load()}, lp.nowNS)
	}
	for range maxOpenStops {
		record, ok, _ := lp.orders.Read(lp.orderBytes)
		if !ok {
			return
		}
		if word(record, 0) != lp.generation || lp.order.Decode(record[generationBytes:]) != nil {
			continue
		}
		lp.apply(lp.order, lp.nowNS)
		if lp.order.Kind == motion.Stream {
			lp.beginStream(lp.order)
		}
		lp.publishReports()
	}
}

func (lp *loop) publishStates(sentNS int64) {
	seq := lp.status.stateSeq.Add(1)
	for group, slot := range lp.states {
		payload := lp.controller.State(motion.Group(group)).Append(lp.payload[:0])
		_ = slot.Write(appendWords(lp.head[:0], seq, uint64(lp.nowNS)), payload)
		if motion.Group(group) == motion.ArmGroup {
			_ = lp.joints.Publish(&wire.Frame{
				Flags: wire.Keyframe, Has: wire.HasSendTime, Seq: seq, MonoTimeNS: lp.nowNS, SendTimeNS: sentNS, Payload: payload,
			})
			lp.record(&Record{Kind: StateRecord, Seq: seq, Payload: payload})
		}
	}
}

func (lp *loop) publishFault(text string) {
	_ = lp.faultText.Write(nil, append(lp.head[:0], text[:min(len(text), maxFaultBytes)]...))
}

func (lp *loop) record(r *Record) {
	r.TimeNS, r.LatenessNS = lp.nowNS, lp.latenessNS
	if lp.audit.Write(r.appendHead(lp.head[:0]), r.Payload) != nil {
		lp.status.auditDropped.Add(1)
	}
}

// publishReports sheds Progress when the gateway falls behind, which keeps room for all else.
func (lp *loop) publishReports() {
	for report, ok := lp.nextReport(lp.nowNS); ok; report, ok = lp.nextReport(lp.nowNS) {
		shed := report.Event == motion.Progress && lp.status.reportsWritten.Load()-lp.status.reportsRead.Load() > maxUnreadProgress
		if shed || lp.reports.Write(appendWords(lp.head[:0], lp.generation), report.Append(lp.payload[:0])) != nil {
			lp.status.reportsDropped.Add(1)
			continue
		}
		lp.status.reportsWritten.Add(1)
		lp.reported = true
	}
}

func (lp *loop) ringGateway() {
	if lp.reported {
		lp.reported = false
		one := uint64(1)
		_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(lp.reportBell), uintptr(unsafe.Pointer(&one)), 8)
	}
}

func (lp *loop) count(tick rt.Tick, writtenNS int64) {
	s := lp.status
	for group := range lp.streams {
		if stream := &lp.streams[group]; stream.sentNS != 0 {
			s.setpointToDriver.record(max(writtenNS-stream.sentNS, 0))
			stream.sentNS = 0
		}
	}
	if errors.Is(lp.readErr, hal.ErrNoSample) {
		s.noSamples.Add(1)
	}
	if (lp.controller.State(motion.ArmGroup).Status|lp.controller.State(motion.GripperGroup).Status)&packed.Clamped != 0 {
		s.clampedTicks.Add(1)
	}
	if lp.latenessNS > lp.periodNS/4 {
		late := &s.late[s.lateTicks.Load()%lateTicksRemembered]
		late.dueNS.Store(tick.DueNS)
		late.latenessNS.Store(lp.latenessNS)
		s.lateTicks.Add(1)
		s.missedTicks.Add(uint64(tick.Missed))
	}
	s.lateness.record(lp.latenessNS)
	s.work.record(rt.Now() - lp.nowNS)
	s.dueNS.Store(tick.DueNS)
	s.ticks.Add(1)
}
