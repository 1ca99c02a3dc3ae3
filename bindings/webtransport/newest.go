package webtransport

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/wire"
)

const (
	// maxDatagramBytes fits the smallest packet that QUIC allows.
	maxDatagramBytes = 1000
	// repeatAfter is how long a datagram is the newest frame before the stream carries it too.
	repeatAfter = 50 * time.Millisecond
	// minPatience is the least time that a frame on the stream has before a newer one displaces it.
	minPatience = 250 * time.Millisecond
	// lengthBytes is the size of the length that precedes a frame on a stream.
	lengthBytes = 4
)

// newestOutlet sends a latest-wins channel. At most one of its frames is undelivered on the stream.
type newestOutlet struct {
	session *wt.Session
	repeat  *time.Timer

	mu     sync.Mutex // held by each method
	closed bool
	head   []byte
	// datagramAt is when the frame in head left as a datagram, or zero.
	datagramAt time.Time
	stream     *receiptStream // nil until needed, and after a reset
	// undelivered means that the stream's last frame, begun at sentAt, has no receipt yet.
	undelivered bool
	sentAt      time.Time
	patience    time.Duration
	// resync passes that flag from an abandoned frame to the next keyframe.
	resync wire.Flags
}

// receiptStream tells when each receipt came. Its channel is closed once the peer has ended the stream.
type receiptStream struct {
	*wt.Stream
	receipts chan time.Time
}

func newNewestOutlet(session *wt.Session) *newestOutlet {
	o := &newestOutlet{session: session, patience: minPatience}
	o.repeat = time.AfterFunc(time.Hour, o.repeatDatagram)
	return o
}

// Ready waits for the last frame's receipt, or until that frame is overdue.
func (o *newestOutlet) Ready(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.settle(ctx)
	return ctx.Err()
}

func (o *newestOutlet) settle(ctx context.Context) {
	if !o.undelivered {
		return
	}
	var at time.Time
	var received bool
	select {
	case at, received = <-o.stream.receipts:
	default:
		select {
		case at, received = <-o.stream.receipts:
		case <-time.After(time.Until(o.sentAt.Add(o.patience))):
		case <-ctx.Done():
		}
	}
	if received {
		o.undelivered, o.resync, o.patience = false, 0, max(minPatience, 3*at.Sub(o.sentAt))
	}
}

func (o *newestOutlet) Write(ctx context.Context, frame *wire.Frame) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.undelivered && (len(o.stream.receipts) > 0 || time.Since(o.sentAt) >= o.patience) {
		if o.settle(ctx); o.undelivered {
			o.abandon()
			o.patience *= 2 // or a narrow link would never finish a frame
		}
	}
	own := *frame
	if own.Flags&wire.Keyframe != 0 {
		own.Flags |= o.resync
	}
	var tail []byte
	o.head, tail = encode(o.head, &own)
	o.datagramAt = time.Time{}
	// A lockstep tick is not complete without its frames.
	if own.EncodedLen() <= maxDatagramBytes && own.Flags&wire.Resync == 0 && own.Has&wire.HasTick == 0 {
		if o.session.SendDatagram(o.head[lengthBytes:]) == nil { // or the peer takes only smaller ones
			o.datagramAt = time.Now()
			o.repeat.Reset(repeatAfter)
			return nil
		}
	}
	if o.settle(ctx); o.undelivered { // a repeat began after Ready
		o.abandon()
	}
	o.resync = own.Flags & wire.Resync
	return o.send(ctx, tail)
}

// repeatDatagram makes up for a lost datagram that nothing replaces.
func (o *newestOutlet) repeatDatagram() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.datagramAt.IsZero() || time.Since(o.datagramAt) < repeatAfter {
		return
	}
	if o.settle(o.session.Context()); o.undelivered {
		o.abandon()
	}
	o.datagramAt = time.Time{}
	_ = o.send(o.session.Context(), nil) // fails only with the session
}

// send puts head and tail on the stream. Once the frame is overdue, a copy of the rest is
// written in the background, so that the caller can look for a newer frame.
func (o *newestOutlet) send(ctx context.Context, tail []byte) error {
	if o.stream == nil {
		stream, err := o.session.OpenStreamSync(ctx)
		if err != nil {
			return err
		}
		o.stream = &receiptStream{stream, make(chan time.Time, 1)}
		go o.stream.readReceipts()
	}
	stream := o.stream
	o.undelivered, o.sentAt = true, time.Now()
	_ = stream.SetWriteDeadline(o.sentAt.Add(o.patience))
	head, tail, err := writeBoth(stream, o.head, tail)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		rest := slices.Concat(head, tail)
		_ = stream.SetWriteDeadline(time.Time{})
		go func() { _, _ = stream.Write(rest) }()
		return nil
	}
	if _, stopped := errors.AsType[*wt.StreamError](err); stopped {
		o.abandon()
		return nil
	}
	return err
}

func (o *newestOutlet) abandon() {
	o.stream.CancelWrite(0)
	o.stream.CancelRead(0)
	o.stream, o.undelivered = nil, false
}

func (o *newestOutlet) Close() {
	o.repeat.Stop()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed = true; o.stream != nil {
		o.abandon()
	}
}

func (s *receiptStream) readReceipts() {
	defer close(s.receipts)
	for buffer := make([]byte, len(receipt)); ; {
		if _, err := io.ReadFull(s, buffer); err != nil {
			return
		}
		select {
		case s.receipts <- time.Now():
		default:
		}
	}
}
