package fanout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

var errReplaced = errors.New("replaced by a newer connection")

// attachment is one stream connection. A session has at most one per binding.
type attachment struct {
	session *Session
	binding string
	place   int // in the session's offers
	sinks   []bindings.Sink
	wake    chan struct{}
	done    chan struct{}

	routing struct { // under Hub.routing
		unclaimed []*feed
		ended     bool
		// signaling lasts until the binding first asks for a feed. The connection may never come up, so it carries nothing yet.
		signaling bool
	}
}

// Attach implements bindings.Host.
func (h *Hub) Attach(binding, sessionToken string) (bindings.Attachment, error) {
	hash := sha256.Sum256([]byte(sessionToken))
	h.routing.Lock()
	defer h.routing.Unlock()
	s := h.routing.tokens[hash]
	if s == nil {
		return nil, bindings.ErrUnauthorized
	}
	place := slices.IndexFunc(s.routing.offers, func(o offer) bool { return o.binding == binding })
	if place < 0 {
		return nil, fmt.Errorf("%w: the session has no %s endpoint", bindings.ErrUnauthorized, binding)
	}
	if old := s.routing.attachments[place]; old != nil {
		old.detach(errReplaced)
	}
	a := &attachment{session: s, binding: binding, place: place, wake: make(chan struct{}, 1), done: make(chan struct{})}
	for _, c := range s.routing.commands {
		if c.routing.granted && s.routing.offers[place].carries(c.grant()) {
			a.sinks = append(a.sinks, &sink{command: c, attachment: a, channel: c.channel()})
		}
	}
	slices.SortFunc(a.sinks, func(x, y bindings.Sink) int { return cmp.Compare(x.Channel().ID, y.Channel().ID) })
	s.routing.attachments[place], a.routing.signaling = a, s.routing.offers[place].signaled
	s.emit(Event{Kind: StreamAttached, Binding: binding})
	s.reroute()
	return a, nil
}

func (a *attachment) ClockOriginNS() int64   { return a.session.originNS }
func (a *attachment) Sinks() []bindings.Sink { return a.sinks }
func (a *attachment) Done() <-chan struct{}  { return a.done }

// Name identifies the peer to an operator, as among a topic's readers.
func (a *attachment) Name() string { return a.session.id }

// Stray takes a frame on a channel id that is none of the sinks'.
func (a *attachment) Stray(frame *wire.Frame) { a.session.Stray(a.binding, frame) }

func (a *attachment) openFeed(sub *subscription) *feed {
	f := newFeed(sub, a.binding)
	f.attachment = a
	f.end = func() {
		a.routing.unclaimed = slices.DeleteFunc(a.routing.unclaimed, func(other *feed) bool { return other == f })
		signal(f.wake)
	}
	a.routing.unclaimed = append(a.routing.unclaimed, f)
	signal(a.wake)
	return f
}

func (a *attachment) NextFeed(ctx context.Context) (bindings.Feed, error) {
	for {
		if f := a.claim(); f != nil {
			return f, nil
		}
		select {
		case <-a.wake:
		case <-a.done:
			return nil, bindings.ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (a *attachment) claim() *feed {
	a.session.hub.routing.Lock()
	defer a.session.hub.routing.Unlock()
	if a.routing.signaling && !a.routing.ended {
		a.routing.signaling = false
		a.session.reroute()
	}
	if len(a.routing.unclaimed) == 0 {
		return nil
	}
	f := a.routing.unclaimed[0]
	a.routing.unclaimed = slices.Delete(a.routing.unclaimed, 0, 1)
	return f
}

func (a *attachment) Close(cause error) {
	a.session.hub.routing.Lock()
	defer a.session.hub.routing.Unlock()
	if !a.routing.ended {
		a.detach(cause)
		a.session.reroute()
	}
}

// detach leaves the caller to reroute the channels.
func (a *attachment) detach(cause error) {
	s := a.session
	a.routing.ended, s.routing.attachments[a.place] = true, nil
	close(a.done)
	event := Event{Kind: StreamLost, Binding: a.binding, Cause: cause}
	if cause != nil {
		event.Detail = cause.Error()
	}
	s.emit(event)
}
