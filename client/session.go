package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/wire"
)

// ErrClosed is wrapped by every error of a session that has ended. Nothing of
// such a session survives in the world; to go on, Connect again.
var ErrClosed = errors.New("the session has ended")

// Session is one agent's session with a world. Its methods are safe for concurrent use.
type Session struct {
	// Fixed once Connect returns.
	options     Options
	address     address
	log         zerolog.Logger
	manifest    *wire.Manifest
	embodiments []string
	lockstep    bool
	events      chan wire.Event

	ctx     context.Context // ends with the session; its cause is Err
	finish  context.CancelCauseFunc
	closing atomic.Bool
	// sharesDirectory is set once the socket in the state directory has accepted this session.
	sharesDirectory atomic.Bool

	clock    clock
	activity activity
	basis    basis
	stops    atomic.Uint64 // calls of Stop
	routing  sync.Mutex    // held while channels move to a stream; taken before mu

	mu sync.Mutex
	// changed is closed and replaced whenever something that until may wait for changes.
	changed       chan struct{}
	link          *link
	stream        *streamConn // nil while frames travel inline
	attaching     bool        // the choice of stream is open
	ready         wire.SessionReady
	statuses      statusSequence
	tick          uint64
	channels      map[uint16]*Channel
	commands      map[string]*commandChannel
	live          []*Action // oldest first
	unsent        []unsent
	submitted     uint64
	lastFailure   error // of the newest action to end, if it did not complete
	eStopped      bool
	eStopReason   string
	droppedEvents uint64
	decisions     samples
	reportedNS    int64
}

func newSession(options Options, address address) *Session {
	s := &Session{
		options: options, address: address, log: options.logger(),
		events: make(chan wire.Event, maxEvents), changed: make(chan struct{}),
		channels: map[uint16]*Channel{}, commands: map[string]*commandChannel{}, reportedNS: agentNow(),
	}
	s.basis.capturedNS.Store(NoBasis)
	s.ctx, s.finish = context.WithCancelCause(context.Background())
	return s
}

// ID names the session in the world's logs.
func (s *Session) ID() string { return s.readyNow().SessionID }

// Manifest is what the world offers. Do not change it.
func (s *Session) Manifest() *wire.Manifest { return s.manifest }

// Granted is what this session may do. Do not change it.
func (s *Session) Granted() wire.Grants { return s.readyNow().Granted }

// Now is the session clock in nanoseconds, the clock of every timestamp.
// It has no meaning in lockstep, where time moves only by Tick.
func (s *Session) Now() int64 { return s.clock.now() }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err says why the session ended, and is nil until then.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// closeGrace is what Close allows beyond the longest time that an action may take to stop.
const closeGrace = 2 * time.Second

// Close cancels the live actions, waits until the robot is at rest and releases it.
// If the world cannot be reached, its watchdog stops the robot and Close returns an error.
func (s *Session) Close() error {
	if s.closing.Swap(true) {
		<-s.ctx.Done()
		return nil
	}
	l, err := s.linkNow(), error(nil)
	if s.ctx.Err() == nil {
		patience := closeGrace
		for _, action := range s.manifest.ActionSchemas {
			patience = max(patience, closeGrace+milliseconds(action.MaxAbortMS))
		}
		overdue := time.AfterFunc(patience, func() { l.drop(errors.New("the world did not answer session.close")) })
		defer overdue.Stop()
		s.report(l)
		_, err = l.call(context.Background(), wire.MethodSessionClose, nil, nil)
	}
	if err == nil && s.ctx.Err() == nil {
		l.drop(errGoodbye)
	}
	s.end(nil)
	l.drop(ErrClosed)
	return err
}

func (s *Session) end(cause error) {
	if cause == nil || s.closing.Load() {
		s.finish(ErrClosed)
	} else {
		s.finish(fmt.Errorf("%w: %w", ErrClosed, cause))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.live) > 0 {
		s.live[0].endLocked(s.Err())
	}
	for _, channel := range s.channels {
		channel.endLocked(s.Err())
	}
}

// Call sends any other request, such as wire.MethodReset or wire.MethodTaskUpdate,
// and decodes the answer into result unless that is nil. It is not repeated if the
// connection is lost. A refusal is a *wire.Error.
func (s *Session) Call(ctx context.Context, method string, params, result any) error {
	l, err := s.awaitLink(ctx)
	if err != nil {
		return err
	}
	var take func(json.RawMessage) error
	if method == wire.MethodReset || method == wire.MethodRestore {
		take = taking(s.takeTick)
	}
	data, err := l.call(ctx, method, params, take)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}

// callAgain sends a request that is harmless to repeat, on each connection until one answers.
func (s *Session) callAgain(ctx context.Context, method string, params any, take func(json.RawMessage) error) error {
	for {
		l, err := s.awaitLink(ctx)
		if err != nil {
			return err
		}
		if _, err = l.call(ctx, method, params, take); !errors.Is(err, errLinkLost) {
			return err
		}
	}
}

func (s *Session) readyNow() wire.SessionReady {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ready
}

// linkNow is the newest link, which may have been lost.
func (s *Session) linkNow() *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link
}

func (s *Session) publish(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link, s.attaching = l, true
	s.announceLocked()
}

func (s *Session) awaitLink(ctx context.Context) (l *link, err error) {
	err = s.until(ctx, func() bool { l = s.link; return l.ctx.Err() == nil })
	return l, err
}

// until waits for a condition, which it tests with mu held.
func (s *Session) until(ctx context.Context, holds func() bool) error {
	for {
		if s.ctx.Err() != nil {
			return s.Err()
		}
		s.mu.Lock()
		ok, changed := holds(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Session) announceLocked() {
	close(s.changed)
	s.changed = make(chan struct{})
}
