package webrtc

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// maxQueuedBytes holds back a sender whose peer sends receipts for pieces that it has not
// taken, since the library would queue without limit. An honest peer's window fills first.
const maxQueuedBytes = 2 * maxWindowBytes

// outlet is the sending end of a data channel. One goroutine at a time may write.
type outlet struct {
	link    *link
	channel dataChannel
	message []byte

	mu      sync.Mutex
	window  window
	widened chan struct{}
}

func newOutlet(l *link, channel dataChannel, class wire.LossClass) *outlet {
	o := &outlet{
		link: l, channel: channel, message: make([]byte, headerBytes, maxMessageBytes),
		window: newWindow(class), widened: make(chan struct{}, 1),
	}
	channel.queue.SetBufferedAmountLowThreshold(maxQueuedBytes)
	channel.queue.OnBufferedAmountLow(o.widen)
	l.workers.Go(func() { l.end(o.readReceipts()) })
	return o
}

func (o *outlet) readReceipts() error {
	for buffer := make([]byte, headerBytes); ; {
		h, _, err := readMessage(o.channel, buffer)
		if err != nil {
			return err
		}
		o.mu.Lock()
		o.window.receipt(h.number, time.Now())
		o.mu.Unlock()
		o.widen()
	}
}

func (o *outlet) widen() {
	select {
	case o.widened <- struct{}{}:
	default:
	}
}

// Close leaves the data channel open, for as long as the link lasts.
func (o *outlet) Close() {}

func (o *outlet) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.window.full() || o.channel.queue.BufferedAmount() > maxQueuedBytes
}

// Ready waits for room in the window.
func (o *outlet) Ready(ctx context.Context) error {
	for o.full() {
		select {
		case <-o.widened:
		case <-o.link.ended.Done():
			return bindings.ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Write sends the first piece at once, and the others as the window allows.
// It ends the link if ctx ends part-way, since the frame could never be completed.
func (o *outlet) Write(ctx context.Context, frame *wire.Frame) error {
	message, rest := wire.AppendFrameHeader(o.message, frame), frame.Payload
	for {
		size := min(len(rest), maxMessageBytes-len(message))
		message, rest = append(message, rest[:size]...), rest[size:]
		if err := o.writePiece(message, len(rest) == 0); err != nil || len(rest) == 0 {
			return err
		}
		if err := o.Ready(ctx); err != nil {
			o.link.end(fmt.Errorf("%w part-way through a frame", errHungUp))
			return err
		}
		message = o.message
	}
}

func (o *outlet) writePiece(message []byte, last bool) error {
	o.mu.Lock()
	h := o.window.send(len(message), time.Now)
	o.mu.Unlock()
	if last {
		h.flags |= flagLast
	}
	h.put(message)
	if _, err := o.channel.Write(message); err != nil {
		o.link.end(err)
		return fmt.Errorf("%w: %w", bindings.ErrClosed, err)
	}
	return nil
}
