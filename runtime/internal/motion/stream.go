package motion

const (
	maxGapSeconds = 0.15
	gapSmoothing  = 0.2
)

// stream is what every law's stream of setpoints has in common.
type stream struct {
	Source                                 uint64
	OriginNS, WatchdogNS, StartNS, HeardNS int64
	Track                                  bool
	// IssuedNS is when the setpoint that a law is offered was issued, on the servo's clock.
	IssuedNS int64
	// Taken counts the setpoints applied.
	Taken uint64
	// Gap is the usual time between setpoints, in seconds.
	Gap  float64
	Pace pace
	// Of the latest setpoint: the law has not stepped since, an envelope altered it, and the tally knows of any clamp to it.
	Unseen, Clamped, Counted bool
	// Reliable and FirstSeq are the order's. Owed is set while the latest setpoint has not had its tick.
	Reliable, Owed bool
	FirstSeq       uint64
}

// Streaming returns the epoch and source of the group's running Stream. When the epoch
// changes, the caller skips whatever the source's slot already holds.
func (c *Controller) Streaming(group Group) (epoch, source uint64, ok bool) {
	if g := c.groups[group]; g.Kind == Stream {
		return g.Epoch, g.Stream.Source, true
	}
	return 0, 0, false
}

// Turn says whether the group's running Stream is Reliable, and if so whether it can take its next setpoint.
func (c *Controller) Turn(group Group) (reliable, ready bool) {
	g := c.groups[group]
	return g.Kind == Stream && g.Stream.Reliable, !g.Stream.Owed
}

// Overflow ends a Reliable stream that has lost a setpoint to a full queue.
func (c *Controller) Overflow(group Group, nowNS int64) { c.halt(c.groups[group], QueueFull, nowNS) }

// refusals end a Reliable stream.
var refusals = [...]Cause{Malformed: Invalid, OutOfOrder: BrokenSequence, Stale: Overdue, Outside: OutOfEnvelope}

// Offer judges a setpoint and, if it is good, gives it to the Stream's law.
func (c *Controller) Offer(setpoint *Setpoint, nowNS int64) Verdict {
	if int(setpoint.Group) >= len(c.groups) || c.groups[setpoint.Group].Kind != Stream {
		return NoStream
	}
	g := c.groups[setpoint.Group]
	if g.Stream.Taken == 0 && setpoint.Seq < g.Stream.FirstSeq {
		return NoStream
	}
	verdict := g.offer(setpoint, nowNS)
	if g.Stream.Reliable && !verdict.Applied() {
		c.halt(g, refusals[verdict], nowNS)
	}
	return verdict
}

// openStream starts a stream. One that brings its setpoint goes on from the last such in its mode, as if that had been sent to it.
func (g *group) openStream(order *Order, nowNS int64) {
	if g.Succeeds != Stream || g.Stream.Source != order.Source || g.Stream.Track != order.Track || len(order.Positions) == 0 {
		g.Stream, g.Succeeds = stream{Source: order.Source, Track: order.Track, HeardNS: nowNS}, 0
	}
	g.Stream.OriginNS, g.Stream.WatchdogNS, g.Stream.StartNS = order.ClockOriginNS, order.WatchdogNS, nowNS
	g.Stream.Reliable, g.Stream.FirstSeq = order.Reliable, order.FirstSeq
}

func (g *group) offer(setpoint *Setpoint, nowNS int64) Verdict {
	s := &g.Stream
	verdict := g.judge(setpoint, nowNS)
	if !verdict.Applied() {
		g.Tally.Refused++
		return verdict
	}
	if gap := clamp(float64(nowNS-s.HeardNS)/1e9, 0, maxGapSeconds); s.Taken == 1 {
		s.Gap = gap
	} else if s.Taken > 1 {
		s.Gap += gapSmoothing * (gap - s.Gap)
	}
	s.HeardNS, s.Unseen, s.Clamped, s.Counted = nowNS, true, verdict == TakenClamped, verdict == TakenClamped
	s.Taken, s.Owed = s.Taken+1, true
	g.Tally.Applied++
	g.Tally.LastSeq, g.state.SetpointSeq = setpoint.Seq, setpoint.Seq
	return verdict
}

func (g *group) judge(setpoint *Setpoint, nowNS int64) Verdict {
	s := &g.Stream
	issuedNS := s.OriginNS + setpoint.SessionNS
	switch {
	case len(setpoint.Values) == 0 || !finite(setpoint.Values...):
		return Malformed
	case g.Tally.Applied > 0 && (setpoint.Seq <= g.Tally.LastSeq || s.Reliable && setpoint.Seq != g.Tally.LastSeq+1),
		s.Taken == 0 && s.FirstSeq != 0 && setpoint.Seq != s.FirstSeq:
		return OutOfOrder
	// FirstSeq tells a stream's own setpoints without the agent's estimate of the clock, which may be a little early.
	case issuedNS < s.StartNS && s.FirstSeq == 0 || nowNS-issuedNS > s.WatchdogNS || issuedNS-nowNS > s.WatchdogNS:
		return Stale
	}
	if s.IssuedNS = issuedNS; s.Reliable {
		s.IssuedNS = nowNS // it is meant for its turn, however early it was queued
	}
	return g.law().offer(setpoint.Values)
}
