package ringbuf

import "sync/atomic"

// A slot is two equal cells, written in turn:
//
//	0   u64  version: 0 if never written, odd during a write, else 2 more than the record before
//	8   u32  length of the record
//	16  the record
//
// A write never touches the newest record, so a writer that dies leaves it readable.
// There is no index word, which would cost the reader one more cache miss.
//
// Ordering pairs:
//
//	A  the even version's release, and the reader's first load: a reader that sees the version sees the record.
//	B  storeFence and loadFence: a reader that saw any byte of a later write then sees its odd version.
const (
	cellLengthOffset = 8
	cellRecordOffset = 16
	// readAttempts bounds a reader's work. An attempt fails only if the writer has
	// completed one record and begun another meanwhile.
	readAttempts = 4
)

// SlotBytes is the size of a slot for records of up to maxRecordBytes.
func SlotBytes(maxRecordBytes int) int {
	return 2 * roundUp(cellRecordOffset+maxRecordBytes, linePairBytes)
}

type cell struct {
	version *uint64
	length  *uint32
	record  []byte
}

type cells [2]cell

func splitCells(mem []byte) (cells, error) {
	var c cells
	if len(mem) == 0 || len(mem)%(2*linePairBytes) != 0 || !aligned(mem) {
		return c, ErrGeometry
	}
	size := len(mem) / 2
	for i := range c {
		part := mem[i*size : (i+1)*size]
		c[i] = cell{word64(part, 0), word32(part, cellLengthOffset), part[cellRecordOffset:]}
	}
	return c, nil
}

// after compares versions across overflow. Zero precedes every other version.
func after(a, b uint64) bool { return a != 0 && (b == 0 || int64(a-b) > 0) }

// newest finds the latest complete record. Its version is zero if there is none.
func (c *cells) newest() (index int, version uint64) {
	first, second := atomic.LoadUint64(c[0].version), atomic.LoadUint64(c[1].version) // A
	if first&1 != 0 {
		first = 0
	}
	if second&1 == 0 && after(second, first) {
		return 1, second
	}
	return 0, first
}

// SlotWriter is the one writer of a slot.
type SlotWriter struct {
	cells   cells
	index   int    // of the newest record
	version uint64 // of the newest record
}

// NewSlotWriter attaches to a slot, and continues where an earlier writer stopped or died.
func NewSlotWriter(mem []byte) (*SlotWriter, error) {
	c, err := splitCells(mem)
	if err != nil {
		return nil, err
	}
	w := &SlotWriter{cells: c}
	w.index, w.version = c.newest()
	return w, nil
}

// Write publishes head followed by body as one record.
func (w *SlotWriter) Write(head, body []byte) error {
	c := &w.cells[(w.index^1)&1]
	claimLines(c.version)
	length := len(head) + len(body)
	if length > len(c.record) {
		return ErrTooLarge
	}
	w.index ^= 1
	if w.version += 2; w.version == 0 {
		w.version = 2
	}
	storeRelease(c.version, w.version-1)
	storeFence() // B
	copy(c.record[len(head):], body)
	copy(c.record, head)
	*c.length = uint32(length)
	storeRelease(c.version, w.version) // A
	return nil
}

// SlotReader is one of any number of readers. It never writes to the slot.
type SlotReader struct {
	cells cells
	taken uint64 // version of the last record read or discarded
	// probes are each cell's second cache line. Polling them too fetches a small
	// record's two lines together.
	probes [2]*uint64
}

// NewSlotReader attaches to a slot. The record already in it counts as unread.
func NewSlotReader(mem []byte) (*SlotReader, error) {
	c, err := splitCells(mem)
	if err != nil {
		return nil, err
	}
	return &SlotReader{cells: c, probes: [2]*uint64{word64(mem, cacheLineBytes), word64(mem, len(mem)/2+cacheLineBytes)}}, nil
}

// Ready reports whether there is an unread record.
func (r *SlotReader) Ready() bool {
	atomic.LoadUint64(r.probes[0])
	atomic.LoadUint64(r.probes[1])
	_, version := r.cells.newest()
	return after(version, r.taken)
}

// Read copies the newest record into dst, if it is unread. Dst may be overwritten even
// when ok is false. A record longer than dst is skipped with ErrCorrupt.
func (r *SlotReader) Read(dst []byte) (n int, ok bool, err error) { return r.ReadParts(nil, dst) }

// ReadParts is Read for a record that is a whole head and then a body, whose length it returns.
func (r *SlotReader) ReadParts(head, body []byte) (n int, ok bool, err error) {
	for range readAttempts {
		index, version := r.cells.newest()
		if !after(version, r.taken) {
			break
		}
		c := &r.cells[index&1]
		length := int(atomic.LoadUint32(c.length))
		record := c.record[:min(length, len(c.record))]
		n = copy(body, record[copy(head, record):])
		loadFence() // B
		if atomic.LoadUint64(c.version) != version {
			continue
		}
		r.taken = version
		if len(head)+n != length {
			return 0, false, ErrCorrupt
		}
		return n, true, nil
	}
	return 0, false, nil
}

// Current reports whether no record has been published since the one last read.
func (r *SlotReader) Current() bool {
	// Versions only rise, and the next record's write begins with taken+1.
	next := r.taken + 1
	return !after(atomic.LoadUint64(r.cells[0].version), next) && !after(atomic.LoadUint64(r.cells[1].version), next)
}

// Discard makes the reader ignore every record whose write has begun.
func (r *SlotReader) Discard() {
	for i := range r.cells {
		if begun := (atomic.LoadUint64(r.cells[i].version) + 1) &^ 1; after(begun, r.taken) {
			r.taken = begun
		}
	}
}
