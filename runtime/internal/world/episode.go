package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

var outcomes = []wire.Outcome{wire.OutcomeSuccess, wire.OutcomeFailure, wire.OutcomeDiscard}

func (m *Machine) markEpisode(r call) *wire.Error {
	var mark wire.Episode
	refusal, s := decode(r.params, &mark), r.conn.session
	switch starts := mark.Task != ""; {
	case refusal != nil:
		return refusal
	case r.conn.role < Agent:
		return refuse(wire.CodeForbidden, "an observer's credential cannot mark episodes")
	case starts == (mark.Outcome != "") || len(mark.Task) > maxTaskBytes:
		return refuse(wire.CodeInvalidParams, "an episode starts with a task of 1 to %d bytes, and ends with an outcome", maxTaskBytes)
	case !starts && !slices.Contains(outcomes, mark.Outcome):
		return refuse(wire.CodeInvalidParams, "the outcome is one of %v", outcomes)
	case starts && s.inEpisode:
		return refuse(wire.CodeInvalidRequest, "this session's last episode has not ended")
	case !starts && !s.inEpisode:
		return refuse(wire.CodeInvalidRequest, "this session has started no episode")
	}
	s.inEpisode = !s.inEpisode
	m.reply(r.request, wire.EpisodeResult{Recorded: m.gateway.Episode(&s.Session, m.sessionClock(s), mark)})
	return nil
}

func (m *Machine) interruptEpisode(s *session) {
	if s.inEpisode {
		m.gateway.Episode(&s.Session, m.sessionClock(s), wire.Episode{Outcome: wire.OutcomeInterrupted})
	}
}
