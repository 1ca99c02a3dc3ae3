package motion

import (
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
)

const (
	// A slowed chunk uses these shares of the limits: of acceleration, as much for its bends as for its pace.
	// The rest lets the limiter follow it closely.
	slowedSpeedShare, slowedToolShare, slowedAccelerationShare = 0.95, 0.8, 0.35
	slowedStepSeconds                                          = 0.02
)

// Slow gives a chunk that is too fast anywhere the same path on a slower clock, so that its joints stay
// in step. It reports whether it did. The chunk's clock reads nowS, and the group is in state. It allocates.
func (k *Checker) Slow(order *Order, state *packed.State, nowS float64) bool {
	n := len(k.Joints)
	c := curve{
		Times: slices.Insert(slices.Clone(order.Times), 0, nowS), Positions: slices.Concat(state.Applied[:n], order.Positions),
		First: 1, Last: len(order.Times), Linear: order.Linear,
	}
	for i := n; i < len(c.Positions); i++ {
		c.Positions[i] = k.Joints[i%n].confine(c.Positions[i])
	}
	if k.FirstRules || !k.tooFast(&c, nowS) {
		return false
	}
	moving := state.Status&packed.Moving != 0
	if moving {
		c.Entry = state.Velocity
	}
	if c.approached(nowS, moving, replaceSeconds) {
		c.First = 0
	}
	times, rows := k.resample(&c, nowS)
	rates := k.clockRates(times, rows, c.Entry[:n])
	order.Times, order.Positions, order.Linear, order.Slowed = []float64{times[0]}, slices.Concat(rows...), false, true
	for j := 1; j < len(times); j++ {
		order.Times = append(order.Times, order.Times[j-1]+max(2*(times[j]-times[j-1])/(rates[j-1]+rates[j]), 2*MinStepSeconds))
	}
	if c.First == 0 { // the servo knows better where it is
		order.Times, order.Positions = order.Times[1:], order.Positions[n:]
	}
	return true
}

func (k *Checker) tooFast(c *curve, nowS float64) bool {
	n := len(k.Joints)
	for row := 1; row < c.Last; row++ {
		if _, ok := k.speeds(c.Positions[row*n:][:n], c.Positions[(row+1)*n:][:n], c.Times[row+1]-c.Times[row]); !ok && c.lasts(row, nowS) {
			return true
		}
	}
	return false
}

// resample cuts what is left of a curve into steps that will each take about slowedStepSeconds, as far as a chunk has room.
func (k *Checker) resample(c *curve, nowS float64) (times []float64, rows [][]float64) {
	n, first := len(k.Joints), c.First
	for !c.lasts(first, nowS) {
		first++
	}
	seconds, total := make([]float64, c.Last), 0.0
	for row := first; row < c.Last; row++ {
		pace := 1.0
		for i, l := range k.Joints {
			pace = max(pace, math.Abs(c.slope(row, i, n))/l.MaxVelocity)
		}
		seconds[row] = pace * (c.Times[row+1] - max(c.Times[row], nowS))
		total += seconds[row]
	}
	spare := float64(MostPoints(n) - (c.Last - first + 1))
	perSecond := min(max(1/slowedStepSeconds, 4/total), max(spare, 0)/total)
	for row := first; row < c.Last; row++ {
		from, steps := max(nowS-c.Times[row], 0), 1+math.Floor(seconds[row]*perSecond)
		for step := range int(steps) {
			s, positions := from+(c.Times[row+1]-c.Times[row]-from)*float64(step)/steps, make([]float64, n)
			for i := range positions {
				positions[i] = c.at(row, i, n, s).P
			}
			times, rows = append(times, c.Times[row]+s), append(rows, positions)
		}
	}
	return append(times, c.Times[c.Last]), append(rows, c.Positions[c.Last*n:])
}

// clockRates is how fast the chunk's clock may run at each row: at most 1, from the entry velocity to a standstill.
func (k *Checker) clockRates(times []float64, rows [][]float64, entry []float64) []float64 {
	last := len(times) - 1
	// Rates are squared here, since a steady acceleration changes the square evenly: by at most change in a step.
	square, change := slices.Repeat([]float64{1}, last+1), slices.Repeat([]float64{1}, last)
	slope := func(j, i int) float64 { return (rows[j+1][i] - rows[j][i]) / (times[j+1] - times[j]) }
	for j := range last {
		span, rate := times[j+1]-times[j], 1.0
		for i, l := range k.Joints {
			speed, acceleration := math.Abs(slope(j, i)), slowedAccelerationShare*l.MaxAcceleration
			rate, change[j] = min(rate, slowedSpeedShare*l.MaxVelocity/speed), min(change[j], 2*span*acceleration/speed)
			if j > 0 {
				square[j] = min(square[j], acceleration*(times[j+1]-times[j-1])/2/math.Abs(slope(j, i)-slope(j-1, i)))
			}
		}
		if k.MaxToolSpeed > 0 {
			rate = min(rate, slowedToolShare*k.MaxToolSpeed*span/k.toolDistance(rows[j], rows[j+1]))
		}
		square[j], square[j+1] = min(square[j], rate*rate), rate*rate
	}
	along, size := 0.0, 1e-30
	for i, velocity := range entry {
		along, size = along+velocity*slope(0, i), size+slope(0, i)*slope(0, i)
	}
	square[0], square[last] = min(square[0], math.Pow(max(along/size, 0), 2)), 0
	for j := range last {
		square[j+1] = min(square[j+1], square[j]+change[j])
	}
	for j := last - 1; j >= 0; j-- {
		square[j] = min(square[j], square[j+1]+change[j])
	}
	for j := range square {
		square[j] = math.Sqrt(square[j])
	}
	return square
}
