package grpc

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/internal/pace"
	"github.com/awp-edge/awp-edge/wire"
)

// stream is a call at either end.
type stream interface {
	receiver
	SendMsg(message any) error
}

// link is either end of a Frames call.
type link struct {
	stream stream
	window pace.Window
	// owed is the peer's mark that is yet to be returned, or zero. Any packet takes it along.
	owed  atomic.Uint64
	owing chan struct{}

	mu  sync.Mutex // held while a packet is sent
	out packet
}

func newLink(s stream) *link { return &link{stream: s, owing: make(chan struct{}, 1)} }

// read hands on frames until the call ends. Deliver may keep storage, which holds
// the frame, and returns the buffer for the next.
func (l *link) read(deliver func(frame, storage []byte) ([]byte, error)) error {
	// The reader never writes, or two ends that both send large frames would wait for each other.
	go l.returnMarks()
	defer close(l.owing)
	var in packet
	for {
		err := in.receive(l.stream)
		if l.window.Return(in.returned); err == nil && len(in.body) > 0 {
			in.storage, err = deliver(in.body, in.storage)
		}
		if err != nil {
			return err
		}
		if in.mark != 0 {
			l.owed.Store(in.mark)
			select {
			case l.owing <- struct{}{}:
			default:
			}
		}
	}
}

func (l *link) returnMarks() {
	for range l.owing {
		runtime.Gosched() // an answer to the frame may take the mark along
		l.mu.Lock()
		if l.out = (packet{returned: l.owed.Swap(0)}); l.out.returned != 0 {
			_ = l.stream.SendMsg(&l.out) // the reader hears why it failed
		}
		l.mu.Unlock()
	}
}

func (l *link) open(_ context.Context, channel bindings.Channel) (relay.Outlet, error) {
	return &outlet{Lane: l.window.Lane(channel.Class), link: l}, nil
}

type outlet struct {
	*pace.Lane
	link *link
}

func (o *outlet) Write(_ context.Context, frame *wire.Frame) error {
	l := o.link
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = packet{frame: frame, mark: o.Sending(frame.EncodedLen()), returned: l.owed.Swap(0)}
	if l.stream.SendMsg(&l.out) != nil {
		return bindings.ErrClosed // the reader hears why
	}
	return nil
}

func (o *outlet) Close() {}
