package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/wire"
)

// Stop cancels every live action and waits until they have ended, with the robot
// at rest. Unlike a submitted action, it cannot be refused. In lockstep it
// returns without waiting, since braking takes ticks. The context bounds only the
// wait: the cancels are still delivered once a lost connection is resumed.
func (s *Session) Stop(ctx context.Context) error {
	s.stops.Add(1)
	s.mu.Lock()
	actions := slices.Clone(s.live)
	s.mu.Unlock()
	slices.Reverse(actions) // so that cancelling one never starts another that was queued behind it
	return s.cancel(ctx, actions...)
}

// Cancel is Stop for one action. It returns nil for one that has already ended.
func (a *Action) Cancel(ctx context.Context) error {
	a.withdrawn.Store(true)
	return a.session.cancel(ctx, a.members()...)
}

// abandon cancels an action whose caller has left.
func (a *Action) abandon() {
	if a.withdrawn.Store(true); !isClosed(a.done) {
		go func() { _ = a.Cancel(context.Background()) }()
	}
}

func (s *Session) cancel(ctx context.Context, actions ...*Action) error {
	for _, a := range actions {
		a.withdrawn.Store(true)
	}
	if err := s.deliverCancels(ctx, actions); err != nil {
		if ctx.Err() != nil {
			go func() { _ = s.deliverCancels(context.Background(), actions) }()
		}
		return err
	}
	if s.lockstep {
		return nil
	}
	for _, a := range actions {
		var ended *ActionError
		switch err := a.Wait(ctx); {
		case !isClosed(a.done), errors.Is(err, ErrClosed):
			return err
		case errors.As(err, &ended) && ended.Status.Reason == wire.ReasonAbortFailed:
			return err
		}
	}
	return nil
}

func (s *Session) deliverCancels(ctx context.Context, actions []*Action) error {
	for todo := slices.Clone(actions); ; {
		if todo = slices.DeleteFunc(todo, func(a *Action) bool { return isClosed(a.done) }); len(todo) == 0 {
			return nil
		}
		l, err := s.awaitLink(ctx)
		if err == nil {
			todo, err = s.cancelOn(ctx, l, todo)
		}
		if err != nil {
			return err
		}
	}
}

// cancelOn sends all the cancels before it reads an answer, and returns the actions that need another.
func (s *Session) cancelOn(ctx context.Context, l *link, actions []*Action) (again []*Action, err error) {
	replies, settled := make([]*reply, len(actions)), make([]bool, len(actions))
	for i, a := range actions {
		settled[i] = isClosed(a.settled)
		replies[i] = l.start(wire.MethodCancel, wire.ActionRef{ActionID: a.id}, taking(s.takeStatus))
	}
	for i, a := range actions {
		_, err := l.await(ctx, replies[i])
		switch unknown := wire.CodeOf(err) == wire.CodeActionUnknown; {
		case errors.Is(err, errLinkLost):
			again = append(again, a)
		case unknown && settled[i]:
			a.end(fmt.Errorf("%s was stopped before the world had it", a.actionType))
		case unknown: // the cancel overtook the submission
			select {
			case <-a.settled:
				again = append(again, a)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		case err != nil:
			return nil, err
		}
	}
	return again, nil
}

// EStop engages the emergency stop, which only an operator can release. On the
// robot's own machine it goes straight to the servos, so it needs no working gateway.
func (s *Session) EStop(ctx context.Context) error {
	direct := s.eStopServos(ctx)
	if direct == nil {
		return nil
	}
	if err := s.callAgain(ctx, wire.MethodEStop, wire.EStop{Reason: "asked by the policy"}, nil); err != nil {
		return fmt.Errorf("the e-stop is NOT confirmed: %w (and not directly: %v)", err, direct)
	}
	return nil
}

// eStopPatience is how long the servos get to confirm before the gateway is asked too.
const eStopPatience = time.Second

func (s *Session) eStopServos(ctx context.Context) error {
	if !s.address.local && !s.sharesDirectory.Load() {
		return errors.New("the world is not this machine's instance")
	}
	instance, err := s.address.dir.ReadInstance()
	if err == nil && instance.Arms == 0 {
		return errors.New("the instance has no servo")
	}
	var requests []*estop.Request
	for arm := range instance.Arms {
		request, failure := estop.Send(s.address.dir.EStopSocket(arm))
		if err = errors.Join(err, failure); failure == nil {
			defer request.Close()
			requests = append(requests, request)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, eStopPatience)
	defer cancel()
	for _, request := range requests {
		if err == nil {
			err = request.Confirm(ctx)
		}
	}
	return err
}
