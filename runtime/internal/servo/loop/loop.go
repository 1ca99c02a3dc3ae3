package loop

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

// Loop is the servo process's real-time thread. Unless the driver fails, a tick
// allocates nothing. It takes no lock, and waits only for its clock and, bounded, for an answer.
type Loop struct {
	*Core
	status       *shared.Status
	generation   uint64
	periodNS     int64
	answerWaitNS int64
	// leaving tells the loop to bring the arm to rest and return.
	leaving atomic.Bool
	// settled is set once there is a state, or a fault to say why there is none.
	settled atomic.Bool

	orders        *ringbuf.RingReader
	order         *motion.Order
	engageDemands uint64
	sources       *sourceTable
	groups        []group

	faultText      *ringbuf.SlotWriter
	reports, audit *ringbuf.RingWriter
	reportBell     int
	reported       bool // in this tick
	// commanding is set once there has been a state. published is the seq of this tick's, or 0.
	commanding bool
	published  uint64
	// lapsed is set from a look at an expired lease until a tick has acted on it.
	lapsed bool
	// napped counts the latest waits in a row that had to nap.
	napped                    int
	nowNS, latenessNS         int64
	orderBytes, head, payload []byte
}

// group is where one group's state goes, and where its setpoints come from.
type group struct {
	topic, fullTopic *topic.Writer
	state            *ringbuf.SlotWriter // the gateway's
	stream
}

// New makes the loop that answers a link.
func New(core *Core, l shared.Link, spec *shared.LaunchSpec, helper *Helper, reportBell int) *Loop {
	lp := &Loop{
		Core: core, status: l.Status, generation: spec.Generation, periodNS: int64(spec.Arm.Period()),
		answerWaitNS:  int64(min(spec.Arm.AnswerWait, spec.Arm.Period()/2)),
		orders:        shared.Must(ringbuf.NewRingReader(l.Orders)),
		order:         motion.NewOrder(),
		engageDemands: spec.EngageDemands,
		sources:       &helper.sources,
		faultText:     shared.Must(ringbuf.NewSlotWriter(l.Fault)),
		reports:       shared.Must(ringbuf.NewRingWriter(l.Reports)),
		audit:         shared.Must(ringbuf.NewRingWriter(l.Audit)),
		reportBell:    reportBell,
		orderBytes:    make([]byte, shared.MaxOrderBytes(&spec.Arm)),
		head:          make([]byte, max(shared.RecordHeadBytes, shared.MaxFaultBytes)),
		payload:       make([]byte, max(packed.FullStateBytes(packed.MaxJoints), motion.ReportBytes)),
	}
	for i := range spec.Arm.Groups {
		plain, full := helper.Topics[shared.Topic(motion.Group(i), false)], helper.Topics[shared.Topic(motion.Group(i), true)]
		relayed, overflow := shared.Must(ringbuf.NewRingReader(l.Setpoints[i])), shared.Must(ringbuf.NewSlotReader(l.Overflows[i]))
		lp.groups = append(lp.groups, group{plain, full, shared.Must(ringbuf.NewSlotWriter(l.States[i])), stream{relayed: relayed, overflow: overflow}})
	}
	lp.publishFault("")
	return lp
}

// untilLeft is a clock that ends once the loop has been told to leave and the arm is at rest.
func (lp *Loop) untilLeft(wait func() rt.Tick) Clock {
	return func(tick func(rt.Tick) bool) {
		for !lp.leaving.Load() && tick(wait()) {
		}
		lp.Shutdown(rt.Now())
		for tick(wait()) && !lp.AtRest() {
		}
	}
}

// Await implements World.
func (lp *Loop) Await(tick rt.Tick, acts bool) (leaseNS int64) {
	lp.nowNS, lp.latenessNS = tick.WokeNS, tick.WokeNS-tick.DueNS
	lp.sources.enter()
	ordered := lp.takeOrders()
	for group := range lp.groups {
		lp.findPort(motion.Group(group), acts)
		lp.hold(motion.Group(group))
	}
	if lp.answerWaitNS > 0 && acts && lp.commanding && !ordered && !lp.lapsed {
		lp.solicit(tick.DueNS + lp.answerWaitNS)
	}
	for group := range lp.groups {
		lp.takeSetpoints(motion.Group(group))
	}
	lp.sources.leave()
	if leaseNS = lp.status.LeaseNS.Load(); lp.lapsed || lp.nowNS >= leaseNS {
		lp.lapsed = !acts
		return lp.nowNS
	}
	return leaseNS
}

// Report implements World.
func (lp *Loop) Report(tick rt.Tick, commanded bool) {
	writtenNS := rt.Now()
	if commanded {
		if lp.published == 0 {
			lp.publishStates(writtenNS)
		}
		lp.tellGateway()
		lp.commanding, lp.published = true, 0
	}
	if text, changed := lp.ChangedFault(); changed {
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
func (lp *Loop) takeOrders() (ordered bool) {
	ordered = lp.PollEStop(lp.nowNS)
	if demands := lp.status.EngageDemands.Load(); demands != lp.engageDemands {
		lp.engageDemands, ordered = demands, true
		lp.Apply(&motion.Order{Kind: motion.EngageEStop, StartNS: lp.status.EngageNS.Load()}, lp.nowNS)
	}
	for range shared.MaxOpenStops {
		record, ok, _ := lp.orders.Read(lp.orderBytes)
		if !ok {
			break
		}
		ordered = true
		if shared.Word(record, 0) != lp.generation || lp.order.Decode(record[shared.GenerationBytes:]) != nil {
			continue
		}
		lp.Apply(lp.order, lp.nowNS)
		if lp.order.Kind == motion.Stream {
			lp.beginStream(lp.order)
		}
		lp.publishReports()
	}
	return ordered
}

// publishStates is for the agents that read the servo's own topics, once in a tick.
func (lp *Loop) publishStates(sentNS int64) {
	seq := lp.status.StateSeq.Add(1)
	lp.published = seq
	for i := range lp.groups {
		state := lp.State(motion.Group(i))
		frame := wire.Frame{Flags: wire.Keyframe, Has: wire.HasSendTime, Seq: seq, MonoTimeNS: lp.nowNS, SendTimeNS: sentNS, Payload: state.Append(lp.payload[:0])}
		_ = lp.groups[i].topic.Publish(&frame)
		frame.Payload = state.AppendDetail(frame.Payload)
		_ = lp.groups[i].fullTopic.Publish(&frame)
		lp.record(&shared.Record{Kind: shared.StateRecord, Group: motion.Group(i), Seq: seq, Payload: frame.Payload})
	}
}

// tellGateway always follows the command, so that the gateway's state agrees with the tick's reports.
func (lp *Loop) tellGateway() {
	stamp := shared.AppendWords(lp.head[:0], lp.published, uint64(lp.nowNS))
	for i := range lp.groups {
		state := lp.State(motion.Group(i))
		_ = lp.groups[i].state.Write(state.Near.Append(stamp), state.AppendDetail(state.Append(lp.payload[:0])))
	}
}

func (lp *Loop) publishFault(text string) {
	_ = lp.faultText.Write(nil, append(lp.head[:0], text[:min(len(text), shared.MaxFaultBytes)]...))
}

func (lp *Loop) record(r *shared.Record) {
	r.TimeNS, r.LatenessNS = lp.nowNS, lp.latenessNS
	if lp.audit.Write(r.AppendHead(lp.head[:0]), r.Payload) != nil {
		lp.status.AuditDropped.Add(1)
	}
}

// publishReports sheds Progress when the gateway falls behind, which keeps room for all else.
func (lp *Loop) publishReports() {
	for report, ok := lp.NextReport(lp.nowNS); ok; report, ok = lp.NextReport(lp.nowNS) {
		shed := report.Event == motion.Progress && lp.status.ReportsWritten.Load()-lp.status.ReportsRead.Load() > shared.MaxUnreadProgress
		if shed || lp.reports.Write(shared.AppendWords(lp.head[:0], lp.generation), report.Append(lp.payload[:0])) != nil {
			lp.status.ReportsDropped.Add(1)
			continue
		}
		lp.status.ReportsWritten.Add(1)
		lp.reported = true
	}
}

func (lp *Loop) ringGateway() {
	if lp.reported {
		lp.reported = false
		one := uint64(1)
		_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(lp.reportBell), uintptr(unsafe.Pointer(&one)), 8)
	}
}

func (lp *Loop) count(tick rt.Tick, writtenNS int64) {
	s := lp.status
	for group := range lp.groups {
		if stream := &lp.groups[group]; stream.sentNS != 0 {
			s.SetpointToDriver.Record(max(writtenNS-stream.sentNS, 0))
			stream.sentNS = 0
		}
	}
	if errors.Is(lp.readErr, hal.ErrNoSample) {
		s.NoSamples.Add(1)
	}
	if lp.Status()&packed.Clamped != 0 {
		s.ClampedTicks.Add(1)
	}
	if lp.latenessNS > lp.periodNS/4 {
		late := &s.Late[s.LateTicks.Load()%shared.LateTicksRemembered]
		late.DueNS.Store(tick.DueNS)
		late.LatenessNS.Store(lp.latenessNS)
		s.LateTicks.Add(1)
		s.MissedTicks.Add(uint64(tick.Missed))
	}
	s.Lateness.Record(lp.latenessNS)
	s.Work.Record(rt.Now() - lp.nowNS)
	s.DueNS.Store(tick.DueNS)
	s.Ticks.Add(1)
}
