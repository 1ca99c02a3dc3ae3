package topic

import (
	"errors"
	"os"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// Writer is a topic's one writer, and a Shared.
//
// Publish, Loan and Commit belong to one goroutine. They never block, allocate or lock,
// so the servo loop may call them. Any goroutine may call AddReader and Readers meanwhile.
type Writer struct {
	layout   layout
	segment  *shm.Segment
	readOnly *os.File
	slot     *ringbuf.SlotWriter // nil for a ring
	ring     *ringbuf.RingWriter
	pool     *ringbuf.Pool
	latest   int // the pool's published buffer, or -1
	loaned   int // the buffer being filled, or -1
	staging  []byte
	readers  readerTable
}

// New makes a topic that this process writes.
func New(name string, g Geometry) (*Writer, error) {
	segment, err := Create(name, g)
	if err != nil {
		return nil, err
	}
	defer segment.Close()
	return OpenWriter(segment.File())
}

// OpenWriter maps a segment from Create or Format, and continues where an earlier writer
// stopped or died. Add that writer's readers again before the first Loan, or their pins
// count for nothing. The file stays the caller's to close.
func OpenWriter(file *os.File) (*Writer, error) {
	w, err := openWriter(file)
	if err != nil {
		return nil, err
	}
	if w.readOnly, err = w.segment.OpenReadOnly(); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

func openWriter(file *os.File) (*Writer, error) {
	segment, err := shm.Map(file, shm.ReadWrite)
	if err != nil {
		return nil, err
	}
	segment.Touch()
	w := &Writer{segment: segment, latest: -1, loaned: -1}
	w.readers.current.Store(new(readerSet))
	if err := w.attach(segment.Bytes()); err != nil {
		_ = segment.Close()
		return nil, err
	}
	return w, nil
}

func (w *Writer) attach(mem []byte) (err error) {
	if w.layout, err = readLayout(mem); err != nil {
		return err
	}
	body := w.layout.body(mem)
	if w.layout.Kind == Ring {
		w.ring, err = ringbuf.NewRingWriter(body)
		return err
	}
	if w.slot, err = ringbuf.NewSlotWriter(body); err != nil {
		return err
	}
	if w.layout.Kind == Slot {
		return nil
	}
	previous, err := ringbuf.NewSlotReader(body)
	if err != nil {
		return err
	}
	var h header
	if _, ok, _ := previous.Read(h[:]); ok {
		w.latest = h.buffer()
	}
	w.pool, err = w.layout.pool(mem)
	return err
}

// Geometry is the topic's, with its defaults filled in.
func (w *Writer) Geometry() Geometry { return w.layout.Geometry }

// File is the segment's writable descriptor, valid until Close.
func (w *Writer) File() *os.File { return w.segment.File() }

// ReadOnly implements Shared.
func (w *Writer) ReadOnly() *os.File { return w.readOnly }

// Publish copies a frame in and wakes the readers. Only a ring can return ringbuf.ErrFull.
func (w *Writer) Publish(frame *wire.Frame) error {
	if len(frame.Payload) > w.layout.MaxPayloadBytes {
		return bindings.ErrFrameTooLarge
	}
	if w.pool != nil {
		return w.Commit(frame, copy(w.Loan(), frame.Payload))
	}
	var h header
	h.encode(frame, len(frame.Payload), 0)
	var err error
	if w.ring != nil {
		err = w.ring.Write(h[:], frame.Payload)
	} else {
		err = w.slot.Write(h[:], frame.Payload)
	}
	if err == nil {
		w.readers.wake()
	}
	return err
}

// Loan returns MaxPayloadBytes to fill for Commit, and the same bytes until then.
// In a pool they are the memory that readers will see, and no reader can make it fail.
// Other kinds lend private memory, allocated at the first call.
func (w *Writer) Loan() []byte {
	if w.pool == nil {
		if w.staging == nil {
			w.staging = make([]byte, w.layout.MaxPayloadBytes)
		}
		return w.staging
	}
	if w.loaned < 0 {
		w.loaned = w.readers.pick(w.pool, w.latest)
	}
	buffer, err := w.pool.Buffer(w.loaned, w.layout.MaxPayloadBytes)
	if err != nil {
		panic("topic: the pool is smaller than its readers' quotas")
	}
	return buffer
}

// LoanOffset is where a pool's Loan starts in the segment, for another process to fill.
func (w *Writer) LoanOffset() int {
	w.Loan()
	return poolOffset + ringbuf.PoolBytes(w.loaned, w.layout.MaxPayloadBytes)
}

var errNoLoan = errors.New("commit without a loan")

// Commit publishes the first payloadBytes of the loan. It ignores frame.Payload.
func (w *Writer) Commit(frame *wire.Frame, payloadBytes int) error {
	switch {
	case uint(payloadBytes) > uint(w.layout.MaxPayloadBytes):
		return bindings.ErrFrameTooLarge
	case w.staging != nil:
		staged := *frame
		staged.Payload = w.staging[:payloadBytes]
		return w.Publish(&staged)
	case w.loaned < 0:
		return errNoLoan
	}
	var h header
	h.encode(frame, payloadBytes, w.loaned)
	if err := w.slot.Write(h[:], nil); err != nil {
		return err
	}
	w.latest, w.loaned = w.loaned, -1
	w.readers.wake()
	return nil
}

// Close ends every reader and unmaps the topic. The writing goroutine must have finished.
func (w *Writer) Close() error {
	w.readers.close()
	if w.readOnly != nil {
		_ = w.readOnly.Close()
	}
	return w.segment.Close()
}
