package sensor

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// health notices a silent sensor on a timer of its own, since Read may be stuck in a driver.
type health struct {
	noun       string
	staleAfter time.Duration
	tell       func(reason error)

	// These are read without the lock, behind which a log may be blocking.
	stale     atomic.Bool
	lastError atomic.Pointer[error] // since the last frame

	mu       sync.Mutex // held while telling, which keeps the news in order
	timer    *time.Timer
	deadline time.Time // zero while no frame is expected
	// tellFirst, if set, hears of a first frame that comes in time.
	tellFirst func()
}

func (h *health) start(noun string, staleAfter time.Duration, tell func(reason error)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.noun, h.staleAfter, h.tell, h.deadline = noun, staleAfter, tell, time.Now().Add(staleAfter)
	h.timer = time.AfterFunc(staleAfter, h.expire)
}

func (h *health) expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stale.Load() || h.deadline.IsZero() || time.Now().Before(h.deadline) {
		return
	}
	h.stale.Store(true)
	if cause := h.lastError.Load(); cause != nil {
		h.tell(fmt.Errorf("no %s for %v: %w", h.noun, h.staleAfter, *cause))
	} else {
		h.tell(fmt.Errorf("no %s for %v", h.noun, h.staleAfter))
	}
}

// expect starts the wait for a frame.
func (h *health) expect() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deadline = time.Now().Add(h.staleAfter)
	h.timer.Reset(h.staleAfter)
}

func (h *health) sawFrame() {
	h.expect()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastError.Store(nil)
	if h.stale.Load() {
		h.tell(nil)
		h.stale.Store(false)
	} else if h.tellFirst != nil {
		h.tellFirst()
	}
	h.tellFirst = nil
}

func (h *health) rest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deadline = time.Time{}
	h.timer.Stop()
}

func (h *health) failed(err error) { h.lastError.Store(&err) }
