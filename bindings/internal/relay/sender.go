package relay

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// NewSender sends a command channel through an outlet, which lives as long as the connection. The
// binding must drop its connection once Done is closed, so that a blocked Write returns.
func (a *Agent) NewSender(channel bindings.Channel, maxFrameBytes int, outlet Outlet) bindings.Sender {
	s := &sender{agent: a, channel: channel, maxFrameBytes: maxFrameBytes, outlet: outlet}
	if channel.Class != wire.Reliable {
		s.filled = make(chan struct{}, 1)
		go s.drain()
	}
	return s
}

// sender writes a reliable frame from the caller's goroutine. A latest-wins frame
// waits in a slot, where a newer one replaces it.
type sender struct {
	agent         *Agent
	channel       bindings.Channel
	maxFrameBytes int
	outlet        Outlet
	filled        chan struct{} // nil on a reliable channel

	mu   sync.Mutex
	slot wire.Frame // owns its payload
	full bool
}

// Send loses the connection if ctx ends part-way through a reliable frame.
func (s *sender) Send(ctx context.Context, frame *wire.Frame) error {
	if err := cmp.Or(s.agent.Err(), ctx.Err()); err != nil {
		return err
	}
	if frame.EncodedLen() > s.maxFrameBytes {
		return bindings.ErrFrameTooLarge
	}
	if s.filled == nil {
		return s.sendReliable(ctx, *frame)
	}
	s.mu.Lock()
	if s.full && frame.Seq < s.slot.Seq {
		s.mu.Unlock()
		return nil
	}
	payload := append(s.slot.Payload[:0], frame.Payload...)
	s.slot, s.full = *frame, true
	s.slot.ChannelID, s.slot.Payload = s.channel.ID, payload
	s.mu.Unlock()
	select {
	case s.filled <- struct{}{}:
	default:
	}
	return nil
}

func (s *sender) sendReliable(ctx context.Context, frame wire.Frame) error {
	defer context.AfterFunc(ctx, func() { s.fail(ctx.Err()) })()
	frame.ChannelID = s.channel.ID
	err := s.outlet.Ready(s.agent.ended)
	if err == nil {
		err = s.outlet.Write(s.agent.ended, &frame)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", bindings.ErrClosed, cmp.Or(s.agent.Err(), err))
	}
	return nil
}

func (s *sender) drain() {
	defer s.outlet.Close()
	var frame wire.Frame
	for {
		err := s.outlet.Ready(s.agent.ended)
		if err == nil {
			err = s.take(&frame)
		}
		if err == nil {
			err = s.outlet.Write(s.agent.ended, &frame)
		}
		if err != nil {
			s.fail(err)
			return
		}
	}
}

// take trades frame's storage for the slot's.
func (s *sender) take(frame *wire.Frame) error {
	for full := false; !full; {
		select {
		case <-s.filled:
		case <-s.agent.Done():
			return s.agent.Err()
		}
		s.mu.Lock()
		if full = s.full; full {
			*frame, s.slot, s.full = s.slot, *frame, false
		}
		s.mu.Unlock()
	}
	return nil
}

func (s *sender) fail(err error) {
	s.agent.End(fmt.Errorf("%w: channel %s: %w", bindings.ErrClosed, s.channel.Name, err))
}
