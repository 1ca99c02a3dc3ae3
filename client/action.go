package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

// Request describes an action. Only Type is required.
type Request struct {
	Type string
	// Params is anything that encodes as a JSON object.
	Params any
	// Embodiment defaults to the first bound one that has the type.
	Embodiment string
	// Preempt defaults to the type's first policy.
	Preempt wire.Preemption
	// Deadline bounds the action's whole life, from the world's receipt.
	Deadline time.Duration
	// ValidFor bounds the time from now until it begins.
	ValidFor time.Duration
	// BasisNS is the capture time of the observation that the action relies on.
	// The default is that of the newest frame that the policy has read, or NoBasis
	// for an action that needs approval, unless the world requires one.
	BasisNS int64
}

// NoBasis is the BasisNS of an action that relies on no observation, and so cannot go stale while it waits.
const NoBasis = -1

const (
	// maxParamsBytes keeps a submission within 256 KiB. At a larger message awp-edge hangs up.
	maxParamsBytes = 255 << 10
	// maxLostSubmissions bounds the resending of a submission that may itself be what costs the connection.
	maxLostSubmissions = 3
)

// Action is a submitted action. Its methods are safe for concurrent use.
type Action struct {
	session    *Session
	id         string
	actionType string
	withdrawn  atomic.Bool   // it must not be sent, nor sent again
	settled    chan struct{} // closed when Submit will send it no more
	done       chan struct{}
	// A group's action has a part for each of its embodiments, of which it is the whole.
	parts       []*Action
	embodiments []string
	whole       *Action

	// Guarded by session.mu. Err is fixed once done is closed.
	status wire.ActionStatus
	err    error
	failed *Action // the first part to fail
}

// Submit asks for an action and returns once it is admitted. A refusal wraps a
// *wire.Error. If the context ends first, the action is cancelled. The action
// runs at most once, even if the connection is lost meanwhile.
func (s *Session) Submit(ctx context.Context, request Request) (*Action, error) {
	return s.submitTogether(ctx, []Request{request})
}

func (s *Session) newActionLocked(request Request, submit *wire.Submit) *Action {
	s.submitted++
	a := &Action{session: s, id: "a" + strconv.FormatUint(s.submitted, 10), actionType: request.Type, settled: make(chan struct{}), done: make(chan struct{})}
	submit.ActionID, a.status.ActionID = a.id, a.id
	s.live = append(s.live, a)
	if request.BasisNS == 0 && submit.BasisNS != nil {
		s.decisions.add(agentNow() - s.basis.readNS.Load())
	}
	return a
}

func (a *Action) send(ctx context.Context, submit *wire.Submit) error {
	defer close(a.settled)
	err := a.admit(ctx, submit)
	if err == nil {
		return nil
	}
	err = explainRefusal(a.actionType, err)
	if wire.CodeOf(err) == 0 && ctx.Err() != nil || errors.Is(err, errLinkLost) { // the world may have it
		a.abandon()
	} else {
		a.end(err)
	}
	return err
}

// Do submits an action and waits for it to complete. If the context ends first, the action is cancelled.
func (s *Session) Do(ctx context.Context, actionType string, params any) error {
	action, err := s.Submit(ctx, Request{Type: actionType, Params: params})
	if err != nil {
		return err
	}
	if err = action.Wait(ctx); err != nil {
		action.abandon()
	}
	return err
}

func (s *Session) compose(request Request) (*wire.Submit, error) {
	embodiment, err := s.performer(request)
	if err != nil {
		return nil, err
	}
	params, err := json.Marshal(request.Params)
	if err != nil {
		return nil, fmt.Errorf("the params of %s: %w", request.Type, err)
	}
	if len(params) > maxParamsBytes {
		return nil, fmt.Errorf("the params of %s have %d bytes as JSON; the limit is %d", request.Type, len(params), maxParamsBytes)
	}
	if string(params) == "null" {
		params = []byte("{}")
	}
	submit := &wire.Submit{Type: request.Type, Params: params, EmbodimentID: embodiment, Preempt: request.Preempt}
	if request.Deadline != 0 {
		submit.DeadlineMS = max(1, request.Deadline.Milliseconds())
	}
	if request.ValidFor != 0 && !s.lockstep {
		submit.ValidUntilNS = new(max(0, s.Now()+int64(request.ValidFor)))
	}
	if basis := s.basisOf(request); basis != NoBasis {
		submit.BasisNS = &basis
	}
	return submit, nil
}

// basisOf spares an action that awaits approval a basis, which would go stale before any person could decide.
func (s *Session) basisOf(request Request) int64 {
	if request.BasisNS != 0 {
		return request.BasisNS
	}
	declared, _ := s.findActionType(request.Type)
	if declared.RequiresApproval && s.manifest.SafetyPolicy.Vendor[wire.VendorPrefix+"require_basis"] != true {
		return NoBasis
	}
	return s.basis.capturedNS.Load()
}

// performer picks the embodiment for a request, and refuses what was not granted (AWP-AGT-003).
func (s *Session) performer(request Request) (string, error) {
	if granted := s.Granted().ActionTypes; !slices.Contains(granted, request.Type) {
		if _, err := s.findActionType(request.Type); err != nil {
			return "", err
		}
		return "", fmt.Errorf("%s is not granted to this session, which binds [%s] and may submit [%s]",
			request.Type, strings.Join(s.embodiments, ", "), strings.Join(granted, ", "))
	}
	for _, id := range s.embodiments {
		embodiment, _ := s.findEmbodiment(id)
		if oneOf(request.Embodiment, "", id) && slices.Contains(embodiment.ActionTypes, request.Type) {
			return id, nil
		}
	}
	return "", fmt.Errorf("this session binds no embodiment %q that can %s", request.Embodiment, request.Type)
}

// maxRateWait bounds how long one submission waits for the world's max_action_rate_hz.
const maxRateWait = time.Second

// rateWait is the pause that a refusal for submitting too soon asks for, and otherwise zero.
func rateWait(err error) time.Duration {
	var refusal *wire.Error
	if errors.As(err, &refusal) && refusal.Code == wire.CodeEnvelopeExceeded && refusal.Data.Retryable {
		return milliseconds(refusal.Data.RetryAfterMS)
	}
	return 0
}

func (a *Action) admit(ctx context.Context, submit *wire.Submit) error {
	s := a.session
	for waited, lost := time.Duration(0), 0; ; {
		l, err := s.awaitLink(ctx)
		switch {
		case a.statusNow().State != "": // the replay reported it
			return nil
		case err != nil:
			return err
		case a.withdrawn.Load():
			return errors.New("stopped before the world had it")
		}
		_, err = l.call(ctx, wire.MethodSubmit, submit, taking(s.takeStatus))
		if wait := rateWait(err); wait > 0 && wait <= maxRateWait-waited && !s.lockstep {
			if waited += wait; !sleep(ctx, wait) {
				return ctx.Err()
			}
		} else if !errors.Is(err, errLinkLost) {
			return err
		} else if lost++; lost == maxLostSubmissions {
			return fmt.Errorf("given up after %d tries: %w", lost, err)
		}
	}
}

// ID names the action in the session.
func (a *Action) ID() string { return a.id }

// Status is the newest that the world reported.
func (a *Action) Status() wire.ActionStatus {
	a.session.KeepAlive()
	return a.statusNow()
}

func (a *Action) statusNow() wire.ActionStatus {
	a.session.mu.Lock()
	defer a.session.mu.Unlock()
	return a.speakerLocked().status
}

// Wait returns nil when the action completes, and an *ActionError when it ends
// otherwise. In lockstep an action runs only while Tick is called.
func (a *Action) Wait(ctx context.Context) error {
	a.session.activity.waiting.Add(1)
	defer a.session.activity.waiting.Add(-1)
	select {
	case <-a.done:
		return a.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *Action) updateLocked(status *wire.ActionStatus) {
	if status.StatusSeq <= a.status.StatusSeq {
		return
	}
	switch a.status = *status; {
	case status.State == wire.Completed:
		a.endLocked(nil)
	case status.State.Terminal():
		a.endLocked(&ActionError{Type: a.actionType, Status: *status})
	}
}

func (a *Action) end(err error) {
	a.session.mu.Lock()
	defer a.session.mu.Unlock()
	a.endLocked(err)
}

func (a *Action) endLocked(err error) {
	s := a.session
	if i := slices.Index(s.live, a); i >= 0 {
		s.live = slices.Delete(s.live, i, i+1)
		a.err, s.lastFailure = err, err
		close(a.done)
		if a.whole != nil {
			a.whole.partEndedLocked(a)
		}
		s.announceLocked()
	}
}
