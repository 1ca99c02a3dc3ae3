package fanout

import (
	"bytes"
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

const defaultStaleAfter = 200 * time.Millisecond

// SourceConfig declares an observation channel.
type SourceConfig struct {
	Name            string
	Class           wire.LossClass
	MaxPayloadBytes int
	// RateHz is the rate that the manifest declares.
	RateHz float64
	// StaleAfter is the manifest's stale_after_ms, by default two periods. No new reader gets an
	// older frame, and a reliable channel that cannot deliver for this long is degraded.
	StaleAfter time.Duration
}

// Source is an observation channel. Every payload is a keyframe: it can be read alone.
type Source struct {
	hub    *Hub
	config SourceConfig
	shared topic.Shared // nil if every reader needs a copy
	// maxDirect is how many sessions may read shared in place. Further ones get copies.
	maxDirect int
	free      func()
	spare     sync.Pool // of *[]byte, for copies of large payloads

	wanted              atomic.Bool
	changed, wakeFollow chan struct{}

	routing struct { // under Hub.routing
		subscribers []*subscription
		taps        []*tap
		tracks      []*track
		latest      *frame
		seq         uint64
		stale       bool
		probe       *topic.Reader // looks at a topic that another process writes
	}
}

// AddSource declares a channel whose frames the caller publishes.
func (h *Hub) AddSource(config SourceConfig) *Source {
	config.StaleAfter = cmp.Or(config.StaleAfter, time.Duration(2*periodNS(config.RateHz)), defaultStaleAfter)
	s := &Source{hub: h, config: config, free: func() {}, changed: make(chan struct{}, 1), wakeFollow: make(chan struct{}, 1)}
	h.sources[config.Name] = s
	return s
}

// Wanted says whether any session reads the channel, or in lockstep whether any lacks
// the present tick's frame. It is one atomic load. While it is false, publish nothing.
func (s *Source) Wanted() bool { return s.wanted.Load() }

// Changed fires, for one listener, when Wanted may have changed or a new reader found
// no fresh frame. If Wanted is then true, publish at once.
func (s *Source) Changed() <-chan struct{} { return s.changed }

// Publish sends a frame captured at a monotonic time. It copies the payload and never
// waits for a reader. On a reliable channel it is a change, which every reader gets.
func (s *Source) Publish(capturedNS int64, payload []byte) error {
	return s.publish(capturedNS, payload, s.config.Class == wire.Reliable)
}

// Refresh is Publish for a reliable channel's periodic frames, which tell of no change.
// A reader that is behind, or has a lower rate, is spared them.
func (s *Source) Refresh(capturedNS int64, payload []byte) error {
	return s.publish(capturedNS, payload, false)
}

func (s *Source) publish(capturedNS int64, payload []byte, essential bool) error {
	f, err := s.copyFrame(capturedNS, payload)
	if err != nil {
		return err
	}
	defer f.release()
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	if s.hasReaders() {
		s.routing.seq++
		f.seq = s.routing.seq
		s.offer(f, essential)
	}
	return nil
}

func (s *Source) copyFrame(capturedNS int64, payload []byte) (*frame, error) {
	if len(payload) > s.config.MaxPayloadBytes {
		return nil, fmt.Errorf("channel %s: %d bytes: %w", s.config.Name, len(payload), bindings.ErrFrameTooLarge)
	}
	if len(payload) <= topic.MaxSlotPayloadBytes {
		return newFrame(capturedNS, bytes.Clone(payload), nil), nil
	}
	buffer, _ := s.spare.Get().(*[]byte)
	if buffer == nil {
		buffer = new([]byte)
	}
	*buffer = append((*buffer)[:0], payload...)
	return newFrame(capturedNS, *buffer, func() { s.spare.Put(buffer) }), nil
}

// SetStale tells the channel's present and future readers that its source has fallen silent, or recovered.
func (s *Source) SetStale(stale bool) {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	if s.routing.stale == stale {
		return
	}
	s.routing.stale = stale
	for _, sub := range s.routing.subscribers {
		sub.tellStale()
	}
}

func (s *Source) offer(f *frame, essential bool) {
	s.retain(f)
	for _, sub := range s.routing.subscribers {
		sub.offer(f, essential)
	}
	if s.routing.probe == nil { // else only AuditDirect sees every frame
		s.record(f)
	}
}

func (s *Source) hasReaders() bool { return len(s.routing.subscribers)+len(s.routing.tracks) > 0 }

func (s *Source) retain(f *frame) {
	if f != nil {
		f.hold()
	}
	s.routing.latest.release()
	s.routing.latest = f
}

// current is the frame with which a reader may start, or nil.
func (s *Source) current(session *Session) *frame {
	s.probeTopic()
	f := s.routing.latest
	switch {
	case f == nil || s.routing.stale:
		return nil
	case s.hub.config.Lockstep || s.config.Class == wire.Reliable:
		return f // every change was published, so it still holds
	case f.capturedNS < session.originNS || rt.Now()-f.capturedNS > int64(s.config.StaleAfter):
		return nil
	}
	return f
}

// noteDemand follows any change of the subscribers or of what they are owed.
func (s *Source) noteDemand() {
	wanted := s.hasReaders()
	if s.hub.config.Lockstep {
		wanted = s.owesTick()
	} else if !wanted && s.shared == nil {
		s.retain(nil) // nobody keeps it up to date from now on
	}
	if s.wanted.Swap(wanted) != wanted {
		signal(s.changed)
	}
}
