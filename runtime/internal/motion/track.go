package motion

import "math"

const (
	// Without velocities, the arm is aimed this share of a gap into the past: most of the
	// way to the next setpoint is then known, and little is guessed.
	delayShare = 0.6
	// A stream has ended after this many gaps of silence, and at least minHorizonSeconds.
	horizonGaps, minHorizonSeconds = 2, 0.02
	// A setpoint is overdue after this share of that.
	overdueShare = 0.6
	// The sender's clock is followed over this long, which irons out the jitter of arrival.
	clockSeconds, maxClockGain = 0.1, 0.1

	// An estimate's bandwidth, in rad/s, leaves noise a few percent of the acceleration limit.
	// Below the least, it would misjudge ordinary motion.
	bandwidthScale             = 0.4
	minBandwidth, maxBandwidth = 26, 200
	// A setpoint that misses its prediction by this many times the usual miss starts the estimate afresh.
	surprise = 8
	// leastMiss, as a share of the joint's way in a second, is the usual miss of a perfect stream.
	leastMiss = 2e-6
)

// tracker follows a moving stream without lag. It estimates the motion behind the setpoints, and
// aims each joint at that motion's rest point. So a joint passes the last setpoint by its braking
// distance and the way that it covers before the end is noticed, at most.
type tracker struct {
	Joints []estimate
	// Clock is the present on the sender's clock, as seconds since the latest setpoint was issued.
	Clock    float64
	IssuedNS int64
	// Told is set if the latest setpoint came with velocities.
	Told bool
}

// estimate is a fading-memory filter for one joint, as of the latest setpoint.
type estimate struct {
	P, V, A float64
	// The latest setpoint, its slope from the one before, its miss, and whether that was a surprise.
	Last, Slope, Miss float64
	Surprised         bool
	// Usual is the size of recent misses, and Noise that of their differences, which smooth motion lacks.
	Usual, Noise float64
	Bandwidth    float64
}

func (e *estimate) at(seconds float64) (p, v float64) {
	return e.P + seconds*(e.V+seconds*e.A/2), e.V + seconds*e.A
}

// take adds a setpoint. velocities is empty unless the sender gave them.
func (t *tracker) take(g *group, limits []JointLimits, positions, velocities []float64) {
	s := &g.Stream
	seconds := max(float64(s.IssuedNS-t.IssuedNS)/1e9, g.dt/4)
	t.IssuedNS, t.Told = s.IssuedNS, len(velocities) > 0
	fresh := s.Taken == 0 || seconds > 2*horizonGaps*maxGapSeconds
	if t.Clock -= seconds; fresh || math.Abs(t.Clock) > t.horizon(g) {
		t.Clock = 0
	}
	t.Clock *= 1 - min(seconds/clockSeconds, maxClockGain)

	gap := max(s.Gap, seconds/4, g.dt)
	learning, spacing := clamp(5*gap, 0.03, 0.2), math.Sqrt(gap)
	for i := range t.Joints {
		e, l := &t.Joints[i], &limits[i]
		if fresh {
			*e = estimate{P: positions[i], Last: positions[i], Bandwidth: minBandwidth}
		} else {
			// The acceleration that noise causes grows with the bandwidth to the power of 5/2, or nearly 8/3.
			room := l.MaxAcceleration / (e.Noise*spacing + 1e-12)
			e.Bandwidth = clamp(bandwidthScale*math.Sqrt(math.Sqrt(room*math.Sqrt(room))), minBandwidth, maxBandwidth)
			e.correct(positions[i], seconds, learning, leastMiss*l.MaxVelocity, !t.Told)
		}
		if t.Told {
			e.tell(clamp(velocities[i], -l.MaxVelocity, l.MaxVelocity), seconds, fresh)
		}
		e.V, e.A = clamp(e.V, -l.MaxVelocity, l.MaxVelocity), clamp(e.A, -l.MaxAcceleration, l.MaxAcceleration)
	}
}

// forgetting is the share of an old error that is left after so many seconds.
func (e *estimate) forgetting(seconds float64) float64 {
	x := e.Bandwidth * seconds
	return 1 / (1 + x + x*x/2)
}

func (e *estimate) correct(position, seconds, learning, least float64, derive bool) {
	before := e.V
	if e.Surprised {
		before = e.Slope
	}
	e.P, e.V = e.at(seconds)
	miss, bound := position-e.P, surprise*max(e.Usual, least)
	e.Usual += learning * (min(math.Abs(miss), bound) - e.Usual)
	e.Noise += learning * (min(math.Abs(miss-e.Miss), bound) - e.Noise)
	e.Last, e.Slope, e.Miss, e.Surprised = position, (position-e.Last)/seconds, miss, math.Abs(miss) > bound
	keep := e.forgetting(seconds)
	switch gain := 1 - keep; {
	case e.Surprised:
		// Only a velocity that held before and after counts, so a step and an abrupt end are not overshot.
		e.P, e.V, e.A = position, clamp(e.Slope, min(before, 0), max(before, 0)), 0
	case derive:
		e.P += (1 - keep*keep*keep) * miss
		e.V += 1.5 * gain * gain * (1 + keep) * miss / seconds
		e.A += gain * gain * gain * miss / (seconds * seconds)
	default:
		e.P += gain * miss
	}
}

func (e *estimate) tell(velocity, seconds float64, fresh bool) {
	if fresh || e.Surprised {
		e.V = velocity
		return
	}
	keep, miss := e.forgetting(seconds), velocity-e.V
	e.V += (1 - keep*keep) * miss
	e.A += (1 - keep) * (1 - keep) * miss / seconds
}

func (t *tracker) horizon(g *group) float64 { return max(horizonGaps*g.Stream.Gap, minHorizonSeconds) }

// tick lets a period pass. It returns the age of the latest setpoint at which to aim, unless the stream has ended.
// Due is that age too, until the next setpoint is overdue.
func (t *tracker) tick(g *group) (age, due float64, running bool) {
	age, t.Clock = t.Clock, t.Clock+g.dt
	delay := delayShare * max(g.Stream.Gap-g.dt, 0)
	if t.Told {
		delay = 0
	}
	return age - delay, min(age, overdueShare*t.horizon(g)) - delay, age <= t.horizon(g)
}

// motion is the estimate at an age, per tick, without what noise could explain. It gathers no more speed after due.
func (e *estimate) motion(g *group, age, due float64) axis {
	p, v := e.at(due)
	a := e.A
	if p += v * (age - due); age > due && a*v > 0 {
		a = 0
	}
	doubt := e.Noise * e.Bandwidth * math.Sqrt(e.Bandwidth*max(g.Stream.Gap, g.dt))
	v, a = shrunk(v, doubt), shrunk(a, doubt*e.Bandwidth/3)
	return axis{p, (v - a*g.dt/2) * g.dt, a * g.dt * g.dt} // the first difference lies half a tick back
}

func (t *tracker) aim(g *group) {
	age, due, running := t.tick(g)
	for i := range t.Joints {
		if e := &t.Joints[i]; running {
			g.chase(i, e.motion(g, age, due), e.Bandwidth, e.Usual)
		} else {
			g.goal[i] = e.Last
		}
	}
}

// chase aims a joint at the rest point of a motion, whose position is unsure by about doubt.
// Within that, a gentle pull takes over from the limiter, which would answer noise at full jerk.
func (g *group) chase(joint int, wanted axis, bandwidth, doubt float64) {
	x, r := g.Axes[joint], g.rates[joint]
	wanted.V, wanted.A, g.leading = clamp(wanted.V, -r.v, r.v), clamp(wanted.A, -r.a, r.a), true
	w, ahead := min(clamp(1.5/max(g.Stream.Gap, g.dt), minBandwidth, bandwidth)*g.dt, 0.25), x.next(x.A)
	jerk := w * (w*(w*(wanted.P-ahead.P)+3*(wanted.V-ahead.V)) + 3*(wanted.A-ahead.A))
	gentle := r.restPoint(x.next(clamp(x.A+clamp(jerk, -r.j, r.j), -r.a, r.a)))
	ideal, band := r.restPoint(wanted), 3*doubt*(1+w*(math.Abs(wanted.V)/r.a+r.a*r.perJ))
	g.goal[joint] = clamp(gentle, ideal-band, ideal+band)
}

// shrunk is value, or nearly 0 if noise could explain it.
func shrunk(value, noise float64) float64 {
	return value * value * value / (value*value + noise*noise + 1e-30)
}
