package servo

import (
	"errors"
	"math"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

// ports remembers the agents' ports, to hand them to each servo in turn.
type ports struct {
	readOnly []*os.File // by shared.Topic

	sync.Mutex        // also gives one goroutine at a time the child's socket
	child      *child // nil while no servo runs
	closed     bool
	lastID     uint32
	byID       map[uint32]registration
	count      [shared.RemovePort]int // by request
}

type registration struct {
	request byte
	source  uint64
	files   []*os.File // our own copies
}

// Joints is the topic on which the loop publishes a group's packed.State in each tick, if full with its detail.
// Readers carry on through a restart. AddReader and its remove wait for the servo's
// helper, so keep them off the control thread.
func (s *Servo) Joints(group motion.Group, full bool) topic.RealTime {
	return groupTopic{&s.ports, shared.Topic(group, full)}
}

type groupTopic struct {
	ports *ports
	index int
}

func (t groupTopic) ReadOnly() *os.File { return t.ports.readOnly[t.index] }

func (groupTopic) RealTime() {}

func (t groupTopic) AddReader(port topic.Port) (remove func(), err error) {
	_, remove, err = t.ports.add(shared.AddReader, uint64(t.index), port.Segment, port.Doorbell)
	return remove, err
}

// AddWriter has the loop map an agent's command port, for any Stream of that Source, even a running one.
// The id names the port in Records, and is never given again. It waits as AddReader does.
func (s *Servo) AddWriter(source uint64, port topic.Port) (id uint32, remove func(), err error) {
	return s.ports.add(shared.AddWriter, source, port.Segment)
}

func (p *ports) add(request byte, source uint64, files ...*os.File) (id uint32, remove func(), err error) {
	p.Lock()
	defer p.Unlock()
	switch {
	case p.closed:
		return 0, nil, ErrDown
	case request == shared.AddReader && p.count[request] == shared.MaxReaders:
		return 0, nil, topic.ErrTooManyReaders
	case request == shared.AddWriter && p.count[request] == shared.MaxWriters:
		return 0, nil, shared.ErrTooManyWriters
	case p.lastID == math.MaxUint32:
		return 0, nil, errors.New("the servo has run out of port numbers: restart the instance")
	}
	p.lastID++
	id = p.lastID
	r := registration{request: request, source: source}
	if r.files, err = duplicate(files); err == nil && p.child != nil {
		err = p.child.ask(request, id, source, r.files...)
	}
	if err != nil {
		closeAll(r.files...)
		return 0, nil, err
	}
	p.byID[id] = r
	p.count[request]++
	return id, func() { p.remove(id) }, nil
}

func (p *ports) remove(id uint32) {
	p.Lock()
	defer p.Unlock()
	r, ok := p.byID[id]
	if !ok {
		return
	}
	if p.child != nil {
		_ = p.child.ask(shared.RemovePort, id, 0)
	}
	closeAll(r.files...)
	delete(p.byID, id)
	p.count[r.request]--
}

// handTo gives every port to a new servo, and returns its refusals.
func (p *ports) handTo(c *child) (refusals error) {
	p.Lock()
	defer p.Unlock()
	p.child = c
	for id, r := range p.byID {
		refusals = errors.Join(refusals, c.ask(r.request, id, r.source, r.files...))
	}
	return refusals
}

func (p *ports) forgetChild() {
	p.Lock()
	defer p.Unlock()
	p.child = nil
}

func (p *ports) close() {
	p.Lock()
	defer p.Unlock()
	p.closed, p.child = true, nil
	for _, r := range p.byID {
		closeAll(r.files...)
	}
	clear(p.byID)
	closeAll(p.readOnly...)
}

func duplicate(files []*os.File) (copies []*os.File, err error) {
	defer runtime.KeepAlive(files)
	for _, file := range files {
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return copies, os.NewSyscallError("copy a port's descriptor", err)
		}
		copies = append(copies, os.NewFile(uintptr(fd), file.Name()))
	}
	return copies, nil
}

// closeAll allows nil files.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
