package bench

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/client"
)

// The curve is 0.25 (1 − cos πt) rad. A round runs from one of its ends to the other, and
// judges the whole periods between its lead-in and its lead-out.
const (
	curveAmplitudeRad = 0.25
	curvePeriod       = 2 * time.Second
	leadIn            = 750 * time.Millisecond
	leadOut           = curvePeriod/2 - leadIn
)

func init() { register(lagSuite("python3")) }

// lagSuite runs Ruckig too, if that Python has it.
func lagSuite(python string) suite {
	return suite{
		name: "lag", duration: minRounds * (leadIn + curvePeriod + leadOut),
		open: func(ctx context.Context) (*plan, error) { return openLag(ctx, python) },
	}
}

type jointLimits struct {
	name                         string
	Velocity, Acceleration, Jerk float64
}

// lagCase is one arm's limits, rate of setpoints and mode.
type lagCase struct {
	limits jointLimits
	rateHz int64
	mode   client.StreamMode
}

func (c lagCase) name(follower any) string {
	return fmt.Sprintf("%s/%s/%s", follower, strings.Replace(fmt.Sprint(c.rateHz, "Hz"), "000Hz", "kHz", 1), c.limits.name)
}

// sample is the first joint's position at a time since the curve's start.
type sample struct{ Seconds, Rad float64 }

// lagBench measures how far the command that the driver gets trails a smooth stream.
type lagBench struct {
	plan
	world  *lagWorld
	python string // empty without Ruckig
	// fromTop is set if the next round starts at the curve's upper end.
	fromTop bool

	names                  []string // of the followers
	lagsMS, overshootsMrad map[string][]float64
}

func openLag(ctx context.Context, python string) (_ *plan, err error) {
	b := &lagBench{lagsMS: map[string][]float64{}, overshootsMrad: map[string][]float64{}}
	var cases []lagCase
	for _, limits := range []jointLimits{{"built-in", 2.5, 15, 400}, {"init", 1, 5, 100}} {
		for _, rate := range []struct{ hz, mostLagMS int64 }{{1000, 4}, {30, 25}} {
			track := lagCase{limits, rate.hz, client.Track}
			cases = append(cases, track, lagCase{limits, rate.hz, client.Settle})
			b.targets = append(b.targets, target{name: "lag/" + track.name(track.mode), plusNS: rate.mostLagMS * 1e6, percentile: 50, atMost: 1})
		}
	}
	b.notes = []string{""} // for the summary
	if version, err := ruckigVersion(ctx, python); err != nil {
		b.notes = append(b.notes, fmt.Sprintf("There is no comparison with Ruckig, which needs `pip install ruckig` for %s: %v", python, err))
	} else {
		b.python = python
		b.notes = append(b.notes, fmt.Sprintf("Ruckig %s was given the setpoints and the ticks of each track arm, in simulated time.", version))
	}
	if b.world, err = startLagWorld(ctx, cases); err != nil {
		return nil, err
	}
	b.turns, b.close = []turn{b.round}, b.world.close
	return &b.plan, nil
}

func (b *lagBench) round(ctx context.Context, duration time.Duration, into *round) error {
	judged, sign := max((duration-leadIn-leadOut).Truncate(curvePeriod), curvePeriod), 1.0
	if b.fromTop {
		sign = -1
	}
	b.fromTop = !b.fromTop
	runs, err := b.world.stream(ctx, leadIn+judged+leadOut, func(seconds float64) float64 {
		return curveAmplitudeRad * (1 - sign*math.Cos(math.Pi*seconds))
	})
	if err != nil {
		return err
	}
	add := func(name string, applied []sample) (overshoot float64) {
		lag, overshoot := judgeLag(applied, sign, leadIn.Seconds(), (leadIn + judged).Seconds())
		record(into.histogram("lag/"+name), int64(math.Abs(lag)*1e9))
		if b.lagsMS[name] == nil {
			b.names = append(b.names, name)
		}
		b.lagsMS[name], b.overshootsMrad[name] = append(b.lagsMS[name], lag*1e3), append(b.overshootsMrad[name], overshoot*1e3)
		return overshoot
	}
	for _, run := range runs {
		ours := add(run.name(run.mode), run.applied)
		if run.mode != client.Track || b.python == "" {
			continue
		}
		given, ahead, err := replayInRuckig(ctx, b.python, run)
		if err != nil {
			return err
		}
		add(run.name("ruckig"), given)
		if theirs := add(run.name("ruckig-ahead"), ahead); run.rateHz < 1000 {
			goal := Ratio{Name: "overshoot/" + run.name(run.mode), Baseline: "overshoot/" + run.name("ruckig-ahead"), Percentile: 100, AtMost: 1}
			b.addRatio(goal, ours/max(theirs, 1e-9))
		}
	}
	b.notes[0] = b.summary()
	return nil
}

// judgeLag gives the phase of the samples behind the curve, in seconds, and how far they pass its ends.
// From and to must be whole periods apart.
func judgeLag(samples []sample, sign, from, to float64) (lag, overshoot float64) {
	var inPhase, behind float64
	for i := 1; i < len(samples); i++ {
		a, b := samples[i-1], samples[i]
		if seconds := min(b.Seconds, to) - max(a.Seconds, from); seconds > 0 {
			swing := sign * (curveAmplitudeRad - (a.Rad+b.Rad)/2)
			sin, cos := math.Sincos(math.Pi * (a.Seconds + b.Seconds) / 2)
			inPhase, behind = inPhase+swing*cos*seconds, behind+swing*sin*seconds
			overshoot = max(overshoot, math.Abs(b.Rad-curveAmplitudeRad)-curveAmplitudeRad)
		}
	}
	return math.Atan2(behind, inPhase) / math.Pi, overshoot
}

func (b *lagBench) summary() string {
	text := "The latencies give each lag's size. Medians of the lag, where less than 0 is ahead, and of the overshoot:"
	for _, name := range b.names {
		overshoot := median(b.overshootsMrad[name])
		text += fmt.Sprintf("\n  %-28s %6.1f ms %6.2f mrad, %.1f %% of the amplitude", name, median(b.lagsMS[name]), overshoot, overshoot/curveAmplitudeRad/10)
	}
	return text
}

// addRatio adds one round to a ratio of figures that are no latencies.
func (b *lagBench) addRatio(goal Ratio, value float64) {
	i := slices.IndexFunc(b.ratios, func(r Ratio) bool { return r.Name == goal.Name })
	if i < 0 {
		i, b.ratios = len(b.ratios), append(b.ratios, goal)
	}
	ratio := &b.ratios[i]
	ratio.Rounds = append(ratio.Rounds, value)
	ratio.Median = median(ratio.Rounds)
}
