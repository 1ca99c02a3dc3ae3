package servo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/shm"
)

// orphanPatience is how long a dead gateway's servo has to brake and leave.
const orphanPatience = 3 * time.Second

// Servo is the gateway's handle on one arm's servo process, and on each that replaces it.
type Servo struct {
	options Options
	// link stays mapped while the Servo is reachable, so that no use races with Close.
	// Methods that touch it keep the Servo alive.
	link         shared.Link
	stateReaders []ringbuf.SlotReader
	faultReader  ringbuf.SlotReader

	claim, linkFile, estopSocket *os.File
	topics                       []*os.File // by group
	bell                         *bell

	ports   ports
	control control
	relay   relay
	audit   struct {
		sync.Mutex
		ring   *ringbuf.RingReader
		buffer []byte
		record shared.Record
	}

	// The supervisor writes these.
	running  atomic.Pointer[incarnation] // nil while no servo takes orders
	lost     atomic.Uint64               // servos lost, which is the next one's generation
	madeSafe atomic.Uint64               // of those, how many have been reaped and their arm made safe
	lossText atomic.Pointer[string]      // until the e-stop is released

	cancel     context.CancelFunc
	supervised chan struct{}
	closeErr   error
}

type incarnation struct {
	generation uint64
	process    shared.Process
}

var _ Handle = (*Servo)(nil)

// Start runs a servo for the arm, and returns once it has a first state, or a fault.
// The e-stop is engaged on hardware, or if the last run left it so. Ctx bounds the start only.
// The caller tells the user of Stats().Refused.
func Start(ctx context.Context, options Options) (*Servo, error) {
	s := &Servo{options: options, supervised: make(chan struct{})}
	s.options.Log = options.Log.With().Str("arm", options.Arm.Device.ID).Logger()
	first, err := s.start(ctx)
	if err != nil {
		s.release()
		return nil, fmt.Errorf("arm %s: %w", options.Arm.Device.ID, err)
	}
	logDynamics(s.options.Log, &s.options.Arm, first.dynamics)
	ctx, s.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(s.supervised)
		s.closeErr = s.supervise(ctx, first)
		s.release()
	}()
	return s, nil
}

func (s *Servo) start(ctx context.Context) (first *child, err error) {
	o := &s.options
	if s.claim, err = claimArm(filepath.Join(o.Dir.Operator(), fmt.Sprintf("servo-%d.lock", o.Index))); err != nil {
		return nil, err
	}
	killed, err := evictOrphan(ctx, s.claim, orphanPatience)
	if err != nil {
		return nil, err
	}
	if killed {
		o.Log.Warn().Msg("killed the stuck servo of an earlier run")
		_ = s.makeSafe()
	}
	if s.estopSocket, err = estop.Listen(o.Dir.EStopSocket(o.Index)); err != nil {
		return nil, err
	}
	if s.bell, err = newBell(); err != nil {
		return nil, err
	}
	if err := s.createSegments(); err != nil {
		return nil, err
	}
	_, engaged := o.Dir.RecordedEStop() // only now, since the orphan may have written it
	return s.launch(ctx, engaged || !o.Arm.Info.Simulated)
}

func (s *Servo) createSegments() error {
	arm := &s.options.Arm
	segment, err := shm.Create(arm.Device.ID+" servo", shared.LinkBytes(arm))
	if err != nil {
		return err
	}
	runtime.AddCleanup(s, func(segment *shm.Segment) { _ = segment.Close() }, segment)
	s.linkFile, s.link = segment.File(), shared.DivideLink(segment.Bytes(), arm)
	s.control.attach(s.link, arm)
	s.relay.attach(s.link)
	s.audit.ring = shared.Must(ringbuf.NewRingReader(s.link.Audit))
	s.faultReader = *shared.Must(ringbuf.NewSlotReader(s.link.Fault))
	s.ports.byID = map[uint32]registration{}
	for i, g := range arm.Groups {
		s.stateReaders = append(s.stateReaders, *shared.Must(ringbuf.NewSlotReader(s.link.States[i])))
		for _, bytes := range [shared.TopicsPerGroup]int{packed.StateBytes(len(g.Limits.Joints)), packed.FullStateBytes(len(g.Limits.Joints))} {
			joints, err := topic.Create(g.ID+" joints", topic.Geometry{Kind: topic.Slot, MaxPayloadBytes: bytes, MaxReaders: shared.MaxReaders})
			if err != nil {
				return err
			}
			readOnly, err := joints.OpenReadOnly()
			s.ports.readOnly, s.topics = append(s.ports.readOnly, readOnly), append(s.topics, joints.Unmap())
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// launch starts the next generation's process, and lets orders through to it.
func (s *Servo) launch(ctx context.Context, estopped bool) (*child, error) {
	spec := &shared.LaunchSpec{
		Arm: s.options.Arm, Realtime: s.options.Realtime, Index: s.options.Index, Dir: s.options.Dir, LockFile: s.claim.Name(),
		Generation: s.lost.Load(), EngageDemands: s.link.EngageDemands.Load(), EStopped: estopped,
	}
	s.link.Closing.Store(false)
	c, err := spawn(ctx, spec, append([]*os.File{s.linkFile, s.estopSocket, s.bell.file}, s.topics...)...)
	if err != nil {
		return nil, err
	}
	if err := s.ports.handTo(c); err != nil {
		s.options.Log.Warn().Err(err).Msg("the new servo refused an agent's port")
	}
	s.running.Store(&incarnation{spec.Generation, c.info})
	return c, nil
}

// Close implements Handle. Any goroutine may call it, more than once. The last
// reports, state, audit records and Stats can still be read afterwards.
func (s *Servo) Close() error {
	s.cancel()
	<-s.supervised
	return s.closeErr
}

func (s *Servo) release() {
	s.ports.close()
	if s.bell != nil {
		closeAll(s.bell.file)
	}
	closeAll(s.estopSocket, s.linkFile, s.claim)
	closeAll(s.topics...)
}

// bell is the eventfd that tells the control thread to Drain. Using it after it is closed is harmless.
type bell struct {
	file  *os.File
	fd    int
	reset func()
}

func newBell() (*bell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	// A descriptor that still blocks when it is wrapped stays out of Go's poller.
	b := &bell{file: os.NewFile(uintptr(fd), "reports"), fd: fd}
	raw := shared.Must(b.file.SyscallConn())
	var count [8]byte
	read := func(fd uintptr) { _, _ = unix.Read(int(fd), count[:]) }
	b.reset = func() { _ = raw.Control(read) }
	return b, unix.SetNonblock(fd, true)
}

func (b *bell) ring() { _, _ = b.file.Write(shared.AppendWords(nil, 1)) }
