package servo

import (
	"errors"
	"runtime"
	"slices"

	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

var errOldEpoch = errors.New("the order's epoch is not above the group's last")

// control belongs to the goroutine that orders and drains.
type control struct {
	orders  *ringbuf.RingWriter
	reports *ringbuf.RingReader
	// generation is that of the servo which the caller knows of. It rises when Drain tells of a loss.
	generation uint64
	lastEpoch  []uint64
	// open lists the epochs that have not Ended, oldest first.
	open []groupEpoch
	// braking is each group's latest epoch to have Ended but not come to rest, or 0.
	braking []uint64
	// restOwed and engagedByLoss are set by a loss, until AtRest and EStopReleased are delivered.
	restOwed, engagedByLoss bool

	maxOrderBytes           int
	orderBytes, reportBytes []byte
	check                   *motion.Order
}

type groupEpoch struct {
	group motion.Group
	epoch uint64
}

func (c *control) attach(l shared.Link, arm *config.Arm) {
	c.lastEpoch, c.braking = make([]uint64, len(arm.Groups)), make([]uint64, len(arm.Groups))
	c.orders, c.reports = shared.Must(ringbuf.NewRingWriter(l.Orders)), shared.Must(ringbuf.NewRingReader(l.Reports))
	c.open = make([]groupEpoch, 0, shared.MaxOpenStops)
	c.maxOrderBytes = shared.MaxOrderBytes(arm)
	c.orderBytes, c.reportBytes = make([]byte, c.maxOrderBytes), make([]byte, shared.GenerationBytes+motion.ReportBytes)
	c.check = motion.NewOrder()
}

// Order implements Handle. An EngageEStop never fails.
func (s *Servo) Order(order *motion.Order) error {
	defer runtime.KeepAlive(s)
	if order.Kind == motion.EngageEStop {
		s.link.EngageNS.Store(rt.Now())
		s.link.EngageDemands.Add(1)
		return nil
	}
	c := &s.control
	if running := s.running.Load(); running == nil || running.generation != c.generation {
		return ErrDown
	}
	if order.Kind == motion.ReleaseEStop {
		return c.send(order)
	}
	switch {
	case int(order.Group) >= len(c.lastEpoch):
		return motion.ErrEncoding
	case order.Epoch <= c.lastEpoch[order.Group]:
		return errOldEpoch
	case len(c.open) >= shared.MaxOpenStops, len(c.open) >= shared.MaxOpenOrders && order.Kind != motion.Stop:
		return ErrBusy
	}
	if err := c.send(order); err != nil {
		return err
	}
	c.lastEpoch[order.Group] = order.Epoch
	c.open = append(c.open, groupEpoch{order.Group, order.Epoch})
	return nil
}

func (c *control) send(order *motion.Order) error {
	copied := stamped(order)
	record := copied.Append(shared.AppendWords(c.orderBytes[:0], c.generation))
	// The loop could not answer an order that it cannot read.
	if len(record) > c.maxOrderBytes || c.check.Decode(record[shared.GenerationBytes:]) != nil {
		return motion.ErrEncoding
	}
	if c.orders.Write(nil, record) != nil {
		return ErrBusy
	}
	return nil
}

// Renew implements Handle.
func (s *Servo) Renew(deadlineNS int64) {
	s.link.LeaseNS.Store(deadlineNS)
	runtime.KeepAlive(s)
}

// FD implements Handle. It stays the same through restarts.
func (s *Servo) FD() int { return s.bell.fd }

// Drain implements Handle.
func (s *Servo) Drain(deliver func(motion.Report)) {
	defer runtime.KeepAlive(s)
	c := &s.control
	s.bell.reset()
	// Loaded before the ring is read, so that a dead servo's last words come before the news of its death.
	madeSafe, lost := s.madeSafe.Load(), s.lost.Load()
	for {
		record, ok, _ := c.reports.Read(c.reportBytes)
		if !ok {
			break
		}
		s.link.ReportsRead.Add(1)
		var report motion.Report
		if generation := shared.Word(record, 0); generation >= c.generation && report.Decode(record[shared.GenerationBytes:]) == nil {
			c.tellOfLoss(generation, generation, deliver)
			if report.Event == motion.EStopReleased && s.lost.Load() == generation {
				s.lossText.Store(nil)
			}
			c.pass(report, deliver)
		}
	}
	c.tellOfLoss(lost, madeSafe, deliver)
}

// pass keeps the books on a report and delivers it.
func (c *control) pass(report motion.Report, deliver func(motion.Report)) {
	switch report.Event {
	case motion.Ended:
		if i := slices.Index(c.open, groupEpoch{report.Group, report.Epoch}); i >= 0 {
			c.open = slices.Delete(c.open, i, i+1)
		}
		c.braking[report.Group] = report.Epoch
	case motion.AtRest:
		if c.braking[report.Group] == report.Epoch {
			c.braking[report.Group] = 0
		}
	case motion.EStopEngaged:
		if c.engagedByLoss && report.Cause == motion.EStop {
			return // a new servo's word for what the caller knows better
		}
	case motion.EStopReleased:
		c.engagedByLoss = false
	}
	deliver(report)
}

// tellOfLoss says what lost servos no longer can.
func (c *control) tellOfLoss(lost, madeSafe uint64, deliver func(motion.Report)) {
	say := func(event motion.Event, of groupEpoch) {
		c.pass(motion.Report{Event: event, Cause: motion.ServoLost, Group: of.group, Epoch: of.epoch, TimeNS: rt.Now()}, deliver)
	}
	if lost > c.generation {
		// Order refuses everything until the generation is raised, so the list only shrinks.
		say(motion.EStopEngaged, groupEpoch{})
		for len(c.open) > 0 {
			say(motion.Ended, c.open[0])
		}
		c.generation, c.restOwed, c.engagedByLoss = lost, true, true
	}
	if c.restOwed && madeSafe >= c.generation {
		c.restOwed = false
		for group, epoch := range c.braking {
			if epoch != 0 {
				say(motion.AtRest, groupEpoch{motion.Group(group), epoch})
			}
		}
	}
}
