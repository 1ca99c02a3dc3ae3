package fanout

import (
	"context"
	"slices"
)

// Tick is a moment of a lockstep world.
type Tick struct {
	Number    uint64
	SimTimeNS int64
	// ClockNS is the world clock.
	ClockNS int64
}

type lockstep struct {
	tick Tick
	// moment counts BeginTick, since a reset may repeat a tick's number. It is the seq of the tick's frames.
	moment   uint64
	progress chan struct{} // closed when a Flush should look again; nil if none waits
}

// BeginTick makes a new moment the present, after an advance or a reset. One goroutine runs a lockstep world:
//
//	at the start:        BeginTick
//	on TickOwed:         publish
//	on advance or reset: publish; step; BeginTick; publish; Flush
//
// To publish is to call PublishTick on each source that is Wanted. Every session that is not
// suspended then gets exactly one frame of that moment on each of its channels.
func (h *Hub) BeginTick(tick Tick) {
	h.routing.Lock()
	defer h.routing.Unlock()
	h.routing.lockstep.tick = tick
	h.routing.lockstep.moment++
	for _, source := range h.sources {
		source.retain(nil)
		source.noteDemand()
	}
}

// TickOwed fires when a subscription or resumption needs a frame of the present tick (AWP-TIM-009).
func (h *Hub) TickOwed() <-chan struct{} { return h.tickOwed }

// PublishTick sends the present tick's frame to the readers that lack it. It copies the payload.
func (s *Source) PublishTick(payload []byte) error {
	f, err := s.copyFrame(0, payload)
	if err != nil {
		return err
	}
	defer f.release()
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	present := &s.hub.routing.lockstep
	f.seq, f.capturedNS, f.tick = present.moment, present.tick.ClockNS, present.tick
	s.offer(f, true)
	s.noteDemand()
	return nil
}

func (s *Source) owesTick() bool {
	moment := s.hub.routing.lockstep.moment
	return slices.ContainsFunc(s.routing.subscribers, func(sub *subscription) bool { return sub.lastOffered < moment }) ||
		slices.ContainsFunc(s.routing.tracks, func(t *track) bool { return t.lastSeq < moment })
}

// lastPast is the seq after which frames are news to a reader that starts without one.
func (s *Source) lastPast() uint64 {
	if s.hub.config.Lockstep {
		return s.hub.routing.lockstep.moment - 1
	}
	return s.routing.seq
}

func (s *Source) askForFrame() {
	s.wanted.Store(true)
	signal(s.changed)
	signal(s.hub.tickOwed)
}

// Flush waits until every frame so far is with its connection, so that a result sent next follows
// the inline ones. Give ctx a deadline. Channels that miss it are degraded: their frames stay
// queued, but no Flush waits for them until they have caught up. The same goes for a recorder that is far behind.
func (h *Hub) Flush(ctx context.Context) error {
	h.routing.Lock()
	defer h.routing.Unlock()
	for {
		behind := h.behind()
		if len(behind) == 0 && !slices.ContainsFunc(h.routing.recorders, (*Recorder).behind) {
			return nil
		}
		if err := ctx.Err(); err != nil {
			for _, sub := range behind {
				sub.degrade("its reader does not keep up with the ticks")
			}
			for _, r := range h.routing.recorders {
				r.routing.stalled = r.routing.stalled || r.behind()
			}
			return err
		}
		if h.routing.lockstep.progress == nil {
			h.routing.lockstep.progress = make(chan struct{})
		}
		progress := h.routing.lockstep.progress
		h.routing.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		h.routing.Lock()
	}
}

// Clogged names a channel whose queue has no room for another tick's frame, if there is one.
func (s *Session) Clogged() (channel string) {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	for name, sub := range s.routing.subscriptions {
		if sub.full(sub.source.config.MaxPayloadBytes) {
			channel = max(channel, name)
		}
	}
	return channel
}

func (h *Hub) behind() (all []*subscription) {
	for _, source := range h.sources {
		for _, sub := range source.routing.subscribers {
			if sub.feed != nil && !sub.degraded && (len(sub.queue) > 0 || sub.feed.routing.writing) {
				all = append(all, sub)
			}
		}
	}
	return all
}

func (h *Hub) noteProgress() {
	if h.routing.lockstep.progress != nil {
		close(h.routing.lockstep.progress)
		h.routing.lockstep.progress = nil
	}
}
