package client

import (
	"context"

	"github.com/awp-edge/awp-edge/wire"
)

// StartEpisode marks a start in recordings. It reports whether `awp-edge record` is running.
func (s *Session) StartEpisode(ctx context.Context, task string) (recorded bool, err error) {
	return s.markEpisode(ctx, wire.Episode{Task: task})
}

// EndEpisode marks the end. An episode that outlives its session ends as interrupted.
func (s *Session) EndEpisode(ctx context.Context, outcome wire.Outcome) (recorded bool, err error) {
	return s.markEpisode(ctx, wire.Episode{Outcome: outcome})
}

func (s *Session) markEpisode(ctx context.Context, mark wire.Episode) (bool, error) {
	var result wire.EpisodeResult
	err := s.Call(ctx, wire.MethodEpisode, mark, &result)
	return result.Recorded, err
}
