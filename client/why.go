package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/advice"
	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/wire"
)

// ActionError reports an action that ended without completing.
type ActionError struct {
	Type   string
	Status wire.ActionStatus
}

func (e *ActionError) Error() string {
	return fmt.Sprintf("%s ended %s: %s", e.Type, e.Status.State, explain(cmp.Or(string(e.Status.Reason), "no reason was given"), e.Status.Detail))
}

// explain has the cause first, then what to do, and the protocol's word for it last.
func explain(why, detail string) string {
	cause, remedy := advice.For(why, detail)
	remedy = strings.Replace(remedy, "keep_alive()", "KeepAlive", 1) // the advice has Python's name
	return printable.Text(advice.Join("; ", cause, remedy) + " (" + why + ")")
}

// refusedError is a *wire.Error in plain words.
type refusedError struct {
	actionType string
	refusal    *wire.Error
}

func (e refusedError) Unwrap() error { return e.refusal }

func (e refusedError) Error() string {
	return e.actionType + " was refused: " + explain(e.refusal.Message, e.refusal.Data.Detail)
}

func explainRefusal(actionType string, err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusedError{actionType, refusal}
	}
	return fmt.Errorf("%s: %w", actionType, err)
}

// whyPatience bounds the wait for the world's answer.
const whyPatience = 250 * time.Millisecond

// Why says in one line what each of the session's embodiments is doing or, if nothing, why: the words of `awp-edge status`.
// It takes a round trip, and is no sign of life. If the world does not answer in 250 ms, it says what the session knows.
func (s *Session) Why() string {
	return printable.Text(s.why()) // another agent may have worded an e-stop's reason
}

func (s *Session) why() string {
	var reasons []string
	for _, answer := range s.askWhy() {
		reasons = append(reasons, answer.Embodiment+": "+answer.Text)
	}
	if err := s.Err(); err != nil {
		return err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(reasons) > 0:
		return strings.Join(append(reasons, s.doingLocked()), " | ")
	case s.link.ctx.Err() != nil:
		return "the connection to the world is lost, and the session is being resumed"
	case s.eStopped:
		return advice.Join(": ", "the e-stop is engaged", s.eStopReason) + "; " + advice.Release
	case len(s.live) == 0 && s.lastFailure != nil:
		return "no action is live; the last one: " + s.lastFailure.Error()
	}
	return s.doingLocked()
}

// askWhy does not ask a world that lacks the method, which would take the question for a sign of life.
func (s *Session) askWhy() []wire.Answer {
	if s.manifest.Extensions[wire.MethodWhy] == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, whyPatience)
	defer cancel()
	var result wire.WhyResult
	if data, err := s.linkNow().call(ctx, wire.MethodWhy, struct{}{}, nil); err != nil || json.Unmarshal(data, &result) != nil {
		return nil
	}
	return result.Why
}

func (s *Session) doingLocked() string {
	if len(s.embodiments) == 0 {
		return "this session only observes"
	}
	if len(s.live) == 0 {
		return "no action is live"
	}
	doing := make([]string, len(s.live))
	for i, action := range s.live {
		doing[i] = describe(action.actionType, &action.status)
	}
	if s.lockstep {
		doing = append(doing, "time moves only by Tick")
	}
	return strings.Join(doing, "; ")
}

func describe(actionType string, status *wire.ActionStatus) string {
	switch stream := status.Stream; {
	case status.State == "":
		return actionType + " is being submitted"
	case status.State == wire.PendingApproval:
		return actionType + " waits for an operator's approval"
	case stream != nil:
		return fmt.Sprintf("%s is %s: %d setpoints applied, %d clamped or refused by a limit", actionType, status.State, stream.FramesApplied, stream.ClampedCount)
	case status.Clamped:
		return fmt.Sprintf("%s is %s, clamped by a limit", actionType, status.State)
	}
	return fmt.Sprintf("%s is %s", actionType, status.State)
}
