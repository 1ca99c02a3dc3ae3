// Package control runs every control connection on one locked OS thread, which waits for
// nothing but its own epoll. Unless it says otherwise, a method of Thread or Conn may be
// called only on that thread: from a Handler, a posted function or a watch.
package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"golang.org/x/time/rate"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

// Handler is called on the control thread, one call at a time and never from within
// Send or Close. It must not block. What it sends is written when it returns.
type Handler interface {
	Connected(conn *Conn, nowNS int64)
	// Message lends one message until it returns.
	Message(conn *Conn, message []byte, nowNS int64)
	// Closed comes exactly once for each connection, also after Close. Cause is nil for an orderly end.
	Closed(conn *Conn, cause error, nowNS int64)
	// Timer returns the next deadline, or zero for none. It is called first of all, when
	// that deadline comes, and after any other call that may have changed it.
	Timer(nowNS int64) (nextNS int64)
}

// The default limits.
const (
	DefaultMaxMessageBytes = 256 << 10
	DefaultMaxQueuedBytes  = 4 << 20
	DefaultMaxConnections  = 128
)

const maxPosted = 1024

// Options are a thread's settings. A limit of zero is the default.
type Options struct {
	// Priority is for SCHED_FIFO; 0 asks for none.
	Priority int
	// MaxMessageBytes bounds a message from a peer, and with it the longest call to Message.
	MaxMessageBytes int
	// MaxQueuedBytes bounds what a peer may leave unread before it is dropped.
	MaxQueuedBytes int
	MaxConnections int
}

var (
	// ErrStopped reports a thread that has been stopped.
	ErrStopped = errors.New("the control thread has stopped")
	// ErrNotReading is the cause of dropping a peer whose queue is full.
	ErrNotReading = errors.New("the peer does not read its control connection")
	// ErrTooManyConnections refuses a connection beyond MaxConnections.
	ErrTooManyConnections = errors.New("too many control connections")
)

// Stats are counts since the start, but for Connections.
type Stats struct {
	Connections int
	// Refused connections were beyond a limit, and Dropped ones did not read.
	Refused, Dropped uint64
	// Pauses counts the periods in which a connection waited because the thread's time was spent.
	Pauses uint64
}

// Thread is the control thread.
type Thread struct {
	options Options
	poller  *poller
	posted  chan func()
	done    chan struct{}
	// posting is held shared by each post, so that the thread can end with none in flight.
	posting  sync.RWMutex
	stopped  context.Context
	stop     context.CancelFunc
	admitted atomic.Int64
	lastID   atomic.Uint64
	arrivals [auth.Operator + 1]*rate.Limiter

	refused, dropped, pauses atomic.Uint64

	// The rest belongs to the thread.
	handler    Handler
	conns      []*Conn
	budget     budget
	deadlineNS int64
	timerStale bool // a call may have changed the handler's deadline
}

// New prepares a thread. Post and Watch work from now on, and take effect at Start.
func New(options Options) (*Thread, error) {
	options.MaxMessageBytes = cmp.Or(options.MaxMessageBytes, DefaultMaxMessageBytes)
	options.MaxQueuedBytes = cmp.Or(options.MaxQueuedBytes, DefaultMaxQueuedBytes)
	options.MaxConnections = cmp.Or(options.MaxConnections, DefaultMaxConnections)
	poller, err := newPoller()
	if err != nil {
		return nil, fmt.Errorf("control thread: %w", err)
	}
	t := &Thread{options: options, poller: poller, posted: make(chan func(), maxPosted), done: make(chan struct{}), timerStale: true}
	for role := range t.arrivals {
		t.arrivals[role] = rate.NewLimiter(connectionsPerSecond, connectionBurst)
	}
	t.stopped, t.stop = context.WithCancel(context.Background())
	return t, nil
}

// Start runs the thread, and returns what the scheduler granted. GOMAXPROCS should leave it a P to spare.
func (t *Thread) Start(handler Handler) rt.Grant {
	t.handler = handler
	return rt.Go(rt.Thread{Name: "awp-control", Priority: t.options.Priority}, t.run)
}

// Stop runs what was posted, closes each connection after its queued messages, and returns
// when the thread has ended, within about a second. Call it after Start, from any other goroutine.
func (t *Thread) Stop() {
	t.posting.RLock()
	if t.stopped.Err() == nil {
		t.stop()
		t.poller.wake()
	}
	t.posting.RUnlock()
	<-t.done
}

// Post runs work on the thread, in the order posted. It waits while the queue is full,
// so only other goroutines may call it. It reports false, and work never runs, after Stop.
func (t *Thread) Post(work func()) bool { return t.post(t.thenTimer(work), true) }

// TryPost is Post that reports false in place of waiting. Any goroutine may call it, the thread too.
func (t *Thread) TryPost(work func()) bool { return t.post(t.thenTimer(work), false) }

func (t *Thread) thenTimer(work func()) func() {
	return func() {
		work()
		t.timerStale = true
	}
}

func (t *Thread) post(work func(), wait bool) bool {
	t.posting.RLock()
	defer t.posting.RUnlock()
	if t.stopped.Err() != nil {
		return false
	}
	select {
	case t.posted <- work:
	default:
		if !wait {
			return false
		}
		select {
		case t.posted <- work:
		case <-t.stopped.Done():
			return false
		}
	}
	t.poller.wake()
	return true
}

// Watch calls ready whenever fd is readable or hung up, so ready must drain it.
// It may also be called before Start.
func (t *Thread) Watch(fd int, ready func(nowNS int64)) error {
	return t.poller.add(fd, unix.EPOLLIN, func(uint32) {
		ready(rt.Now())
		t.timerStale = true
	})
}

// Stats may be called from any goroutine.
func (t *Thread) Stats() Stats {
	return Stats{int(t.admitted.Load()), t.refused.Load(), t.dropped.Load(), t.pauses.Load()}
}
