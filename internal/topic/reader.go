package topic

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

// ErrQuota reports a reader that must release a frame before it can borrow another.
var ErrQuota = errors.New("this reader holds its whole quota of borrowed frames: release one, or copy those it keeps")

// Reader is one reader of a topic, and a bindings.Receiver. The frame that is latest when it
// opens is its first. Poll and Receive belong to one goroutine at a time. Any goroutine may
// release a frame, or call End or Close; a borrowed frame stays mapped and pinned past Close.
type Reader struct {
	layout  layout
	segment *shm.Segment
	port    portView
	waiter  *shm.Waiter
	slot    *ringbuf.SlotReader // nil for a ring
	ring    *ringbuf.RingReader
	pool    *ringbuf.Pool
	scratch []byte // the last record copied out
	held    bool   // scratch names a buffer that is yet to be lent

	firstSeq   uint64
	earliestNS int64
	rhythm     rhythm

	ended atomic.Bool
	// users counts running calls and borrowed frames, and has closedBit set by Close.
	users   atomic.Int64
	freeing sync.Once
	detach  func() // undoes Subscribe
}

const closedBit = 1 << 40

// Subscribe reads a topic from this process, whichever process writes it.
// The reader counts against MaxReaders until it is closed and has released its frames.
func Subscribe(shared Shared, name string) (*Reader, error) {
	link, err := NewLink(name)
	if err != nil {
		return nil, err
	}
	r, err := OpenReader(shared.ReadOnly(), link.ReaderEnd, shm.ParkGoroutine)
	if err != nil {
		link.Close()
		return nil, err
	}
	remove, err := shared.AddReader(link.WriterEnd)
	if err != nil {
		link.Close()
		r.Close()
		return nil, err
	}
	// The link stays open, so a writer's restart is no hang-up and Shared may reuse its files.
	r.detach = func() { remove(); link.Close() }
	return r, nil
}

// OpenReader reads the topic in file through a Link's ReaderEnd. The files stay the caller's.
// It reads the geometry once, so open it before an untrusted writer gets the segment.
func OpenReader(file *os.File, port Port, mode shm.WaitMode) (*Reader, error) {
	r := &Reader{earliestNS: math.MinInt64, detach: func() {}}
	if err := r.open(file, port, mode); err != nil {
		r.free()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(file *os.File, port Port, mode shm.WaitMode) (err error) {
	if r.segment, err = shm.Map(file, shm.ReadOnly); err != nil {
		return err
	}
	if r.layout, err = readLayout(r.segment.Bytes()); err != nil {
		return err
	}
	if r.port, err = mapPort(port.Segment, r.layout.Quota, shm.ReadWrite); err != nil {
		return err
	}
	if r.waiter, err = shm.NewWaiter(port.Doorbell, r.port.wakeMe, mode); err != nil {
		return err
	}
	switch r.layout.Kind {
	case Ring:
		_ = r.segment.Close()
		if r.segment, err = shm.Map(file, shm.ReadWrite); err == nil {
			r.ring, err = ringbuf.NewRingReader(r.layout.body(r.segment.Bytes()))
		}
		return err
	case Pool:
		r.scratch = make([]byte, headerBytes)
		if r.pool, err = r.layout.pool(r.segment.Bytes()); err != nil {
			return err
		}
	default:
		r.scratch = make([]byte, headerBytes+r.layout.MaxPayloadBytes)
	}
	r.slot, err = ringbuf.NewSlotReader(r.layout.body(r.segment.Bytes()))
	return err
}

// Touch maps every page now, so that the first frames cost no page faults.
func (r *Reader) Touch() {
	if r.enter() {
		r.segment.Touch()
	}
	r.leave()
}

// SkipBefore makes the reader of a slot or pool pass over frames before a seq or a time.
func (r *Reader) SkipBefore(seq uint64, monoTimeNS int64) { r.firstSeq, r.earliestNS = seq, monoTimeNS }

func (r *Reader) skips(h *header) bool { return h.seq() < r.firstSeq || h.monoTimeNS() < r.earliestNS }

// Poll takes a frame if one is ready, and otherwise leaves into alone. It sets all but ChannelID.
// After the channel has ended, and a ring has been drained, it returns bindings.ErrClosed.
func (r *Reader) Poll(into *bindings.Received) (ok bool, err error) {
	if err = bindings.ErrClosed; r.enter() {
		ok, err = r.take(into)
	}
	r.leave()
	return ok, err
}

// Receive spins for at most spin, then blocks until Poll would return a frame or an error.
func (r *Reader) Receive(ctx context.Context, spin time.Duration, into *bindings.Received) (err error) {
	if err = bindings.ErrClosed; r.enter() {
		err = r.receive(ctx, spin, into)
	}
	r.leave()
	return err
}

func (r *Reader) receive(ctx context.Context, spin time.Duration, into *bindings.Received) error {
	if spin > 0 {
		if ok, err := r.spin(ctx, int64(spin), into); ok || err != nil {
			return err
		}
	}
	_, err := r.block(ctx, shm.Never, into)
	return err
}

func (r *Reader) block(ctx context.Context, deadlineNS int64, into *bindings.Received) (bool, error) {
	for {
		if ok, err := r.take(into); ok || err != nil || deadlineNS != shm.Never && rt.Now() >= deadlineNS {
			return ok, err
		}
		r.waiter.ArmUntil(deadlineNS)
		err := ctx.Err() // checked even if ready, which a hostile writer can seem for ever
		if err == nil && !r.ready() && !r.over() {
			err = r.waiter.Sleep(ctx)
		}
		if err == io.EOF {
			r.ended.Store(true)
		} else if err != nil {
			return false, err
		}
	}
}

func (r *Reader) spin(ctx context.Context, limitNS int64, into *bindings.Received) (bool, error) {
	// Reading the clock takes as long as a frame takes to arrive, so it is done seldom.
	const pollsPerCheck = 1024
	var startNS int64
	for {
		for range pollsPerCheck {
			if r.ready() {
				break
			}
		}
		if ok, err := r.take(into); ok || err != nil {
			return ok, err
		}
		if startNS == 0 {
			startNS = rt.Now()
		} else if err := ctx.Err(); err != nil || rt.Now()-startNS >= limitNS {
			return false, err
		}
	}
}

func (r *Reader) ready() bool {
	if r.ring != nil {
		return r.ring.Ready()
	}
	return r.slot.Ready() || r.held
}

func (r *Reader) over() bool { return r.ended.Load() || r.port.ended.Load() != 0 }

func (r *Reader) take(into *bindings.Received) (ok bool, err error) {
	over := r.over() // loaded first, so that a ring's last frames are not missed
	var record []byte
	switch {
	case r.ring != nil:
		r.scratch, ok, err = r.ring.Read(r.scratch)
		record = r.scratch
	case over:
	case r.pool != nil:
		return r.borrow(into)
	default:
		var n int
		n, ok, err = r.slot.Read(r.scratch)
		record = r.scratch[:n]
	}
	if !ok {
		if over && err == nil {
			err = bindings.ErrClosed
		}
		return false, err
	}
	h, payload, err := splitRecord(record, r.layout.MaxPayloadBytes)
	if err != nil || r.ring == nil && r.skips(h) {
		return false, err
	}
	into.Release()
	h.decode(&into.Frame)
	into.Storage = append(into.Storage[:0], payload...)
	into.Payload = into.Storage
	return true, nil
}

// borrow pins the latest buffer. If the writer moves on meanwhile, the next call finds a newer one.
func (r *Reader) borrow(into *bindings.Received) (bool, error) {
	_, ok, err := r.slot.Read(r.scratch)
	if err != nil || !ok && (!r.held || !r.slot.Current()) {
		r.held = false
		return false, err
	}
	r.held = false
	h, pins := (*header)(r.scratch), r.port.pins
	payload, err := r.pool.Buffer(h.buffer(), h.payloadBytes())
	if err != nil || r.skips(h) {
		return false, err
	}
	place := pins.Vacant()
	if place < 0 && into.Lender == bindings.Lender(r) {
		into.Release()
		place = pins.Vacant()
	}
	if place < 0 {
		r.held = true
		return false, ErrQuota
	}
	pins.Pin(place, h.buffer())
	if !r.slot.Current() || r.over() {
		pins.Unpin(place)
		return false, nil
	}
	if into.Lender == bindings.Lender(r) {
		pins.Unpin(int(into.Loan)) // one loan for another leaves the users as they are
	} else {
		r.users.Add(1)
		into.Release()
	}
	h.decode(&into.Frame)
	into.Payload, into.Lender, into.Loan = payload, r, uint64(place)
	return true, nil
}

// Return implements bindings.Lender.
func (r *Reader) Return(loan uint64) {
	r.port.pins.Unpin(int(loan))
	r.leave()
}

// End acts as if the writer had ended the channel.
func (r *Reader) End() {
	r.ended.Store(true)
	r.waiter.HangUp()
}

// Close ends a running Receive, and unmaps the topic once every frame has been released.
func (r *Reader) Close() {
	r.enter()
	r.users.Or(closedBit)
	r.End()
	r.leave()
}

func (r *Reader) enter() bool { return r.users.Add(1) < closedBit }

func (r *Reader) leave() {
	if r.users.Add(-1) == closedBit {
		r.freeing.Do(r.free)
	}
}

func (r *Reader) free() {
	r.detach()
	if r.waiter != nil {
		_ = r.waiter.Close()
	}
	for _, segment := range []*shm.Segment{r.port.Segment, r.segment} {
		if segment != nil {
			_ = segment.Close()
		}
	}
}
