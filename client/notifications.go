package client

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/awp-edge/awp-edge/wire"
)

const maxEvents = 256

// Events delivers the world's events, each once and in order. It is never closed.
// Beyond 256 unread events the oldest are dropped, and counted in the debug log.
func (s *Session) Events() <-chan wire.Event { return s.events }

// notified runs on the link's reader. An error costs the connection.
func (s *Session) notified(method string, params json.RawMessage) error {
	switch method {
	case wire.MethodObsFrame:
		return s.takeInlineFrame(params)
	case wire.MethodActionStatus:
		return taking(s.takeStatus)(params)
	case wire.MethodEvent:
		return taking(s.takeEvent)(params)
	case wire.MethodSessionState:
		return taking(s.takeSessionState)(params)
	}
	return nil
}

func (s *Session) takeInlineFrame(params json.RawMessage) error {
	var frame wire.Frame
	if err := wire.DecodeInlineFrame(params, &frame); errors.Is(err, wire.ErrFrameIntegerRange) {
		return errIntegerRange
	} else if err != nil { // AWP-DAT-010
		s.log.Warn().Err(err).Msg("dropped a frame")
	} else if channel := s.channelByID(frame.ChannelID); channel != nil {
		channel.deliver(&frame)
	}
	return nil
}

func (s *Session) takeStatus(status *wire.ActionStatus) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses.add(status.StatusSeq)
	for _, action := range s.live {
		if action.id == status.ActionID {
			action.updateLocked(status)
			break
		}
	}
	s.announceLocked()
	return nil
}

func (s *Session) takeEvent(event *wire.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.statuses.add(event.StatusSeq) {
		return nil
	}
	s.announceLocked()
	if event.Event == wire.EventEStopEngaged || event.Event == wire.EventEStopReleased {
		s.eStopped = event.Event == wire.EventEStopEngaged
		s.eStopReason, _ = event.Detail["reason"].(string)
	}
	if len(s.events) == cap(s.events) {
		select {
		case <-s.events:
			if s.droppedEvents++; s.droppedEvents&(s.droppedEvents-1) == 0 {
				s.log.Debug().Uint64("dropped", s.droppedEvents).Msg("nobody reads the session's events")
			}
		default:
		}
	}
	s.events <- *event // has room, since all senders hold mu
	return nil
}

func (s *Session) takeSessionState(status *wire.SessionStatus) error {
	s.mu.Lock()
	s.statuses.add(status.StatusSeq)
	s.announceLocked()
	s.mu.Unlock()
	if status.State == wire.SessionStateClosed && !s.closing.Load() {
		s.end(fmt.Errorf("the world closed it (%s)", status.Reason))
	}
	return nil
}

func (s *Session) lastStatusSeq() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statuses.last
}

// statusSequence tells new notifications from redelivered ones (AWP-LIF-009).
type statusSequence struct {
	last  uint64          // all up to here have been processed
	ahead map[uint64]bool // processed beyond a gap, as when a result overtakes a notification
}

// maxAhead is how long a gap may stay open before the missing numbers are given up.
const maxAhead = 1024

// add reports whether seq is new.
func (q *statusSequence) add(seq uint64) bool {
	if seq <= q.last || q.ahead[seq] {
		return false
	}
	if len(q.ahead) >= maxAhead || q.ahead == nil {
		for other := range q.ahead {
			q.last = max(q.last, other)
		}
		q.ahead = map[uint64]bool{}
	}
	q.ahead[seq] = true
	for q.ahead[q.last+1] {
		q.last++
		delete(q.ahead, q.last)
	}
	return true
}
