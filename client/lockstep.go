package client

import (
	"context"
	"errors"

	"github.com/awp-edge/awp-edge/wire"
)

// Tick advances a lockstep world by count ticks and returns the tick reached, once
// every channel holds that tick's frame (AWP-TIM-003). Nothing else advances time.
func (s *Session) Tick(ctx context.Context, count int) (uint64, error) {
	if !s.lockstep {
		return 0, errors.New("only a lockstep world has ticks; this one runs in real time")
	}
	if count < 1 {
		return 0, errors.New("the count of ticks must be at least 1")
	}
	if err := s.submitSetpoints(ctx); err != nil {
		return 0, err
	}
	s.mu.Lock()
	from := s.tick
	for _, channel := range s.channels {
		channel.tick = nil // which may be from before a reset
	}
	s.mu.Unlock()

	target := from + uint64(count)
	if err := s.advance(ctx, from, target); err != nil {
		return 0, err
	}
	return target, s.until(ctx, func() bool {
		for _, channel := range s.channels {
			if channel.perTick && (channel.tick == nil || *channel.tick < target) {
				return false
			}
		}
		return true
	})
}

// unsent is a servo's newest setpoint, which awaits a tick.
type unsent struct {
	servo    *Servo
	requests []Request
}

func (s *Session) submitSetpoints(ctx context.Context) error {
	s.mu.Lock()
	waiting := s.unsent
	s.unsent = nil
	s.mu.Unlock()
	for _, u := range waiting {
		if u.servo.endedInLockstep() != nil { // its next Send tells
			continue
		}
		action, err := s.submitTogether(ctx, u.requests)
		if err != nil {
			u.servo.abandon()
			return err
		}
		u.servo.Action = action
	}
	return nil
}

// advance asks only for the ticks that a lost connection left undone.
func (s *Session) advance(ctx context.Context, from, target uint64) error {
	for from < target {
		l, err := s.awaitLink(ctx)
		if err == nil {
			_, err = l.call(ctx, wire.MethodTick, wire.Tick{ExpectedTick: from, Count: int(target - from)}, taking(s.takeTick))
		}
		var refusal *wire.Error
		if errors.As(err, &refusal) && refusal.Code == wire.CodeTickMismatch {
			_ = s.takeTick(&tickResult{refusal.Data.Tick})
		}
		if !errors.Is(err, errLinkLost) || errors.Is(err, ErrClosed) {
			return err
		}
		if err := s.until(ctx, func() bool { from = s.tick; return s.link.ctx.Err() == nil }); err != nil {
			return err
		}
	}
	return nil
}

// tickResult is wire.TickResult, but for a streaming world's reset, which has no tick.
type tickResult struct {
	Tick *uint64 `json:"tick"`
}

func (s *Session) takeTick(result *tickResult) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if result.Tick != nil {
		s.tick = *result.Tick
	}
	return nil
}
