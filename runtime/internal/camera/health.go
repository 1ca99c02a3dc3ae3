package camera

import (
	"fmt"
	"sync"
	"time"
)

// health notices a silent camera on a timer of its own, since Capture may be stuck in a driver.
type health struct {
	staleAfter time.Duration
	tell       func(reason error)

	mu        sync.Mutex // held while telling, which keeps the news in order
	timer     *time.Timer
	deadline  time.Time // zero while no picture is expected
	stale     bool
	lastError error // since the last picture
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
	if h.stale || h.deadline.IsZero() || time.Now().Before(h.deadline) {
		return
	}
	h.stale = true
	if h.lastError != nil {
		h.tell(fmt.Errorf("no picture for %v: %w", h.staleAfter, h.lastError))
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
	h.lastError = nil
	if h.stale {
		h.stale = false
		h.tell(nil)
	}
}

func (h *health) rest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deadline = time.Time{}
	h.timer.Stop()
}

func (h *health) failed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastError = err
}

func (h *health) status() (stale bool, lastError string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastError != nil {
		lastError = h.lastError.Error()
	}
	return h.stale, lastError
}
