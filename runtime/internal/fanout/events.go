package fanout

import (
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	watchInterval = 25 * time.Millisecond
	// maxStreamEvents bounds what a storm of connections can queue. A channel's events are bounded by its frames.
	maxStreamEvents = 1024
)

// EventKind says what happened.
type EventKind string

// The kinds of event. The first two call for the protocol's channel_degraded.
const (
	// ChannelDegraded means that a reliable or per-tick channel cannot deliver (AWP-SAF-009).
	ChannelDegraded EventKind = "channel_degraded"
	// ChannelStale means that the source has fallen silent.
	ChannelStale     EventKind = "channel_stale"
	ChannelRecovered EventKind = "channel_recovered"
	StreamAttached   EventKind = "stream_attached"
	StreamLost       EventKind = "stream_lost"
)

// Event is news about one session. It is also noted in that session's log.
type Event struct {
	Kind      EventKind `json:"event"`
	SessionID string    `json:"session_id"`
	Channel   string    `json:"channel,omitempty"`
	Binding   string    `json:"binding,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	// Cause is why a stream was lost, and nil for an orderly hang-up.
	Cause error `json:"-"`
}

func (s *Session) emit(event Event) {
	h := s.hub
	event.SessionID = s.id
	s.log.Note(s.clockNS(), event)
	if event.Channel == "" && !errors.Is(event.Cause, wire.ErrFrameIntegerRange) && len(h.routing.events) >= maxStreamEvents {
		s.routing.droppedEvents++
		return
	}
	h.routing.events = append(h.routing.events, event)
	signal(h.wakeWatch)
}

func (sub *subscription) degrade(why string) {
	if !sub.degraded {
		sub.degraded = true
		sub.session.emit(Event{Kind: ChannelDegraded, Channel: sub.grant.Name, Detail: why})
	}
}

func (sub *subscription) recover() {
	if sub.degraded {
		sub.degraded = false
		sub.session.emit(Event{Kind: ChannelRecovered, Channel: sub.grant.Name})
	}
}

func (sub *subscription) tellStale() {
	event := Event{Kind: ChannelRecovered, Channel: sub.grant.Name}
	if sub.source.routing.stale {
		event.Kind, event.Detail = ChannelStale, "its source delivers no frames"
	}
	sub.session.emit(event)
}

// watch delivers events and runs the timeouts. It sleeps while there is no session.
func (h *Hub) watch() {
	timer := time.NewTimer(watchInterval)
	timer.Stop() // sources are still being declared until the first Open
	for {
		select {
		case <-timer.C:
		case <-h.wakeWatch:
		case <-h.running.Done():
			return
		}
		h.routing.Lock()
		h.runTimeouts(rt.Now())
		events, busy := h.routing.events, len(h.routing.sessions) > 0
		h.routing.events = nil
		h.routing.Unlock()
		for _, event := range events {
			if h.config.OnEvent != nil {
				h.config.OnEvent(event)
			}
		}
		if busy {
			timer.Reset(watchInterval)
		}
	}
}

func (h *Hub) runTimeouts(nowNS int64) {
	for _, source := range h.sources {
		source.expireTaps(nowNS)
		if source.config.Class != wire.Reliable || h.config.Lockstep {
			continue
		}
		overdueNS := nowNS - int64(source.config.StaleAfter)
		for _, sub := range source.routing.subscribers {
			if sub.feed == nil && sub.downNS < overdueNS {
				sub.degrade("its connection is lost")
			} else if len(sub.queue) > 0 && sub.queue[0].readyNS < overdueNS {
				sub.degrade("its reader has stalled")
			}
		}
	}
	for s := range h.routing.sessions {
		if s.routing.closedNS != 0 && nowNS-s.routing.closedNS >= int64(logLinger) {
			s.endLog()
		}
	}
}
