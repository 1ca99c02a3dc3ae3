package camera

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// health notices a silent camera on a timer of its own, since Capture may be stuck in a driver.
type health struct {
	staleAfter time.Duration
	tell       func(reason error)

	// These are read without the lock, behind which a log may be blocking.
	stale     atomic.Bool
	lastError atomic.Pointer[error] // since the last picture

	mu       sync.Mutex // held while telling, which keeps the news in order
	timer    *time.Timer
	deadline time.Time // zero while no picture is expected
	// tellFirst, if set, hears of a first picture that comes in time.
	tellFirst func()
}

func (h *health) start(staleAfter time.Duration, tell func(reason error)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.staleAfter, h.tell, h.deadline = staleAfter, tell, time.Now().Add(staleAfter)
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
		h.tell(fmt.Errorf("no picture for %v: %w", h.staleAfter, *cause))
	} else {
		h.tell(fmt.Errorf("no picture for %v", h.staleAfter))
	}
}

// expect starts the wait for a picture.
func (h *health) expect() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deadline = time.Now().Add(h.staleAfter)
	h.timer.Reset(h.staleAfter)
}

func (h *health) sawPicture() {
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

func (h *health) status() (stale bool, lastError string) {
	if cause := h.lastError.Load(); cause != nil {
		lastError = (*cause).Error()
	}
	return h.stale.Load(), lastError
}
