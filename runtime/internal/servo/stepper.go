package servo

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/loop"
)

// Stepper is a servo for lockstep. It lives in the gateway, and its time, which starts at zero,
// passes only in Advance. Its FD tells only of the e-stop socket: call Drain after each
// Order and Advance too. All but State and Fault belong to one goroutine.
type Stepper struct {
	core    *loop.Core
	device  hal.Snapshotter
	period  time.Duration
	socket  *os.File
	fd      int
	nowNS   int64
	reports []motion.Report

	latest struct {
		sync.Mutex
		states []packed.State
		stamp  Stamp
		fault  string
	}
}

var _ Handle = (*Stepper)(nil)

// NewStepper opens an arm whose driver can run on simulated time, as seed 0 leaves it.
func NewStepper(options Options) (*Stepper, error) {
	socket, err := estop.Listen(options.Dir.EStopSocket(options.Index))
	if err != nil {
		return nil, err
	}
	s := &Stepper{socket: socket, fd: int(socket.Fd()), period: options.Arm.Period()}
	if s.core, err = loop.Open(&options.Arm, options.Driver, s.fd, false); err != nil {
		closeAll(socket)
		return nil, fmt.Errorf("arm %s: %w", options.Arm.Device.ID, err)
	}
	var ok bool
	if s.device, ok = s.core.Device.(hal.Snapshotter); !ok {
		_ = s.Close()
		return nil, fmt.Errorf("arm %s: driver %s cannot run in lockstep", options.Arm.Device.ID, options.Arm.Driver)
	}
	s.latest.states = make([]packed.State, len(options.Arm.Groups))
	s.Reset(0)
	return s, nil
}

// Period is the simulated time that one tick takes.
func (s *Stepper) Period() time.Duration { return s.period }

// NowNS is the simulated time, on which reports, states and a chunk's StartNS count.
func (s *Stepper) NowNS() int64 { return s.nowNS }

// Order takes effect at once, though nothing moves before Advance.
func (s *Stepper) Order(order *motion.Order) error {
	copied := stamped(order)
	s.core.PollEStop(s.nowNS)
	s.core.Apply(&copied, s.nowNS)
	s.collect()
	return nil
}

// Renew does nothing: a silent gateway advances no time.
func (s *Stepper) Renew(int64) {}

// FD implements Handle.
func (s *Stepper) FD() int { return s.fd }

// Drain implements Handle.
func (s *Stepper) Drain(deliver func(motion.Report)) {
	s.core.PollEStop(s.nowNS)
	s.collect()
	for len(s.reports) > 0 {
		report := s.reports[0]
		s.reports = s.reports[1:]
		deliver(report)
	}
}

// Advance runs so many servo periods.
func (s *Stepper) Advance(ticks int) {
	s.core.PollEStop(s.nowNS)
	s.core.Run(func(tick func(rt.Tick) bool) {
		for ; ticks > 0; ticks-- {
			if s.nowNS += int64(s.period); !tick(rt.Tick{WokeNS: s.nowNS}) {
				return
			}
		}
	}, stepped{s})
}

// stepped is the loop.World of a Stepper, whose orders come between ticks.
type stepped struct{ *Stepper }

func (stepped) Await(rt.Tick, bool) int64 { return math.MaxInt64 }

func (s stepped) Report(rt.Tick, bool) {
	s.collect()
	s.publish()
}

func (s *Stepper) collect() {
	for report, ok := s.core.NextReport(s.nowNS); ok; report, ok = s.core.NextReport(s.nowNS) {
		s.reports = append(s.reports, report)
	}
}

func (s *Stepper) publish() {
	s.latest.Lock()
	defer s.latest.Unlock()
	for group := range s.latest.states {
		s.latest.states[group] = *s.core.State(motion.Group(group))
	}
	s.latest.stamp = Stamp{Seq: s.latest.stamp.Seq + 1, TimeNS: s.nowNS}
	if text, changed := s.core.ChangedFault(); changed {
		s.latest.fault = text
	}
}

// State implements Handle.
func (s *Stepper) State(group motion.Group, into *packed.State) (Stamp, bool) {
	s.latest.Lock()
	defer s.latest.Unlock()
	*into = s.latest.states[group]
	return s.latest.stamp, true
}

// Fault implements Handle.
func (s *Stepper) Fault() string {
	s.latest.Lock()
	defer s.latest.Unlock()
	return s.latest.fault
}

// Reset returns to time zero and the seed's starting pose. Running epochs end
// without a report. The e-stop stays as it is.
func (s *Stepper) Reset(seed uint64) {
	s.device.Reset(seed)
	s.nowNS = 0
	s.core.Reset()
	s.core.Tick(rt.Tick{}, stepped{s})
}

// A snapshot is a version byte, the time, the length of the controller's part, that part, and the driver's.
const (
	snapshotVersion     = 1
	snapshotHeaderBytes = 1 + 8 + 4
)

// Snapshot holds the time, the motion under way and the arm.
func (s *Stepper) Snapshot() []byte {
	controller := s.core.Snapshot()
	snapshot := binary.LittleEndian.AppendUint64([]byte{snapshotVersion}, uint64(s.nowNS))
	snapshot = binary.LittleEndian.AppendUint32(snapshot, uint32(len(controller)))
	return append(append(snapshot, controller...), s.device.Snapshot()...)
}

var errSnapshot = errors.New("not a snapshot of this version of the servo")

// Restore returns to a Snapshot. If it fails, nothing has changed.
func (s *Stepper) Restore(snapshot []byte) error {
	if len(snapshot) < snapshotHeaderBytes || snapshot[0] != snapshotVersion {
		return errSnapshot
	}
	parts, split := snapshot[snapshotHeaderBytes:], int(binary.LittleEndian.Uint32(snapshot[9:]))
	if split > len(parts) {
		return errSnapshot
	}
	before := s.device.Snapshot()
	err := s.device.Restore(parts[split:])
	if err == nil {
		err = s.core.Restore(parts[:split])
	}
	if err != nil {
		return errors.Join(err, s.device.Restore(before))
	}
	s.nowNS = int64(binary.LittleEndian.Uint64(snapshot[1:]))
	s.publish()
	return nil
}

// Close implements Handle.
func (s *Stepper) Close() error {
	closeAll(s.socket)
	return s.core.Device.Close()
}
