package fanout

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// maxSamples bounds a window's memory, and the time that the control thread spends sorting it.
	maxSamples = 256
	// hoardAfter is how long a sender may hold one frame before it is named.
	hoardAfter = time.Second
)

// window holds the latencies since the last Measure: all of them, or a uniform sample.
type window struct {
	count   uint64
	maxNS   int64
	samples []int64
}

type meter struct {
	frames uint64
	window window
	// Of the last window:
	rateHz  float64
	latency *wire.LatencyStats
}

func (m *meter) count(latencyNS int64) {
	w := &m.window
	latencyNS = min(max(latencyNS, 0), 1<<53-1) // a command's time is the agent's word
	m.frames++
	w.count++
	w.maxNS = max(w.maxNS, latencyNS)
	if len(w.samples) < maxSamples {
		w.samples = append(w.samples, latencyNS)
	} else if i := rand.Uint64N(w.count); i < maxSamples {
		w.samples[i] = latencyNS
	}
}

// summarize merges windows, in which each sample stands for an equal share of its window's frames.
func summarize(windows ...window) *wire.LatencyStats {
	type weighted struct {
		ns     int64
		frames float64
	}
	var stats wire.LatencyStats
	var samples []weighted
	for _, w := range windows {
		stats.Count, stats.Max = stats.Count+w.count, max(stats.Max, w.maxNS)
		for _, ns := range w.samples {
			samples = append(samples, weighted{ns, float64(w.count) / float64(len(w.samples))})
		}
	}
	if stats.Count == 0 {
		return nil
	}
	slices.SortFunc(samples, func(a, b weighted) int { return cmp.Compare(a.ns, b.ns) })
	below := 0.0
	for _, sample := range samples {
		if below < 0.5*float64(stats.Count) {
			stats.P50 = sample.ns
		}
		if below < 0.95*float64(stats.Count) {
			stats.P95 = sample.ns
		}
		below += sample.frames
	}
	return &stats
}

// Measure fills in the observation, per-channel and command latencies since the last call.
func (s *Session) Measure(into *wire.Telemetry) {
	type reading struct {
		meter   *meter
		id      uint16
		command bool
		window  window
		latency *wire.LatencyStats
	}
	var readings []reading
	s.hub.routing.Lock()
	for _, sub := range s.routing.subscriptions {
		readings = append(readings, reading{meter: &sub.meter, id: sub.grant.ID})
	}
	for _, c := range s.routing.commands {
		readings = append(readings, reading{meter: &c.routing.meter, command: true})
	}
	now := rt.Now()
	seconds := time.Duration(max(now-s.routing.measuredNS, 1)).Seconds()
	s.routing.measuredNS = now
	for i, r := range readings {
		readings[i].window, r.meter.window = r.meter.window, window{}
	}
	s.hub.routing.Unlock()

	var observations, commands []window
	for i := range readings {
		r := &readings[i]
		if r.latency = summarize(r.window); r.command {
			commands = append(commands, r.window)
		} else if r.latency != nil {
			if into.Channels == nil {
				into.Channels = map[uint16]wire.LatencyStats{}
			}
			observations, into.Channels[r.id] = append(observations, r.window), *r.latency
		}
	}
	into.ObservationLatency, into.CommandLatency = summarize(observations...), summarize(commands...)

	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	for _, r := range readings {
		r.meter.rateHz, r.meter.latency = float64(r.window.count)/seconds, r.latency
	}
}

// Stats describes the open sessions, by id. It may wait for a sensor, so the control thread does not call it.
func (h *Hub) Stats() []status.SessionFrames {
	hoarders := h.directHoarders()
	var all []status.SessionFrames
	h.routing.Lock()
	for s := range h.routing.sessions {
		if s.routing.closedNS == 0 {
			all = append(all, s.stats(hoarders))
		}
	}
	h.routing.Unlock()
	slices.SortFunc(all, func(a, b status.SessionFrames) int { return cmp.Compare(a.ID, b.ID) })
	for _, session := range all {
		slices.SortFunc(session.Channels, func(a, b status.Channel) int { return cmp.Compare(a.ID, b.ID) })
	}
	return all
}

type hoarder struct{ channel, sessionID string }

func (h *Hub) directHoarders() map[hoarder]bool {
	hoarders := map[hoarder]bool{}
	for name, source := range h.sources {
		if writer, ok := source.shared.(*topic.Writer); ok {
			for _, reader := range writer.Readers() {
				sessionID, _, _ := strings.Cut(reader.Name, " ")
				hoarders[hoarder{name, sessionID}] = reader.Hoarding
			}
		}
	}
	return hoarders
}

func (s *Session) stats(hoarders map[hoarder]bool) status.SessionFrames {
	stats := status.SessionFrames{ID: s.id, Agent: s.agent, Suspended: s.routing.inline == nil, DroppedEvents: s.routing.droppedEvents}
	for name, sub := range s.routing.subscriptions {
		channel := status.Channel{
			ID: sub.grant.ID, Name: name, Direct: sub.tap != nil, GrantedHz: sub.grant.RateHz,
			RateHz: sub.meter.rateHz, Latency: sub.meter.latency, Frames: sub.meter.frames,
			Dropped: sub.dropped, Queued: len(sub.queue), Degraded: sub.degraded, Stale: sub.source.routing.stale,
		}
		if f := sub.feed; f != nil {
			channel.Binding = f.binding
			channel.Hoarding = hoarders[hoarder{name, s.id}] || f.routing.lent != nil && rt.Now()-f.routing.lentNS > int64(hoardAfter)
		}
		if sub.granted {
			stats.Channels = append(stats.Channels, channel)
		}
	}
	for name, c := range s.routing.commands {
		if c.routing.granted {
			stats.Channels = append(stats.Channels, status.Channel{
				ID: c.routing.id, Name: name, Command: true, Binding: c.routing.binding, Direct: c.routing.direct,
				RateHz: c.routing.meter.rateHz, Latency: c.routing.meter.latency, Frames: c.routing.meter.frames, Dropped: c.routing.dropped,
			})
		}
	}
	return stats
}
