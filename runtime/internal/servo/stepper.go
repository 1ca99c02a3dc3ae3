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
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// Stepper is a servo for lockstep. It lives in the gateway, and its time, which starts at zero,
// passes only in Advance. Its FD tells only of the e-stop socket: call Drain after each
// Order and Advance too. All but State and Fault belong to one goroutine.
type Stepper struct {
	*core
	device  hal.Snapshotter
	period  time.Duration
	socket  *os.File
	nowNS   int64
	reports []motion.Report

	latest struct {
		sync.Mutex
		states [motion.Groups]packed.State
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
	s := &Stepper{socket: socket, period: periodOf(&options.Arm)}
	if s.core, err = openCore(&options.Arm, options.Driver, int(socket.Fd()), false); err != nil {
		closeAll(socket)
		return nil, fmt.Errorf("arm %s: %w", options.Arm.Device.ID, err)
	}
	var ok bool
	if s.device, ok = s.arm.(hal.Snapshotter); !ok {
		_ = s.Close()
		return nil, fmt.Errorf("arm %s: driver %s cannot run in lockstep", options.Arm.Device.ID, options.Arm.Driver)
	}
	s.device.Reset(0)
	s.tick()
	return s, nil
}

// Period is the simulated time that one tick takes.
func (s *Stepper) Period() time.Duration { return s.period }

// NowNS is the simulated time, on which reports, states and a chunk's StartNS count.
func (s *Stepper) NowNS() int64 { return s.nowNS }

// Order takes effect at once, though nothing moves before Advance.
func (s *Stepper) Order(order *motion.Order) error {
	copied := stamped(order)
	s.pollEStop(s.nowNS)
	s.apply(&copied, s.nowNS)
	s.collect()
	return nil
}

// Renew does nothing: a silent gateway advances no time.
func (s *Stepper) Renew(int64) {}

// FD implements Handle.
func (s *Stepper) FD() int { return s.estopSocket }

// Drain implements Handle.
func (s *Stepper) Drain(deliver func(motion.Report)) {
	s.pollEStop(s.nowNS)
	s.collect()
	for len(s.reports) > 0 {
		report := s.reports[0]
		s.reports = s.reports[1:]
		deliver(report)
	}
}

// Advance runs so many servo periods.
func (s *Stepper) Advance(ticks int) {
	s.pollEStop(s.nowNS)
	for range ticks {
		s.nowNS += int64(s.period)
		s.tick()
	}
}

func (s *Stepper) tick() {
	s.read(s.nowNS)
	s.step(s.nowNS, math.MaxInt64)
	s.collect()
	s.publish()
}

func (s *Stepper) collect() {
	for report, ok := s.nextReport(s.nowNS); ok; report, ok = s.nextReport(s.nowNS) {
		s.reports = append(s.reports, report)
	}
}

func (s *Stepper) publish() {
	s.latest.Lock()
	defer s.latest.Unlock()
	for group := range s.latest.states {
		s.latest.states[group] = *s.controller.State(motion.Group(group))
	}
	s.latest.stamp = Stamp{Seq: s.latest.stamp.Seq + 1, TimeNS: s.nowNS}
	if text, changed := s.changedFault(); changed {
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
	s.read(s.nowNS)
	s.controller.Reset(s.reading.Position)
	s.step(s.nowNS, math.MaxInt64)
	s.collect()
	s.publish()
}

// A snapshot is a version byte, the time, the length of the controller's part, that part, and the driver's.
const (
	snapshotVersion     = 1
	snapshotHeaderBytes = 1 + 8 + 4
)

// Snapshot holds the time, the motion under way and the arm.
func (s *Stepper) Snapshot() []byte {
	controller := s.controller.Snapshot()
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
		err = s.controller.Restore(parts[:split])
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
	return s.arm.Close()
}
