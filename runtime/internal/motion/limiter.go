package motion

import "math"

// The limiter works in ticks. Velocity, acceleration and jerk are the first, second and
// third differences of the commanded position, so its limits hold exactly at the driver.
//
// Every state has a rest point: where the quickest brake would leave the joint. Braking keeps
// that point still. All other motion moves it towards a goal, as far as one tick's jerk allows
// and never past it. So a joint cannot overshoot, nor leave a range that holds its goals.

// arrived is the distance at which a rest point counts as on its goal.
const arrived = 1e-13

// axis is one commanded joint.
type axis struct{ P, V, A float64 }

// rates are a joint's limits per tick.
type rates struct{ v, a, j, perJ float64 }

func newRates(v, a, j float64) rates { return rates{v, a, j, 1 / j} }

func (x axis) still() bool { return x.V == 0 && x.A == 0 }

// next is the state after one tick at acceleration a.
func (x axis) next(a float64) axis { return axis{x.P + x.V + a, x.V + a, a} }

// advance is next, with the rounding dust of a finished brake swept away.
func (r rates) advance(x axis, a float64) axis {
	if dust := r.j * 1e-9; math.Abs(a) < dust && math.Abs(x.V) < dust {
		return axis{P: x.P}
	}
	return x.next(a)
}

// gain is the velocity added by acceleration a >= 0 and its quickest fade: a + (a-j) + ...
func (r rates) gain(a float64) float64 {
	n := math.Floor(a * r.perJ)
	return (n + 1) * (a - r.j*n/2)
}

// accelerationFor inverts gain, for either sign.
func (r rates) accelerationFor(gain float64) float64 {
	size := math.Abs(gain)
	n := math.Floor(math.Sqrt(0.25+2*r.perJ*size) - 0.5)
	return math.Copysign(size/(n+1)+r.j*n/2, gain)
}

// towards is the next acceleration on the quickest way to a steady velocity.
func (r rates) towards(x axis, velocity float64) float64 {
	return clamp(r.accelerationFor(velocity-x.V), max(x.A-r.j, -r.a), min(x.A+r.j, r.a))
}

// seek is the next acceleration that brings the rest point, now at rest, nearest to goal.
func (r rates) seek(x axis, rest, goal float64) float64 {
	near, nearMiss := r.towards(x, 0), math.Abs(goal-rest)
	if nearMiss <= arrived {
		return near
	}
	sign := math.Copysign(1, goal-rest)
	far := r.towards(x, sign*r.v)
	farMiss := sign * (goal - r.restPoint(x.next(far)))
	if farMiss >= 0 {
		return far
	}
	// Regula falsi (Illinois). near always stops short of the goal, so giving up early is safe.
	// With a long brake ahead it is enough to land just short: later ticks make up the rest.
	side, slack := 0, 0.0
	if math.Abs(x.V) > 100*r.j {
		slack = 1e-3 * min(nearMiss, -farMiss)
		goal, nearMiss, farMiss = goal-sign*slack, nearMiss-slack, farMiss-slack
	}
	for range 12 {
		a := near + (far-near)*nearMiss/(nearMiss-farMiss)
		miss := sign * (goal - r.restPoint(x.next(a)))
		switch {
		case math.Abs(miss) <= slack+arrived/8:
			return a
		case miss > 0:
			if side > 0 {
				farMiss /= 2
			}
			near, nearMiss, side = a, miss, 1
		default:
			if side < 0 {
				nearMiss /= 2
			}
			far, farMiss, side = a, miss, -1
		}
	}
	return near
}

// brake is the closed form of repeating towards(x, 0). It is mirrored by sign so that
// acceleration first falls at full jerk, then stays at its limit, then fades to zero.
type brake struct {
	rates
	sign             float64
	start            axis
	fall, hold, fade float64 // ticks
	fadeFrom         float64 // the deceleration at which the fade begins
	rest             float64
}

func (r rates) restPoint(x axis) float64 {
	if x.still() {
		return x.P
	}
	var b brake
	b.plan(r, x)
	return b.sign * b.rest
}

func (b *brake) plan(r rates, x axis) {
	b.rates, b.sign = r, 1
	if x.V+math.Copysign(r.gain(math.Abs(x.A)), x.A)-x.A < 0 {
		b.sign, x = -1, axis{-x.P, -x.V, -x.A}
	}
	b.start = x
	// peak comes from a lower bound of gain, so it can allow one tick too many.
	peak := math.Sqrt(max(0, r.j*x.V+x.A*(x.A-r.j)/2))
	b.fall = max(0, math.Floor((x.A+min(peak, r.a))*r.perJ))
	end := b.falling(b.fall)
	if b.fall > 0 && end.A < 0 && end.V-end.A < r.gain(-end.A) {
		b.fall--
		end = b.falling(b.fall)
	}
	b.hold = 0
	if end.A-r.j <= -r.a {
		b.hold = max(0, math.Floor((end.V-r.gain(r.a))/r.a)+1)
		end = b.holding(end, b.hold)
	}
	b.fadeFrom = r.accelerationFor(max(0, end.V))
	b.fade = math.Floor(b.fadeFrom * r.perJ)
	b.rest = end.P + r.fadeDistance(b.fadeFrom, b.fade)
}

func (b *brake) falling(k float64) axis {
	x, sum := b.start, k*(k+1)/2
	return axis{x.P + k*x.V + sum*(x.A-b.j*(k+2)*(1.0/3)), x.V + k*x.A - b.j*sum, x.A - k*b.j}
}

func (b *brake) holding(x axis, k float64) axis {
	return axis{x.P + k*x.V - b.a*k*(k+1)/2, x.V - k*b.a, -b.a}
}

// fadeDistance is the way covered in the n moving ticks of a fade from deceleration a.
func (r rates) fadeDistance(a, n float64) float64 {
	return n * (n + 1) / 2 * (a - r.j*(2*n+1)*(1.0/3))
}

func (b *brake) ticks() float64 { return b.fall + b.hold + b.fade + 1 }

// at is the position and velocity after k whole ticks.
func (b *brake) at(k float64) (position, velocity float64) {
	x := b.falling(min(k, b.fall))
	switch faded := k - b.fall - b.hold; {
	case faded > b.fade:
		x = axis{P: b.rest}
	case faded > 0:
		a, n := b.fadeFrom-faded*b.j, b.fade-faded
		x = axis{P: b.rest - b.fadeDistance(a, n), V: (n + 1) * (a - b.j*n/2)}
	case k > b.fall:
		x = b.holding(x, k-b.fall)
	}
	return b.sign * x.P, b.sign * x.V
}

// speedFrom bounds the speed after k whole ticks.
func (b *brake) speedFrom(k float64) float64 {
	_, velocity := b.at(k)
	if rise := b.start.A - k*b.j; rise > 0 {
		return max(math.Abs(velocity), b.sign*velocity+b.gain(rise))
	}
	return math.Abs(velocity)
}

// wayFrom bounds the way that is left after k whole ticks. A joint that is still turning round covers some of it twice.
func (b *brake) wayFrom(k float64) float64 {
	position, velocity := b.at(k)
	return math.Abs(b.sign*b.rest-position) + 2*max(-b.sign*velocity, 0)*max(b.start.A*b.perJ-k, 1)
}

func clamp(value, low, high float64) float64 {
	if value < low {
		return low
	}
	if value > high {
		return high
	}
	return value
}

func finite(values ...float64) bool {
	for _, v := range values {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return false
		}
	}
	return true
}
