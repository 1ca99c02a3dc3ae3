package webrtc

import (
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

const (
	minWindowBytes = 32 << 10
	maxWindowBytes = 256 << 10
	// latestWinsPieces bounds the stale frames that a frozen agent finds, and carries 1 kHz over a round trip of 20 ms.
	latestWinsPieces = 32
	reliablePieces   = 256
	// tolerableQueue is how much later than the quickest a receipt may come before the window shrinks.
	tolerableQueue = 10 * time.Millisecond
)

// position counts what a channel has sent.
type position struct {
	number uint32
	bytes  int64
}

// request is a piece that wants a receipt.
type request struct {
	position
	sentAt time.Time
}

// window decides when one channel may send. SCTP's own window is shared by all channels,
// and grows until the link's queue overflows, so it can keep none of them fresh.
type window struct {
	maxPieces uint32
	maxBytes  int64

	sent, requested, received position
	requests                  []request // unanswered, oldest first
	quickest                  time.Duration
}

func newWindow(class wire.LossClass) window {
	if class == wire.Reliable {
		return window{maxPieces: reliablePieces, maxBytes: minWindowBytes}
	}
	return window{maxPieces: latestWinsPieces, maxBytes: minWindowBytes}
}

// full is never true unless a receipt is due.
func (w *window) full() bool {
	return len(w.requests) > 0 && (w.sent.number-w.received.number >= w.maxPieces || w.sent.bytes-w.received.bytes >= w.maxBytes)
}

// send numbers a piece. It asks for a receipt four times a window.
func (w *window) send(size int, now func() time.Time) header {
	w.sent = position{w.sent.number + 1, w.sent.bytes + int64(size)}
	if w.sent.number-w.requested.number < w.maxPieces/4 && w.sent.bytes-w.requested.bytes < w.maxBytes/4 {
		return header{number: w.sent.number}
	}
	w.requested, w.requests = w.sent, append(w.requests, request{w.sent, now()})
	return header{flagWantsReceipt, w.sent.number}
}

// receipt ignores a number that is not awaited, as after a later receipt has overtaken it.
func (w *window) receipt(number uint32, now time.Time) {
	for i, r := range w.requests {
		if r.number != number {
			continue
		}
		delay, covered := now.Sub(r.sentAt), r.bytes-w.received.bytes
		if w.quickest == 0 || delay < w.quickest {
			w.quickest = delay
		}
		if delay > w.quickest+tolerableQueue {
			covered /= -2
		}
		w.maxBytes = min(max(w.maxBytes+covered, minWindowBytes), maxWindowBytes)
		w.received, w.requests = r.position, append(w.requests[:0], w.requests[i+1:]...)
		return
	}
}
