package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/inbox"
	"github.com/awp-edge/awp-edge/wire"
)

// ErrOverflow is returned once by a reliable channel that was read too slowly
// and lost frames. Later frames follow.
var ErrOverflow = inbox.ErrOverflow

// Frame is an observation. Over shm a large payload is lent, not copied. It stays
// unchanged until Release, or until the same Frame is read into again, as long as its
// channel and stream last. Do not write to it.
type Frame struct {
	wire.Frame
	held bindings.Received
}

// Release gives the payload back. A policy that keeps many frames starves only itself.
func (f *Frame) Release() {
	f.held.Release()
	f.Payload = nil
}

// Channel reads an observation channel, whichever binding carries it at the moment.
// One goroutine reads it at a time.
type Channel struct {
	// Spin is how long Read polls before it sleeps. Spinning answers sooner and costs a core.
	Spin time.Duration
	// Timed makes Read, over shm, sleep until just before a periodic channel's next frame and spin for the rest.
	// That answers about as soon as Spin, which it replaces, on a small part of a core.
	Timed bool

	session  *Session
	info     bindings.Channel
	declared wire.Channel
	delivery delivery
	route    atomic.Pointer[route] // written under session.mu

	// The reader's own.
	reading *route
	started bool
	lastSeq uint64
	// The last frame from shared memory, which is added to delivery only when the policy has had it.
	unaccounted   wire.Frame
	unaccountedNS int64 // when it came; zero if there is none

	// Guarded by session.mu.
	perTick bool
	tick    *uint64 // of the newest frame
}

// route is where a channel's frames come from for a while. When the channel
// moves on, the receiver fails and replaced is closed.
type route struct {
	receiver bindings.Receiver
	inbox    *inbox.Inbox // set if the client itself is handed the frames
	stream   *streamConn  // nil for inline
	replaced chan struct{}
	err      error // set on a channel's last route
}

// Declared is the channel's entry in the manifest.
func (c *Channel) Declared() wire.Channel { return c.declared }

// Binding names what carries the frames at the moment, such as "shm" or "inline".
func (c *Channel) Binding() string { return c.route.Load().stream.name() }

// Read waits for a frame that it has not returned before: the newest of a
// latest-wins channel, the next of a reliable one. Over shm it allocates nothing.
func (c *Channel) Read(ctx context.Context, into *Frame) error {
	for {
		if got, err := c.Poll(into); got || err != nil {
			return err
		}
		err := c.receive(ctx, &into.held)
		switch {
		case err == nil && c.accept(into):
			return nil
		case err == nil:
		case ctx.Err() != nil:
			return fmt.Errorf("no frame came on %s: %w", c.info.Name, ctx.Err())
		case c.reading.survives(err):
			return err
		default:
			select {
			case <-c.reading.replaced:
			case <-ctx.Done():
				return fmt.Errorf("no frame came on %s, whose stream is lost: %w", c.info.Name, ctx.Err())
			}
		}
	}
}

type timedReceiver interface {
	ReceiveTimed(ctx context.Context, into *bindings.Received) error
}

func (c *Channel) receive(ctx context.Context, into *bindings.Received) error {
	if !c.Timed {
		return c.reading.receiver.Receive(ctx, c.Spin, into)
	}
	if receiver, ok := c.reading.receiver.(timedReceiver); ok {
		return receiver.ReceiveTimed(ctx, into)
	}
	return c.reading.receiver.Receive(ctx, 0, into)
}

// Poll is Read without the wait. It reports whether there was a frame.
func (c *Channel) Poll(into *Frame) (bool, error) {
	if c.unaccountedNS != 0 {
		c.delivery.add(&c.unaccounted, c.unaccountedNS, &c.session.clock)
		c.unaccountedNS = 0
	}
	for {
		newest := c.route.Load()
		if c.info.Class == wire.LatestWins {
			c.reading = newest // what an old route still holds is stale
		}
		got, err := c.reading.receiver.Poll(&into.held)
		switch {
		case got && c.accept(into):
			return true, nil
		case got:
		case err != nil && c.reading.survives(err):
			return false, err
		case c.reading != newest:
			c.reading = newest
		default:
			return false, newest.err
		}
	}
}

// survives tells a receiver's complaint to the reader from the loss of its stream.
func (r *route) survives(err error) bool {
	if errors.Is(err, ErrOverflow) {
		return true
	}
	return r.inbox == nil && !errors.Is(err, bindings.ErrClosed) && !isClosed(r.stream.conn.Done())
}

func (c *Channel) accept(into *Frame) bool {
	into.Frame = into.held.Frame
	if c.started && into.Seq <= c.lastSeq {
		return false
	}
	c.started, c.lastSeq = true, into.Seq
	s, now := c.session, agentNow()
	if r := c.reading; r.inbox == nil && r.stream.binding.mapped {
		c.unaccounted, c.unaccountedNS = into.Frame, now
	}
	s.basis.advance(into.MonoTimeNS, now)
	s.KeepAlive()
	return true
}

// deliver takes a frame that came inline, or from a stream in lockstep.
func (c *Channel) deliver(frame *wire.Frame) {
	s, box := c.session, c.route.Load().inbox
	if !c.delivery.add(frame, agentNow(), &s.clock) || box == nil {
		return
	}
	box.Put(frame)
	if s.lockstep && frame.Has&wire.HasTick != 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.tick = new(frame.Tick)
		s.announceLocked()
	}
}

func (c *Channel) inlineRoute() *route {
	box := inbox.New()
	return &route{receiver: box.Receiver(c.info), inbox: box}
}

// moveLocked puts the channel on a route. One that has ended stays so.
func (c *Channel) moveLocked(next *route) {
	old := c.route.Load()
	if old.err != nil {
		return
	}
	next.replaced = make(chan struct{})
	if next.err != nil {
		next.inbox.Close(next.err)
		close(next.replaced)
	}
	c.route.Store(next)
	if old.inbox != nil && old.inbox != next.inbox {
		old.inbox.Close(nil)
	}
	close(old.replaced)
}

func (c *Channel) endLocked(cause error) {
	last := c.inlineRoute()
	last.err = cause
	c.moveLocked(last)
}

// basis is the newest observation that the policy has read.
type basis struct {
	capturedNS atomic.Int64 // session clock
	readNS     atomic.Int64 // agent clock
}

func (b *basis) advance(capturedNS, now int64) {
	for old := b.capturedNS.Load(); capturedNS > old; old = b.capturedNS.Load() {
		if b.capturedNS.CompareAndSwap(old, capturedNS) {
			b.readNS.Store(now)
		}
	}
}
