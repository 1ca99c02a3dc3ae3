package topic

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
)

// ErrTooManyReaders reports a reader past Geometry.MaxReaders.
var ErrTooManyReaders = errors.New("the channel has its maximum number of readers")

// readerTable lets the writer use its readers without a lock. A change installs a new set,
// and a removed reader is unmapped once the writer has left the old one.
type readerTable struct {
	current atomic.Pointer[readerSet]
	// visits is odd while the writer uses a set. Raising it is also the full fence between
	// publishing a frame and loading the wake-me words and pins.
	visits atomic.Uint64
	// unchecked counts the frames begun since the writer last looked at the pins.
	unchecked uint64

	changing sync.Mutex
	closed   bool
	// departed are the ports of removed readers that still held frames, oldest first. Their pins
	// count until a new reader needs the place, so that a frame outlasts its channel.
	departed []portView
}

// readerSet never changes. Its pins are the members', in order, and then those of the departed.
type readerSet struct {
	members []*member
	pins    []ringbuf.Pins
}

type member struct {
	name    string
	port    portView
	ringer  *shm.Ringer
	starved atomic.Uint64
}

func (t *readerTable) wake() {
	t.visits.Add(1)
	for _, m := range t.current.Load().members {
		m.ringer.Ring()
	}
	t.visits.Add(1)
}

func (t *readerTable) pick(pool *ringbuf.Pool, latest int) int {
	t.unchecked++
	if buffer := pool.Spare(); buffer >= 0 {
		return buffer
	}
	t.visits.Add(1)
	set := t.current.Load()
	buffer := pool.Pick(latest, set.pins)
	for i, m := range set.members {
		if set.pins[i].Vacant() < 0 {
			m.starved.Add(t.unchecked)
		}
	}
	t.unchecked = 0
	t.visits.Add(1)
	return buffer
}

// install replaces the set, and returns when the writer can no longer be using the old one.
// It keeps as many of the departed as the members leave places for.
func (t *readerTable) install(members []*member, places int) {
	set := &readerSet{members: members}
	for _, m := range members {
		set.pins = append(set.pins, m.port.pins)
	}
	var kept, forgotten []portView
	for _, port := range slices.Backward(t.departed) {
		if len(set.pins) < places && countPinned(port.pins) > 0 {
			kept, set.pins = slices.Insert(kept, 0, port), append(set.pins, port.pins)
		} else {
			forgotten = append(forgotten, port)
		}
	}
	t.departed = kept
	t.current.Swap(set) // a full fence
	for visit := t.visits.Load(); visit%2 == 1 && t.visits.Load() == visit; {
		time.Sleep(50 * time.Microsecond)
	}
	for _, port := range forgotten {
		_ = port.Close()
	}
}

func countPinned(pins ringbuf.Pins) (count int) {
	for place := range pins.Len() {
		if pins.At(place) >= 0 {
			count++
		}
	}
	return count
}

func (t *readerTable) add(m *member, limit int) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	members := t.current.Load().members
	switch {
	case t.closed:
		return bindings.ErrClosed
	case len(members) >= limit:
		return fmt.Errorf("%w (%d)", ErrTooManyReaders, limit)
	}
	t.install(append(slices.Clone(members), m), limit)
	return nil
}

func (t *readerTable) remove(m *member, limit int) {
	t.changing.Lock()
	defer t.changing.Unlock()
	members := t.current.Load().members
	if i := slices.Index(members, m); i >= 0 {
		_ = m.port.File().Close() // the mapping is all that the departed need
		t.departed = append(t.departed, m.port)
		t.install(slices.Concat(members[:i], members[i+1:]), limit)
		_ = m.ringer.Close()
	}
}

func (t *readerTable) close() {
	t.changing.Lock()
	defer t.changing.Unlock()
	members := t.current.Load().members
	t.closed = true
	t.install(nil, 0)
	for _, m := range members {
		m.close()
	}
}

func (m *member) close() { _, _ = m.ringer.Close(), m.port.Close() }

// AddReader implements Shared. It keeps copies of the port's descriptors. Remove may be called twice.
func (w *Writer) AddReader(port Port) (remove func(), err error) {
	m, err := w.addReader(port)
	if err != nil {
		return nil, err
	}
	return func() { w.readers.remove(m, w.layout.MaxReaders) }, nil
}

func (w *Writer) addReader(port Port) (*member, error) {
	view, err := mapPort(port.Segment, w.layout.Quota, accessTo(port.Segment))
	if err != nil {
		return nil, err
	}
	m := &member{name: port.Name, port: view}
	if m.ringer, err = shm.NewRinger(port.Doorbell, view.wakeMe, view.access); err != nil {
		_ = view.Close()
		return nil, err
	}
	if err := w.readers.add(m, w.layout.MaxReaders); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

// ReaderStatus shows whether a reader hoards.
type ReaderStatus struct {
	Name     string
	Pinned   int    // frames that it holds now
	Hoarding bool   // it holds its whole quota, and can take no other frame
	Starved  uint64 // frames begun while it held its whole quota, sampled every few frames
}

// Readers describes the present readers.
func (w *Writer) Readers() []ReaderStatus {
	w.readers.changing.Lock()
	defer w.readers.changing.Unlock()
	var all []ReaderStatus
	for _, m := range w.readers.current.Load().members {
		status := ReaderStatus{Name: m.name, Pinned: countPinned(m.port.pins), Starved: m.starved.Load()}
		status.Hoarding = status.Pinned > 0 && status.Pinned == w.layout.Quota
		all = append(all, status)
	}
	return all
}
