package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/awp-edge/awp-edge/wire"
)

// submitTogether submits one request for each of a group's embodiments, and returns them as one action.
// All leave before the first answer comes.
func (s *Session) submitTogether(ctx context.Context, requests []Request) (*Action, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	submits := make([]*wire.Submit, len(requests))
	for i, request := range requests {
		var err error
		if submits[i], err = s.compose(request); err != nil {
			return nil, err
		}
	}
	whole := s.enlist(requests, submits)
	failures := make([]error, len(requests))
	var sending sync.WaitGroup
	for i, part := range whole.members()[1:] {
		sending.Go(func() { failures[i+1] = part.send(ctx, submits[i+1]) })
	}
	failures[0] = whole.members()[0].send(ctx, submits[0])
	sending.Wait()
	if failure := cmp.Or(failures...); failure != nil {
		if s.lockstep && whole.parts != nil { // before the next tick
			_ = s.cancel(ctx, whole.parts...)
		}
		return nil, cmp.Or(whole.cause(), failure)
	}
	return whole, nil
}

// enlist makes all the actions live at once, so that a stop covers all or none.
func (s *Session) enlist(requests []Request, submits []*wire.Submit) *Action {
	s.mu.Lock()
	defer s.mu.Unlock()
	whole := &Action{session: s, actionType: requests[0].Type, done: make(chan struct{})}
	var ids []string
	for i, request := range requests {
		part := s.newActionLocked(request, submits[i])
		whole.parts, ids = append(whole.parts, part), append(ids, part.id)
		whole.embodiments = append(whole.embodiments, submits[i].EmbodimentID)
	}
	if len(requests) == 1 {
		return whole.parts[0]
	}
	for _, part := range whole.parts {
		part.whole = whole
	}
	whole.id = strings.Join(ids, "+")
	return whole
}

// members are the actions that the world knows this one as.
func (a *Action) members() []*Action {
	if a.parts == nil {
		return []*Action{a}
	}
	return a.parts
}

// cause is the error of a group's first part to fail, or nil.
func (a *Action) cause() error {
	a.session.mu.Lock()
	defer a.session.mu.Unlock()
	if a.failed == nil {
		return nil
	}
	return a.failed.err
}

// speakerLocked is the member whose status stands for all: the first to fail, or else one that runs.
func (a *Action) speakerLocked() *Action {
	members := a.members()
	if len(members) == 0 {
		return a
	}
	return cmp.Or(a.failed, members[max(0, slices.IndexFunc(members, func(part *Action) bool { return !isClosed(part.done) }))])
}

// partEndedLocked closes the gap that the world leaves: it stops the parts that run, but not those that it has yet to start.
func (a *Action) partEndedLocked(part *Action) {
	if part.err != nil && a.failed == nil {
		a.failed, a.err = part, part.err
		if part.withdrawn.Load() {
			a.withdrawn.Store(true)
		}
	}
	if part.err != nil && !errors.Is(part.err, ErrClosed) && !a.succeededLocked(part) {
		for _, other := range a.parts {
			if !other.withdrawn.Load() {
				other.abandon()
			}
		}
	}
	if !slices.ContainsFunc(a.parts, func(other *Action) bool { return !isClosed(other.done) }) {
		close(a.done)
	}
}

// succeededLocked reports whether a later action of the same group takes over, which cancelling this one's rest would stop.
func (a *Action) succeededLocked(part *Action) bool {
	return oneOf(part.status.State, wire.Preempted, wire.Cancelled) && slices.ContainsFunc(a.session.live, func(other *Action) bool {
		return other.whole != nil && other.whole != a && slices.Equal(other.whole.embodiments, a.embodiments)
	})
}
