package client

import (
	"slices"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

// samples keeps the newest durations of a window.
type samples struct {
	count  uint64
	newest [256]int64
}

func (s *samples) add(ns int64) {
	s.newest[s.count%uint64(len(s.newest))] = max(0, ns)
	s.count++
}

// take summarises the window and starts the next. It returns nil for an empty one.
func (s *samples) take() *wire.LatencyStats {
	if s.count == 0 {
		return nil
	}
	kept := s.newest[:min(s.count, uint64(len(s.newest)))]
	slices.Sort(kept)
	s.count = 0
	return &wire.LatencyStats{Count: uint64(len(kept)), P50: kept[len(kept)/2], P95: kept[len(kept)*95/100], Max: kept[len(kept)-1]}
}

// delivery accounts for one channel's frames as they arrive.
type delivery struct {
	mu      sync.Mutex
	started bool
	lastSeq uint64
	// transitNS is receipt minus send time of the last frame, on two clocks whose offset cancels in jitter.
	transitNS    int64
	hasTransit   bool
	frames, gaps uint64
	jitterNS     int64 // summed over jitters pairs of frames
	jitters      int64
	staleness    samples
}

// add reports false for a frame that was overtaken while its channel moved (AWP-TRN-012).
func (d *delivery) add(frame *wire.Frame, receivedNS int64, clock *clock) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.started && frame.Seq <= d.lastSeq {
		return false
	}
	if d.started && frame.Flags&wire.Resync == 0 {
		d.gaps += frame.Seq - d.lastSeq - 1
	}
	d.started, d.lastSeq = true, frame.Seq
	d.frames++
	if frame.Has&wire.HasSendTime != 0 {
		transit := receivedNS - frame.SendTimeNS
		if d.hasTransit {
			d.jitterNS += max(transit-d.transitNS, d.transitNS-transit)
			d.jitters++
		}
		d.transitNS, d.hasTransit = transit, true
	}
	if clock.known.Load() {
		d.staleness.add(receivedNS + clock.offsetNS.Load() - frame.MonoTimeNS)
	}
	return true
}

func (d *delivery) take() wire.ChannelReport {
	d.mu.Lock()
	defer d.mu.Unlock()
	report := wire.ChannelReport{Frames: d.frames, Gaps: d.gaps, JitterNS: d.jitterNS / max(1, d.jitters), Staleness: d.staleness.take()}
	d.frames, d.gaps, d.jitterNS, d.jitters = 0, 0, 0, 0
	return report
}

// report sends obs.report for the time since the last one (AWP-OBS-007).
func (s *Session) report(l *link) {
	best, exchanges := s.clock.estimate()
	if exchanges == 0 { // as always in lockstep
		return
	}
	s.mu.Lock()
	now := agentNow()
	report := wire.ObsReport{
		WindowMS:        max(1, time.Duration(now-s.reportedNS).Milliseconds()),
		Sync:            wire.ClockSync{OffsetNS: s.clock.offsetNS.Load(), RTTNS: best.rttNS, Samples: uint64(exchanges)},
		Channels:        map[uint16]wire.ChannelReport{},
		DecisionLatency: s.decisions.take(),
	}
	s.reportedNS = now
	for id, channel := range s.channels {
		if window := channel.delivery.take(); window.Frames > 0 {
			report.Channels[id] = window
		}
	}
	s.mu.Unlock()
	_ = l.notify(wire.MethodObsReport, report)
}
