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
	// The stream also repeats every eighth datagram, and at most maxAhead follow before its receipt.
	// QUIC sends datagrams first, so on a narrow link they would otherwise starve every stream.
	repeatEvery = 8
	maxAhead    = 24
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
	// ahead counts the datagrams since that frame. It is maxAhead after one that only the stream carries.
	ahead int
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

// Ready waits, if the channel is as far ahead as it may be, for a receipt or until that is overdue.
func (o *newestOutlet) Ready(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ahead >= maxAhead {
		o.awaitReceipt(ctx)
	}
	return ctx.Err()
}

func (o *newestOutlet) awaitReceipt(ctx context.Context) {
	if o.pollReceipt(); !o.undelivered {
		return
	}
	select {
	case at, open := <-o.stream.receipts:
		if open {
			o.delivered(at)
		}
	case <-time.After(time.Until(o.sentAt.Add(o.patience))):
	case <-ctx.Done():
	}
}

func (o *newestOutlet) pollReceipt() {
	if o.undelivered && len(o.stream.receipts) > 0 {
		o.delivered(<-o.stream.receipts)
	}
}

func (o *newestOutlet) delivered(at time.Time) {
	o.undelivered, o.resync, o.patience = false, 0, max(minPatience, 3*at.Sub(o.sentAt))
}

// abandonOverdue is called when there is a newer frame than the stream's.
func (o *newestOutlet) abandonOverdue() {
	if o.pollReceipt(); o.undelivered && time.Since(o.sentAt) >= o.patience {
		o.abandon()
		o.patience *= 2 // or a narrow link would never finish a frame
	}
}

func (o *newestOutlet) Write(ctx context.Context, frame *wire.Frame) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.abandonOverdue()
	own := *frame
	if own.Flags&wire.Keyframe != 0 {
		own.Flags |= o.resync
	}
	var tail []byte
	o.head, tail = encode(o.head, &own)
	// A lockstep tick is not complete without its frames.
	small := own.EncodedLen() <= maxDatagramBytes && own.Flags&wire.Resync == 0 && own.Has&wire.HasTick == 0
	if small && o.session.SendDatagram(o.head[lengthBytes:]) == nil { // or the peer takes only smaller ones
		if o.ahead++; o.ahead >= repeatEvery && !o.undelivered {
			return o.send(ctx, nil)
		}
		o.datagramAt = time.Now()
		o.repeat.Reset(repeatAfter)
		return nil
	}
	if o.awaitReceipt(ctx); o.undelivered {
		o.abandon()
	}
	o.resync = own.Flags & wire.Resync
	err := o.send(ctx, tail)
	o.ahead = maxAhead
	return err
}

// repeatDatagram makes up for a lost datagram that nothing replaces.
func (o *newestOutlet) repeatDatagram() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.datagramAt.IsZero() || time.Since(o.datagramAt) < repeatAfter {
		return
	}
	if o.abandonOverdue(); o.undelivered {
		o.repeat.Reset(repeatAfter)
		return
	}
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
	o.undelivered, o.sentAt, o.ahead, o.datagramAt = true, time.Now(), 0, time.Time{}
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
