package motion

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "redraw the plots of docs/motion.md")

// sweep is what the policy wants at t seconds: the first two joints go round, so the arm is never still.
func sweep(t float64) []float64 { return shifted(0.3*math.Sin(1.5*t), 0.15*(1-math.Cos(1.5*t))) }

// chunk is 50 steps at 30 Hz from the time of an observation, wrong by bias.
func sweepChunk(observed, bias float64) Order {
	order := Order{Kind: Follow}
	for step := 1.0; step <= 50; step++ {
		row := sweep(observed + step/30)
		row[0], row[1] = row[0]+bias, row[1]-bias/2
		order.Times, order.Positions = append(order.Times, step/30), append(order.Positions, row...)
	}
	return order
}

type lateChunk struct {
	Order
	observed, arrived float64
}

func TestLateDisagreeingChunksGiveMotionWithoutPause(t *testing.T) {
	for seed := range uint64(12) {
		r, random := newRig(t, allEnvelopes(t, []int{1000, 100, 50}[seed%3]), home()), rand.New(rand.NewPCG(seed, 4))
		blend := seed%2 == 0
		start, slowest, furthest := r.now, math.Inf(1), 0.0
		elapsed := func() float64 { return float64(r.now-start) / 1e9 }
		run := func(seconds float64) {
			for until := elapsed() + seconds; elapsed() < until; r.tick() {
				if elapsed() > 1.2 {
					slowest = min(slowest, math.Hypot(r.velocity(0), r.velocity(1)))
					furthest = max(furthest, math.Abs(r.at(0)[0]-sweep(elapsed())[0]))
				}
			}
		}
		var chunks []lateChunk
		for elapsed() < 5 {
			next := lateChunk{Order: sweepChunk(elapsed(), 0.06*random.Float64()-0.03), observed: elapsed()}
			next.StartNS, next.Blend = r.now, blend
			run(0.08 + 0.32*random.Float64())
			next.arrived = elapsed()
			r.order(next.Order)
			chunks = append(chunks, next)
			run(0.3)
		}
		t.Logf("blend %v at %v: never slower than %.3f rad/s, at most %.3f rad off", blend, r.config.Period, slowest, furthest)
		// The sweep's own speed is 0.225 to 0.45 rad/s.
		if slowest < 0.05 || furthest > 0.04 {
			t.Errorf("seed %d pauses or strays", seed)
		}
		r.ends(Completed) // an underrun
		last := chunks[len(chunks)-1].Positions
		r.isAt(last[len(last)-7:])
		r.holds()
		if *update && seed == 0 {
			plot(r, chunks)
		}
	}
}

func TestFeasibleChunkIsFollowedWithoutLag(t *testing.T) {
	for _, linear := range []bool{false, true} {
		r := newRig(t, jointsOnly(1000), home())
		order := sweepChunk(0, 0)
		order.Linear = linear
		r.order(order)
		r.run(0.6)
		for tick := 601.0; tick < 1400; tick++ {
			if r.tick(); math.Abs(r.at(0)[0]-sweep(tick / 1000)[0]) > 1e-3 {
				t.Fatalf("linear %v: %v rad off at tick %v", linear, r.at(0)[0]-sweep(tick / 1000)[0], tick)
			}
		}
	}
}

func TestUntimedChunksJoinAtSpeed(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	for k := range 8 {
		order := Order{Kind: Follow}
		for step := 1.0; step <= 50; step++ {
			order.Times = append(order.Times, step/30)
			order.Positions = append(order.Positions, shifted(0.5*(0.4*float64(k)+step/30))...)
		}
		r.order(order)
		for range 400 {
			if r.tick(); k > 0 && math.Abs(r.velocity(0)-0.5) > 0.01 {
				t.Fatalf("chunk %d: %v rad/s, want 0.5", k, r.velocity(0))
			}
		}
	}
}

func TestRefusedChunksLeaveTheArmBraking(t *testing.T) {
	for cause, spoil := range map[Cause]func(*Order){
		Expired:       func(o *Order) { o.StartNS = 1 },
		Invalid:       func(o *Order) { o.Times[9] = o.Times[8] },
		OutOfEnvelope: func(o *Order) { o.Positions[70] = 2 },
	} {
		config := jointsOnly(1000)
		config = config.rejecting(true)
		r := newRig(t, config, home())
		r.order(sweepChunk(0, 0))
		r.run(0.3)
		order := sweepChunk(0.3, 0)
		spoil(&order)
		r.order(order)
		r.ends(cause)
		r.run(0.2)
		r.holds()
	}
}

// plot draws the first joint: each chunk from its observation on, and the command with its derivatives.
func plot(r *rig, chunks []lateChunk) {
	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	x := func(seconds float64) float64 { return 60 + 105*seconds }
	put(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 840 540" font-family="sans-serif" font-size="13">`)
	put(`<rect width="840" height="540" fill="white"/>`)
	line := func(style string, points int, at func(int) (float64, float64)) {
		fmt.Fprintf(&svg, `<polyline fill="none" %s points="`, style)
		for i := range points {
			seconds, y := at(i)
			fmt.Fprintf(&svg, "%.1f,%.1f ", x(seconds), y)
		}
		put(`"/>`)
	}
	for _, c := range chunks {
		line(`stroke="#e08a1e"`, 50, func(i int) (float64, float64) { return c.observed + c.Times[i], 135 - 300*c.Positions[7*i] })
		put(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="#e08a1e"/>`, x(c.arrived), 135-300*(sweep(c.arrived)[0]+c.Positions[0]-sweep(c.observed + 1.0/30)[0]))
	}
	q := func(i int) float64 { return r.sent[i+3][0] }
	const stride = 10
	for _, panel := range []struct {
		title             string
		zero, scale, mark float64
		value             func(int) float64
	}{
		{"position, rad: command (blue), chunks (orange) and their arrival (dots)", 135, 300, 0.3, q},
		{"velocity, rad/s (limit 1.5)", 325, 40, 1, func(i int) float64 { return (q(i) - q(i-1)) / r.dt }},
		{"acceleration, rad/s² (limit 8)", 455, 5, 8, func(i int) float64 { return (q(i) - 2*q(i-1) + q(i-2)) / r.dt / r.dt }},
	} {
		put(`<text x="60" y="%.0f">%s</text>`, panel.zero-panel.scale*panel.mark-16, panel.title)
		for _, mark := range []float64{-panel.mark, 0, panel.mark} {
			y := panel.zero - panel.scale*mark
			put(`<path d="M60 %.0fH825" stroke="#0002"/><text x="52" y="%.0f" text-anchor="end">%g</text>`, y, y+4, mark)
		}
		line(`stroke="#1f5fbf" stroke-width="1.6"`, (len(r.sent)-3)/stride, func(i int) (float64, float64) {
			return float64(i*stride) * r.dt, panel.zero - panel.scale*panel.value(i*stride)
		})
	}
	for second := range 8 {
		put(`<text x="%.0f" y="522" text-anchor="middle">%d s</text>`, x(float64(second)), second)
	}
	put(`</svg>`)
	if err := os.WriteFile("../../../docs/motion-chunks.svg", []byte(svg.String()), 0o644); err != nil {
		r.Fatal(err)
	}
}
