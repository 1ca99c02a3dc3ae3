package controller

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

// The layout is that of docs/link.md.
const (
	pageBytes, slotBytes       = 4096, 1536
	commandOffset, stateOffset = 128, 1664
	maxJoints                  = 32
)

type state struct {
	run                uint64
	timeNS             int64
	joints, _          uint64
	_                  [96]byte
	position, velocity [maxJoints]float64
}

type command struct {
	run         uint64
	timeNS      int64
	_, _        uint64
	position, _ [maxJoints]float64
}

var links atomic.Int64

// NewLinkName is a name that nothing else uses. Its object is removed when the test ends.
func NewLinkName(t testing.TB) string {
	name := fmt.Sprintf("/awp-edge-controller.%d.%d", os.Getpid(), links.Add(1))
	t.Cleanup(func() { _ = shm.Unlink(name) })
	return name
}

// link is the controller's end. It has no timeout, so it keeps its run until Break.
type link struct {
	segment *shm.Segment
	in      *ringbuf.SlotReader
	out     *ringbuf.SlotWriter
	state   state
}

func openLink(name string, joints []Joint) (*link, error) {
	segment, err := shm.CreateNamed(name, pageBytes)
	if err != nil {
		return nil, err
	}
	names := fnv.New64a()
	for _, joint := range joints {
		names.Write([]byte(joint.Name + "\x00"))
	}
	in, inErr := ringbuf.NewSlotReader(segment.Bytes()[commandOffset:][:slotBytes])
	out, outErr := ringbuf.NewSlotWriter(segment.Bytes()[stateOffset:][:slotBytes])
	return &link{segment, in, out, state{run: uint64(rt.Now()), joints: names.Sum64()}}, errors.Join(inErr, outErr)
}

// receive gives the newest command, if it is unread and to be followed.
func (l *link) receive() (next command, ok bool) {
	_, ok, _ = l.in.Read(bytesOf(&next))
	return next, ok && next.run == l.state.run
}

func (l *link) report(joints []Joint) {
	l.state.timeNS = rt.Now()
	for i := range joints {
		l.state.position[i], l.state.velocity[i] = joints[i].Reading(), joints[i].Velocity
	}
	_ = l.out.Write(nil, bytesOf(&l.state)) // a state is smaller than its slot
}

func bytesOf[R any](record *R) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(record)), unsafe.Sizeof(*record))
}
