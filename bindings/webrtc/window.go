package webrtc

import (
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

const (
	minWindowBytes = maxMessageBytes
	maxWindowBytes = 256 << 10
	// latestWinsPieces bounds the stale frames that a frozen agent finds, and carries 1 kHz over a round trip of 20 ms.
	latestWinsPieces = 32
	reliablePieces   = 256
	minPieces        = 8
	// A limit shrinks when a receipt comes this much later than the quickest. Large frames yield first.
	bytesPatience  = 10 * time.Millisecond
	piecesPatience = 30 * time.Millisecond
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

// limit is how much may be without a receipt.
type limit struct {
	now, least, most int64
	patience         time.Duration
}

// adapt doubles the limit each round trip, or halves it while there is a queue.
func (l *limit) adapt(covered int64, queue time.Duration) {
	if queue > l.patience {
		covered /= -2
	}
	l.now = min(max(l.now+covered, l.least), l.most)
}

// window decides when one channel may send. SCTP's own window is shared by all channels,
// and grows until the link's queue overflows, so it can keep none of them fresh.
type window struct {
	pieces, bytes limit

	sent, requested, received position
	requests                  []request // unanswered, oldest first
	quickest                  time.Duration
}

func newWindow(class wire.LossClass) window {
	pieces := int64(latestWinsPieces)
	if class == wire.Reliable {
		pieces = reliablePieces
	}
	return window{pieces: limit{pieces, minPieces, pieces, piecesPatience}, bytes: limit{minWindowBytes, minWindowBytes, maxWindowBytes, bytesPatience}}
}

// reached reports whether what was sent since a position fills a part of the window.
func (w *window) reached(since position, parts int64) bool {
	return int64(w.sent.number-since.number) >= w.pieces.now/parts || w.sent.bytes-since.bytes >= w.bytes.now/parts
}

// full is never true unless a receipt is due.
func (w *window) full() bool {
	return len(w.requests) > 0 && w.reached(w.received, 1)
}

// send numbers a piece. It asks for a receipt four times a window.
func (w *window) send(size int, now func() time.Time) header {
	w.sent = position{w.sent.number + 1, w.sent.bytes + int64(size)}
	if !w.reached(w.requested, 4) {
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
		delay := now.Sub(r.sentAt)
		if w.quickest == 0 || delay < w.quickest {
			w.quickest = delay
		}
		w.pieces.adapt(int64(r.number-w.received.number), delay-w.quickest)
		w.bytes.adapt(r.bytes-w.received.bytes, delay-w.quickest)
		w.received, w.requests = r.position, append(w.requests[:0], w.requests[i+1:]...)
		return
	}
}
