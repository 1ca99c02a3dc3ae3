package topic

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
)

const (
	portMagic        = "AWPP"
	portWakeMeOffset = 8
	portEndedOffset  = 16
	portPinsOffset   = 128
	portBytes        = 256
)

// portView is a mapped port.
type portView struct {
	*shm.Segment
	wakeMe *shm.WakeMe
	ended  *atomic.Uint32
	pins   ringbuf.Pins
	access shm.Access
}

func viewPort(segment *shm.Segment, quota int) (portView, error) {
	mem := segment.Bytes()
	if len(mem) != portBytes {
		_ = segment.Close()
		return portView{}, fmt.Errorf("a port has %d bytes, not %d: %w", portBytes, len(mem), ringbuf.ErrGeometry)
	}
	wakeMe, ended := (*shm.WakeMe)(unsafe.Pointer(&mem[portWakeMeOffset])), (*atomic.Uint32)(unsafe.Pointer(&mem[portEndedOffset]))
	pins, err := ringbuf.NewPins(mem[portPinsOffset : portPinsOffset+4*quota])
	return portView{segment, wakeMe, ended, pins, shm.ReadWrite}, err
}

func mapPort(file *os.File, quota int, access shm.Access) (portView, error) {
	segment, err := shm.Map(file, access)
	if err != nil {
		return portView{}, err
	}
	segment.Touch()
	view, err := viewPort(segment, quota)
	view.access = access
	return view, err
}

// Seal keeps an agent from discarding a segment's pages, since a thread that then touches one waits
// for the agent's to finish. Writable mappings go on working, but no new one can be made.
func Seal(segment *os.File) error {
	_, err := unix.FcntlInt(segment.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_FUTURE_WRITE)
	return os.NewSyscallError("seal", err)
}

// accessTo is the most that a new mapping of a segment can have.
func accessTo(segment *os.File) shm.Access {
	if seals, err := unix.FcntlInt(segment.Fd(), unix.F_GET_SEALS, 0); err == nil && seals&unix.F_SEAL_FUTURE_WRITE != 0 {
		return shm.ReadOnly
	}
	return shm.ReadWrite
}

// Link is a new port with both ends of its doorbell, as the world holds it.
type Link struct {
	// WriterEnd is for AddReader, and ReaderEnd for OpenReader. They share one segment.
	WriterEnd, ReaderEnd Port
	view                 portView
}

// NewLink makes a port for the reader that name identifies.
func NewLink(name string) (*Link, error) {
	segment, err := shm.Create("port", portBytes)
	if err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint32(segment.Bytes()[copy(segment.Bytes(), portMagic):], layoutVersion)
	view, err := viewPort(segment, 0)
	if err != nil {
		return nil, err
	}
	ringerEnd, waiterEnd, err := shm.NewDoorbell()
	if err != nil {
		_ = segment.Close()
		return nil, err
	}
	return &Link{
		WriterEnd: Port{Name: name, Segment: segment.File(), Doorbell: ringerEnd},
		ReaderEnd: Port{Name: name, Segment: segment.File(), Doorbell: waiterEnd},
		view:      view,
	}, nil
}

// End tells the other end that the channel is over. Call it before removing the reader,
// so that it borrows nothing that the writer would no longer leave alone.
func (l *Link) End() {
	l.view.ended.Store(1)
	l.view.wakeMe.Interrupt()
	shm.HangUp(l.WriterEnd.Doorbell)
}

// Close releases this process's copies of the files.
func (l *Link) Close() {
	_, _, _ = l.WriterEnd.Doorbell.Close(), l.ReaderEnd.Doorbell.Close(), l.view.Close()
}
