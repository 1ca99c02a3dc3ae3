package webrtc

import (
	"cmp"
	"context"
	"sync"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// sender writes from the caller's goroutine where it may. A latest-wins frame that
// would have to wait goes into a slot, where the next one replaces it.
type sender struct {
	agent   *agent
	channel bindings.Channel
	outlet  *outlet

	mu       sync.Mutex
	slot     wire.Frame
	filled   bool
	draining bool
}

func (s *sender) Send(ctx context.Context, frame *wire.Frame) error {
	own := *frame
	if err := cmp.Or(s.agent.Err(), ctx.Err()); err != nil {
		return err
	}
	if own.ChannelID = s.channel.ID; own.EncodedLen() > s.agent.maxFrameBytes {
		return bindings.ErrFrameTooLarge
	}
	if s.channel.Class == wire.Reliable {
		if err := s.outlet.Ready(ctx); err != nil {
			return err
		}
		return s.outlet.Write(ctx, &own)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.draining && own.EncodedLen() <= maxPieceBytes && !s.outlet.full() {
		return s.outlet.Write(ctx, &own)
	}
	own.Payload = append(s.slot.Payload[:0], own.Payload...)
	s.slot, s.filled = own, true
	if !s.draining {
		s.draining = true
		go s.drain()
	}
	return nil
}

func (s *sender) drain() {
	ctx := s.agent.link.ended
	for frame := (wire.Frame{}); s.outlet.Ready(ctx) == nil; {
		s.mu.Lock()
		frame, s.slot = s.slot, frame
		s.draining, s.filled = s.filled, false
		more := s.draining
		s.mu.Unlock()
		if !more || s.outlet.Write(ctx, &frame) != nil {
			return
		}
	}
}
