package client

import (
	"fmt"
	"strings"

	"github.com/awp-edge/awp-edge/wire"
)

// ActionError reports an action that ended without completing.
type ActionError struct {
	Type   string
	Status wire.ActionStatus
}

const releaseAdvice = "an operator releases it with `awp-edge estop --release`"

var reasonAdvice = map[wire.Reason]string{
	wire.ReasonEStop:          "the e-stop is engaged; " + releaseAdvice,
	wire.ReasonWatchdog:       "setpoints stopped coming; start a new stream to move again",
	wire.ReasonConnectionLost: "the world heard nothing of the policy for its watchdog time; read frames, Wait or call KeepAlive while an action runs",
	wire.ReasonSafeState:      "the world's watchdog tripped before it began",
	wire.ReasonStaleIntent:    "the observation that it relied on grew too old while it waited; see Request.BasisNS",
}

func (e *ActionError) Error() string {
	text := fmt.Sprintf("%s ended %s", e.Type, e.Status.State)
	if e.Status.Reason != "" {
		text += fmt.Sprintf(" (%s)", e.Status.Reason)
	}
	for _, more := range []string{e.Status.Detail, reasonAdvice[e.Status.Reason]} {
		if more != "" {
			text += ": " + more
		}
	}
	return text
}

func explainRefusal(actionType string, err error) error {
	switch wire.CodeOf(err) {
	case 0:
		return fmt.Errorf("%s: %w", actionType, err)
	case wire.CodeStaleIntent:
		return fmt.Errorf("%s was refused: %w; read a fresh frame just before submitting", actionType, err)
	case wire.CodeEStopActive:
		if !strings.Contains(err.Error(), "--release") {
			return fmt.Errorf("%s was refused: %w; %s", actionType, err, releaseAdvice)
		}
	}
	return fmt.Errorf("%s was refused: %w", actionType, err)
}

// Why says in one line why the robot does not move, or what it is doing.
func (s *Session) Why() string {
	if err := s.Err(); err != nil {
		return err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.link.ctx.Err() != nil:
		return "the connection to the world is lost, and the session is being resumed"
	case s.eStopped && s.eStopReason != "":
		return fmt.Sprintf("the e-stop is engaged (%s); %s", s.eStopReason, releaseAdvice)
	case s.eStopped:
		return reasonAdvice[wire.ReasonEStop]
	case len(s.embodiments) == 0:
		return "this session only observes"
	case len(s.live) == 0 && s.lastFailure != nil:
		return "no action is live; the last one: " + s.lastFailure.Error()
	case len(s.live) == 0:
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
