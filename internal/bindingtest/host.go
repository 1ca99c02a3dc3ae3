package bindingtest

import (
	"bytes"
	"context"
	"sync"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// Token is the session token that a Host accepts.
const Token = "the-session-token"

// clockOriginNS is not zero, so that a binding that converts times has to get them right.
const clockOriginNS = 1000

// Host is a world with one session. A new attachment replaces the last.
type Host struct {
	// Attachments yields each new attachment.
	Attachments chan *Attachment
	commands    []bindings.Channel

	mu      sync.Mutex
	current *Attachment
}

// NewHost grants the session these command channels.
func NewHost(commands ...bindings.Channel) *Host {
	return &Host{Attachments: make(chan *Attachment, 64), commands: commands}
}

// Attach implements bindings.Host.
func (h *Host) Attach(_, sessionToken string) (bindings.Attachment, error) {
	if sessionToken != Token {
		return nil, bindings.ErrUnauthorized
	}
	a := &Attachment{feeds: make(chan *Feed, 64), strays: make(chan uint16, 1)}
	a.ended, a.end = context.WithCancelCause(context.Background())
	for _, channel := range h.commands {
		a.sinks = append(a.sinks, &Sink{channel: channel})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current != nil {
		h.current.Close(nil)
	}
	h.current = a
	h.Attachments <- a
	return a, nil
}

// Attachment implements bindings.Attachment.
type Attachment struct {
	sinks  []bindings.Sink
	feeds  chan *Feed
	strays chan uint16
	ended  context.Context
	end    context.CancelCauseFunc
}

func (a *Attachment) ClockOriginNS() int64   { return clockOriginNS }
func (a *Attachment) Sinks() []bindings.Sink { return a.sinks }
func (a *Attachment) Done() <-chan struct{}  { return a.ended.Done() }
func (a *Attachment) Close(cause error)      { a.end(cause) }

// Stray keeps the channel id of the first such frame.
func (a *Attachment) Stray(frame *wire.Frame) {
	select {
	case a.strays <- frame.ChannelID:
	default:
	}
}

// Cause is what Close was first given, with context.Canceled for nil.
func (a *Attachment) Cause() error { return context.Cause(a.ended) }

func (a *Attachment) NextFeed(ctx context.Context) (bindings.Feed, error) {
	select {
	case feed := <-a.feeds:
		return feed, nil
	case <-a.Done():
		return nil, bindings.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Subscribe moves an observation channel to this connection.
func (a *Attachment) Subscribe(channel bindings.Channel) *Feed {
	feed := &Feed{channel: channel, filled: make(chan struct{}, 1)}
	feed.ended, feed.End = context.WithCancel(a.ended)
	a.feeds <- feed
	return feed
}

// Sink returns a command channel.
func (a *Attachment) Sink(channel bindings.Channel) *Sink {
	for _, sink := range a.sinks {
		if sink.Channel() == channel {
			return sink.(*Sink)
		}
	}
	panic("not a granted command channel: " + channel.Name)
}

// Feed implements bindings.Feed. Its first frame is a resync keyframe. It overwrites a payload
// when the loan ends, to expose a binding that still uses it.
type Feed struct {
	// End makes the channel leave the connection.
	End     func()
	channel bindings.Channel
	ended   context.Context
	filled  chan struct{}
	lent    []byte

	mu     sync.Mutex
	queue  []wire.Frame
	taken  int
	closed bool
}

// Publish never blocks. The payload must not change afterwards.
func (f *Feed) Publish(frame wire.Frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.channel.Class == wire.LatestWins {
		f.queue = f.queue[:0]
	}
	f.queue = append(f.queue, frame)
	select {
	case f.filled <- struct{}{}:
	default:
	}
}

func (f *Feed) Channel() bindings.Channel { return f.channel }

func (f *Feed) Next(ctx context.Context, frame *wire.Frame) error {
	clear(f.lent)
	for f.ended.Err() == nil {
		if f.take(frame) {
			f.lent = append(f.lent[:0], frame.Payload...)
			frame.Payload = f.lent
			return nil
		}
		select {
		case <-f.filled:
		case <-f.ended.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return bindings.ErrClosed
}

func (f *Feed) take(frame *wire.Frame) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		return false
	}
	*frame, f.queue = f.queue[0], f.queue[1:]
	if f.taken++; f.taken == 1 {
		frame.Flags |= wire.Resync | wire.Keyframe
	}
	return true
}

func (f *Feed) Close() {
	clear(f.lent)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
}

// Progress returns how many frames the binding has taken and has left waiting, and whether it has closed the feed.
func (f *Feed) Progress() (taken, waiting int, closed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.taken, len(f.queue), f.closed
}

// Sink implements bindings.Sink, and keeps every frame.
type Sink struct {
	channel bindings.Channel

	mu      sync.Mutex
	frames  []wire.Frame
	refusal error
}

func (s *Sink) Channel() bindings.Channel { return s.channel }

func (s *Sink) Put(frame *wire.Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := *frame
	kept.Payload = bytes.Clone(frame.Payload)
	s.frames = append(s.frames, kept)
	return s.refusal
}

// Refuse makes Put fail from now on.
func (s *Sink) Refuse(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = err
}

// Frames returns what has come so far.
func (s *Sink) Frames() []wire.Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frames
}
