package motion

import "github.com/awp-edge/awp-edge/internal/packed"

const (
	// A glide lasts a little longer than the usual gap, so a late setpoint finds it still moving.
	glideStretch    = 1.25
	maxGlideSeconds = 0.15
	gapSmoothing    = 0.2
)

// stream follows setpoints. Its goal glides to the latest one and never goes beyond it.
type stream struct {
	Source                                 uint64
	OriginNS, WatchdogNS, StartNS, HeardNS int64
	// Gap is the usual time between setpoints, in seconds.
	Gap          float64
	Target, Goal vector
	GlideTicks   float64 // left until Goal is Target
	// Clamped is set if Target was altered, and Counted once the tally knows of any clamp to it.
	Clamped, Counted bool
}

// Streaming returns the epoch and source of the group's running Stream. When the epoch
// changes, the caller skips whatever the source's slot already holds.
func (c *Controller) Streaming(group Group) (epoch, source uint64, ok bool) {
	if g := &c.groups[group]; g.Kind == Stream {
		return g.Epoch, g.Stream.Source, true
	}
	return 0, 0, false
}

// Offer judges a setpoint and, if it is good, makes it the Stream's target.
func (c *Controller) Offer(setpoint *Setpoint, nowNS int64) Verdict {
	if setpoint.Group >= Groups || c.groups[setpoint.Group].Kind != Stream {
		return NoStream
	}
	g := &c.groups[setpoint.Group]
	s := &g.Stream
	verdict := c.judge(g, setpoint, nowNS)
	if !verdict.Applied() {
		g.Tally.Refused++
		return verdict
	}
	g.confine(s.Target[:], setpoint.Positions)
	copy(g.state.Requested[:], setpoint.Positions)
	switch gap := clamp(float64(nowNS-s.HeardNS)/1e9, 0, maxGlideSeconds); g.Tally.Applied {
	case 0:
		s.Goal = s.Target
	case 1:
		s.Gap = gap
	default:
		s.Gap += gapSmoothing * (gap - s.Gap)
	}
	s.GlideTicks = glideStretch * s.Gap / c.dt
	s.HeardNS, s.Clamped, s.Counted = nowNS, verdict == TakenClamped, verdict == TakenClamped
	g.Tally.Applied++
	g.Tally.LastSeq, g.state.SetpointSeq = setpoint.Seq, setpoint.Seq
	return verdict
}

func (c *Controller) judge(g *group, setpoint *Setpoint, nowNS int64) Verdict {
	s := &g.Stream
	issuedNS := s.OriginNS + setpoint.SessionNS
	switch {
	case len(setpoint.Positions) != len(g.Axes) || !finite(setpoint.Positions...):
		return Malformed
	case g.Tally.Applied > 0 && setpoint.Seq <= g.Tally.LastSeq:
		return OutOfOrder
	case issuedNS < s.StartNS || nowNS-issuedNS > s.WatchdogNS || issuedNS-nowNS > s.WatchdogNS:
		return Stale
	}
	copy(c.guard.q[:], setpoint.Positions) // keeps the caller's slice from escaping through Tool
	switch {
	case c.screen(g, c.guard.q[:len(g.Axes)]):
		return Taken
	case c.checker.Limits.Reject:
		return Outside
	}
	return TakenClamped
}

func (s *stream) aim(g *group) {
	if g.Tally.Applied == 0 {
		return
	}
	g.state.Status |= statusIf(s.Clamped, packed.Clamped)
	for i := range g.Axes {
		if s.GlideTicks < 2 {
			s.Goal[i] = s.Target[i]
		} else {
			s.Goal[i] += (s.Target[i] - s.Goal[i]) / s.GlideTicks
		}
		g.goal[i] = s.Goal[i]
	}
	s.GlideTicks--
}
