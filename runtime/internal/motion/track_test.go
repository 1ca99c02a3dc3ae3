package motion

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
)

// The limits of the built-in arm, and those that `awp-edge init` writes.
var (
	brisk    = JointLimits{Min: -2, Max: 2, MaxVelocity: 2.5, MaxAcceleration: 15, MaxJerk: 400}
	cautious = JointLimits{Min: -2, Max: 2, MaxVelocity: 1, MaxAcceleration: 5, MaxJerk: 100}
)

// sender streams a curve to one joint.
type sender struct {
	limits     JointLimits
	servoHz    float64
	hz         float64
	settle     bool
	velocities bool
	// noise is on each position. Setpoints are sent up to jitter seconds late, and take up to transit to arrive.
	noise, jitter, transit float64
	silentFrom             float64
}

func swing(t float64) float64 { return 0.25 * (1 - math.Cos(math.Pi*t)) }

func (s sender) play(t testing.TB, curve func(float64) float64, seconds float64) *rig {
	if s.servoHz == 0 {
		s.servoHz = 1000
	}
	r := newRig(t, Config{Groups: []Checker{{Limits: Limits{Joints: []JointLimits{s.limits}}}}, Period: time.Duration(1e9 / s.servoHz)}, []float64{0})
	r.order(Order{Kind: Stream, Track: !s.settle, WatchdogNS: 1e10})
	r.sent = r.sent[1:]
	random, start := rand.New(rand.NewPCG(7, 7)), r.now+int64(r.config.Period)
	k, sent, arrives := 0.0, 0.0, 0.0
	for tick := range int(seconds * s.servoHz) {
		var newest *Setpoint
		for ; arrives <= float64(tick)/s.servoHz+1e-9 && (s.silentFrom == 0 || sent < s.silentFrom); k++ {
			values := []float64{curve(k/s.hz) + s.noise*random.NormFloat64()}
			if s.velocities {
				values = append(values, (curve(k/s.hz+1e-6)-curve(k/s.hz))/1e-6)
			}
			newest = &Setpoint{Seq: uint64(k + 1), SessionNS: start + int64(sent*1e9), Values: values}
			sent = (k+1)/s.hz + s.jitter*random.Float64()
			arrives = sent + s.transit*random.Float64()
		}
		if newest != nil {
			r.Offer(newest, r.now+int64(r.config.Period))
		}
		r.tick()
	}
	return r
}

// judge compares the commands with swing over whole periods from 2 s on.
func (r *rig) judge() (lag, overshoot, buzz float64) {
	var sin, cos, count float64
	for i := 3 + int(2/r.dt); i < len(r.sent); i++ {
		t, q := float64(i-3)*r.dt, r.sent[i][0]
		sin, cos, count = sin+(0.25-q)*math.Sin(math.Pi*t), cos+(0.25-q)*math.Cos(math.Pi*t), count+1
		overshoot = max(overshoot, math.Abs(q-0.25)/0.25-1)
		buzz += math.Pow((q-2*r.sent[i-1][0]+r.sent[i-2][0])/r.dt/r.dt-0.25*math.Pi*math.Pi*math.Cos(math.Pi*t), 2)
	}
	return math.Atan2(sin, cos) / math.Pi, overshoot, math.Sqrt(buzz / count)
}

func TestTrackingFollowsWithoutLagOrBuzz(t *testing.T) {
	for _, limits := range []JointLimits{brisk, cautious} {
		for _, c := range []struct {
			sender
			lag, overshoot float64
		}{
			{sender{hz: 1000}, 0.002, 0.002},
			{sender{hz: 1000, velocities: true}, 0.002, 0.002},
			{sender{hz: 1000, noise: 0.001}, 0.005, 0.01},
			{sender{hz: 1000, jitter: 0.0008, transit: 0.003}, 0.005, 0.005},
			{sender{hz: 200, servoHz: 100}, 0.01, 0.005},
			{sender{hz: 100, noise: 0.002, jitter: 0.002}, 0.01, 0.04},
			{sender{hz: 30}, 0.022, 0.005},
			{sender{hz: 30, servoHz: 100}, 0.025, 0.005},
			{sender{hz: 30, velocities: true}, 0.003, 0.005},
			{sender{hz: 30, transit: 0.015}, 0.03, 0.005},
			{sender{hz: 30, noise: 0.002, jitter: 0.004}, 0.025, 0.05},
			{sender{hz: 30, noise: 0.002, velocities: true}, 0.006, 0.03},
			{sender{hz: 10}, 0.065, 0.03},
		} {
			c.limits = limits
			lag, overshoot, buzz := c.play(t, swing, 10).judge()
			c.settle = true
			settleLag, _, settleBuzz := c.play(t, swing, 10).judge()
			result := fmt.Sprintf("%v: %.1f ms behind (settling %.0f), %.2f %% over, %.2f rad/s² of buzz (settling %.2f)",
				c.sender, lag*1e3, settleLag*1e3, overshoot*100, buzz, settleBuzz)
			if t.Log(result); math.Abs(lag) > c.lag || overshoot > c.overshoot || buzz > 1.6*settleBuzz {
				t.Error("too much")
			}
		}
	}
}

func TestNoiseShakesAStillArmLessWhenTracking(t *testing.T) {
	for _, hz := range []float64{30, 100, 1000} {
		var buzz [2]float64
		for i, settle := range []bool{false, true} {
			r := sender{limits: brisk, hz: hz, noise: 0.002, settle: settle}.play(t, func(float64) float64 { return 0 }, 6)
			for k := 2000; k < len(r.sent); k++ {
				acceleration := (r.sent[k][0] - 2*r.sent[k-1][0] + r.sent[k-2][0]) * 1e6
				buzz[i] += acceleration * acceleration / 4000
			}
		}
		if t.Logf("%v Hz: %.2f rad/s², against %.2f", hz, math.Sqrt(buzz[0]), math.Sqrt(buzz[1])); buzz[0] > buzz[1] {
			t.Error("too much")
		}
	}
}

func (r *rig) furthest() (position float64) {
	for _, q := range r.sent {
		position = max(position, q[0])
	}
	return position
}

func TestAnAbruptEndIsOvershotWithinItsBound(t *testing.T) {
	for _, l := range []JointLimits{brisk, cautious} {
		for _, hz := range []float64{10, 30, 100, 1000} {
			for _, speed := range []float64{0.1, 0.5, 1} {
				for _, s := range []sender{{}, {silentFrom: 1.001}, {noise: 0.001}, {silentFrom: 1.001, velocities: true}} {
					s.limits, s.hz = l, hz
					r := s.play(t, func(t float64) float64 { return speed * min(t, 1) }, 3)
					bound := speed*(max(2/hz, 0.02)+speed/l.MaxAcceleration/2+l.MaxAcceleration/l.MaxJerk/2+0.002) + 15*s.noise
					if over := r.furthest() - speed; over > bound || math.Abs(r.at(0)[0]-speed) > 1e-4+3*s.noise {
						t.Errorf("%v at %v rad/s: %.4f rad over, with a bound of %.4f; ends at %v", s, speed, over, bound, r.at(0))
					}
				}
			}
		}
	}
}

func TestAStreamThatEndsWhileAcceleratingIsOvershotWithinItsBound(t *testing.T) {
	for _, l := range []JointLimits{brisk, cautious} {
		for _, hz := range []float64{10, 30, 100, 1000} {
			for tenths := 21.0; tenths < 30; tenths += 2 {
				for _, velocities := range []bool{false, true} {
					end, silence, rise := tenths/10, max(2/hz, 0.02), l.MaxAcceleration/l.MaxJerk
					r := sender{limits: l, hz: hz, velocities: velocities, silentFrom: end + 1e-4}.play(t, swing, 4)
					r.sent = r.sent[int(end/r.dt):]
					speed := 0.25 * math.Pi * (math.Sin(math.Pi*end) + math.Pi*(silence+rise))
					if over, bound := r.furthest()-swing(end), speed*(silence+speed/l.MaxAcceleration/2+rise/2+0.002); over > bound {
						t.Errorf("%v Hz, ending at %v s, velocities %v: %.4f rad over, with a bound of %.4f", hz, end, velocities, over, bound)
					}
				}
			}
		}
	}
}

func TestAHeldSetpointMovesNothingWhenItsModeChanges(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	for _, track := range []bool{true, true, false, false, true, false} {
		r.order(Order{Kind: Stream, Track: track, WatchdogNS: 1e9, Positions: shifted()})
		r.run(0.02)
		r.isAt(home())
	}
}

func TestTrackingOvershootsNoStep(t *testing.T) {
	for _, hz := range []float64{10, 30, 1000} {
		for _, size := range []float64{0.001, 0.02, 0.5} {
			r := sender{limits: brisk, hz: hz}.play(t, func(t float64) float64 { return size * min(math.Floor(t), 1) }, 3)
			if r.furthest() > size+2e-4 || math.Abs(r.at(0)[0]-size) > 1e-5 {
				t.Errorf("a step of %v at %v Hz went to %v, and ends at %v", size, hz, r.furthest(), r.at(0))
			}
		}
	}
}

func TestAStreamThatALimitHoldsBackIsMarked(t *testing.T) {
	for want, curve := range map[Envelope]func(float64) float64{
		NoEnvelope:        swing,
		JointVelocity:     func(t float64) float64 { return 1.3 * t },
		JointAcceleration: func(t float64) float64 { return 0.06 * math.Sin(15*t) },
		JointJerk:         func(t float64) float64 { return 0.02 * math.Sin(80*t) },
	} {
		for _, settle := range []bool{false, true} {
			if want == JointJerk && !settle {
				continue // tracking takes so fast a shake for noise
			}
			var seen [Reach]int
			for seconds := 1.2; seconds < 1.5; seconds += 0.01 {
				state := sender{limits: cautious, hz: 1000, settle: settle}.play(t, curve, seconds).State(0)
				if seen[state.Limits[0]]++; (state.Status&packed.Clamped != 0) != (state.Limits[0] != 0) {
					t.Errorf("%v: the status is %v", want, state.Status)
				}
			}
			if seen[want] < 10 || want == NoEnvelope && seen[want] < 30 {
				t.Errorf("%v, settling %v: marks %v", want, settle, seen)
			}
		}
	}
}

func TestPlotOfBothModes(t *testing.T) {
	const end = 2.5
	curve := func(t float64) float64 { return swing(min(t, end)) }
	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 840 300" font-family="sans-serif" font-size="13">` + "\n")
	svg.WriteString(`<rect width="840" height="300" fill="white"/>` + "\n")
	x, y := func(seconds float64) float64 { return 60 + 230*seconds }, func(rad float64) float64 { return 260 - 440*rad }
	for mark := range 4 {
		fmt.Fprintf(&svg, `<text x="%.0f" y="285" text-anchor="middle">%d s</text>`+"\n", x(float64(mark)), mark)
	}
	for _, mark := range []float64{0, 0.25, 0.5} {
		fmt.Fprintf(&svg, `<path d="M60 %.0fH825" stroke="#0002"/><text x="52" y="%.0f" text-anchor="end">%g</text>`+"\n", y(mark), y(mark)+4, mark)
	}
	line := func(row int, name, colour string, at func(ms int) float64) {
		fmt.Fprintf(&svg, `<text x="%d" y="22" fill="%s">%s</text><polyline fill="none" stroke="%[2]s" stroke-width="1.5" points="`, 60+250*row, colour, name)
		for ms := 0; ms < 3300; ms += 8 {
			fmt.Fprintf(&svg, "%.0f,%.1f ", x(float64(ms)/1000), y(at(ms)))
		}
		svg.WriteString(`"/>` + "\n")
	}
	line(0, "setpoints at 30 Hz, rad", "#999", func(ms int) float64 { return curve(math.Floor(float64(ms)*0.03) / 30) })
	for row, mode := range []struct{ name, colour string }{{"settle", "#e08a1e"}, {"track", "#1f5fbf"}} {
		r := sender{limits: cautious, hz: 30, settle: mode.name == "settle"}.play(t, curve, 3.3)
		line(row+1, mode.name, mode.colour, func(ms int) float64 { return r.sent[ms+3][0] })
	}
	svg.WriteString("</svg>\n")
	const path = "../../../docs/motion-modes.svg"
	if *update {
		_ = os.WriteFile(path, []byte(svg.String()), 0o644)
	}
	if drawn, err := os.ReadFile(path); runtime.GOARCH == "amd64" && string(drawn) != svg.String() {
		t.Errorf("%s is out of date (%v): run this test with -update", path, err)
	}
}

func TestTheReportedLagIsTheRealOne(t *testing.T) {
	for _, s := range []sender{{hz: 1000}, {hz: 30}, {hz: 1000, settle: true}, {hz: 30, settle: true}} {
		s.limits = brisk
		r := s.play(t, func(t float64) float64 { return t / 2 }, 3)
		if got, want := r.State(0).LagS, 2.999-2*r.at(0)[0]; math.Abs(got-want) > 0.002 {
			t.Errorf("%v: %v s, want %v", s, got, want)
		}
	}
}
