package fanout

import (
	"fmt"
	"math"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// AddTopic declares a latest-wins channel of small frames that another process writes. The hub takes two
// of its reader places, and is woken only while a session needs copies. Give every frame to AuditDirect.
func (h *Hub) AddTopic(config SourceConfig, shared topic.Shared) (*Source, error) {
	reader, err := topic.Subscribe(shared, sendersName)
	if err != nil {
		return nil, fmt.Errorf("channel %s: %w", config.Name, err)
	}
	probe, err := topic.Subscribe(shared, sendersName)
	if err != nil {
		reader.Close()
		return nil, fmt.Errorf("channel %s: %w", config.Name, err)
	}
	config.Class = wire.LatestWins
	s := h.AddSource(config)
	s.shared, s.maxDirect, s.routing.probe = shared, math.MaxInt, probe
	s.free = func() { reader.Close(); probe.Close() }
	h.workers.Go(func() { s.follow(reader) })
	return s, nil
}

// follow copies the topic's frames to the sessions that cannot read it in place.
func (s *Source) follow(reader *topic.Reader) {
	running := s.hub.running
	timer := time.NewTimer(0)
	for running.Err() == nil {
		if wait := s.untilCopyIsDue(); wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.wakeFollow:
			case <-running.Done():
			}
			continue
		}
		var received bindings.Received
		if err := reader.Receive(running, 0, &received); err != nil {
			if running.Err() == nil {
				s.hub.config.Logger.Debug().Err(err).Str("channel", s.config.Name).Msg("the topic has ended")
			}
			return
		}
		s.hub.routing.Lock()
		s.takeFromTopic(&received)
		if s.routing.latest != nil && rt.Now()-s.routing.latest.capturedNS <= int64(s.config.StaleAfter) {
			s.offer(s.routing.latest, false)
		}
		s.hub.routing.Unlock()
	}
}

// untilCopyIsDue lets a 1 kHz topic that is read at 10 Hz cost little more than ten wake-ups a second.
func (s *Source) untilCopyIsDue() time.Duration {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	wait, now := time.Hour, rt.Now()
	for _, sub := range s.routing.subscribers {
		if sub.feed != nil && sub.tap == nil {
			wait = min(wait, time.Duration(sub.dueNS-now-periodNS(s.config.RateHz)))
		}
	}
	return wait
}

// probeTopic brings latest up to date. It copies one small slot and never waits.
func (s *Source) probeTopic() {
	if s.routing.probe == nil {
		return
	}
	var received bindings.Received
	if ok, _ := s.routing.probe.Poll(&received); ok {
		s.takeFromTopic(&received)
	}
}

func (s *Source) takeFromTopic(received *bindings.Received) {
	if received.Seq <= s.routing.seq {
		return
	}
	f := newFrame(received.MonoTimeNS, received.Payload, nil)
	f.seq, s.routing.seq = received.Seq, received.Seq
	s.retain(f)
	f.release()
}
