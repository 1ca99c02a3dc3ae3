package bench

import (
	"math"
	"testing"
)

func TestLagIsThePhaseBehindTheCurveHoweverItIsSampled(t *testing.T) {
	for _, sign := range []float64{1, -1} {
		for _, want := range []float64{-0.002, 0, 0.132} {
			var samples []sample
			for seconds := 0.0; seconds < 3; seconds += 0.001 + 0.004*math.Abs(math.Sin(seconds)) {
				samples = append(samples, sample{seconds, 0.25 - sign*0.26*math.Cos(math.Pi*(seconds-want))})
			}
			if lag, overshoot := judgeLag(samples, sign, 0.75, 2.75); math.Abs(lag-want) > 1e-5 || math.Abs(overshoot-0.01) > 1e-4 {
				t.Errorf("%v s behind is judged as %v s, and 0.01 rad over as %v", want, lag, overshoot)
			}
		}
	}
}

func TestALagRoundMeasuresEveryArmWithoutRuckig(t *testing.T) {
	p, err := openLag(t.Context(), "no-such-python")
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	var r round
	if err := p.turns[0](t.Context(), 0, &r); err != nil {
		t.Fatal(err)
	}
	if lagNS, _ := r.percentileNS("lag/settle/30Hz/init", 50); len(r.names) != 8 || lagNS < 50e6 {
		t.Errorf("it recorded %v, and a lag of %d ns for settle", r.names, lagNS)
	}
	for _, goal := range p.targets {
		if _, ok := r.percentileNS(goal.name, 50); !ok {
			t.Errorf("%s was not measured", goal.name)
		}
	}
}
