package tracking

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// The joints of a soft arm brake so gently that settle trails a ramp by far more than a loaded machine stalls.
const (
	rampRadps, softRadps2, jerkRadps3 = 0.4, 0.5, 400
	brakingRad                        = rampRadps * (rampRadps/softRadps2 + softRadps2/jerkRadps3) / 2
)

func soft(t *testing.T, replacements ...string) string {
	return clamping(t, append(replacements, "max_acceleration_radps2 = 15.0", fmt.Sprint("max_acceleration_radps2 = ", softRadps2))...)
}

func (r *robot) servo(mode client.StreamMode) *client.Servo {
	r.t.Helper()
	r.read()
	return rig.Must(r.arm.ServoWith(r.ctx, client.ServoOptions{Mode: mode}))(r.t)
}

// ramp answers each state with a setpoint that gains speed within a soft arm's limit, and then keeps rampRadps.
// It returns once it has sent end, with how far the command trailed at that speed and the longest gap, both in seconds.
func (r *robot) ramp(servo *client.Servo, end float64) (lag, gap float64) {
	r.t.Helper()
	const gainSeconds = 1.25 * rampRadps / softRadps2
	var lags []float64
	startNS := r.session.Now()
	for position, before := 0.0, 0.0; position < end; r.read() {
		now := float64(r.session.Now()-startNS) / 1e9
		gaining := min(now, gainSeconds)
		position = min(rampRadps*(gaining*gaining/gainSeconds/2+now-gaining), end)
		rig.Check(r.t, servo.Send(r.pose(position)))
		if gap, before = max(gap, now-before), now; now > gainSeconds {
			lags = append(lags, (position-r.state.Applied[0])/rampRadps)
		}
	}
	return rig.Median(lags), gap
}

// until repeats a step after each state, until a condition holds.
func (r *robot) until(holds func() bool, step func() error) {
	r.t.Helper()
	for r.read(); !holds(); r.read() {
		rig.Check(r.t, step())
	}
}

func (r *robot) restsAt(position float64) func() bool {
	return func() bool { return !r.state.Moving && math.Abs(r.state.Applied[0]-position) < 1e-4 }
}

func TestTrackFollowsWhereSettleTrails(t *testing.T) {
	t.Parallel()
	const settleLag = brakingRad / rampRadps
	for _, c := range []struct {
		binding, configured string
		asked               client.StreamMode
		tracks              bool
	}{
		{"shm", "", "", false},
		{"shm", "", client.Track, true},
		{"shm", `stream_mode = "track"`, "", true},
		{"ws", `stream_mode = "track"`, client.Settle, false},
		{"ws", `stream_mode = "settle"`, client.Track, true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			const end = 1
			r := start(t, soft(t, `tip = "tool"`, "tip = \"tool\"\n"+c.configured), c.binding)
			servo := r.servo(c.asked)
			lag, _ := r.ramp(servo, end)
			if t.Logf("%.1f ms behind", lag*1e3); c.tracks != (math.Abs(lag) < settleLag/2) {
				t.Errorf("it trails by %.3f s, where settle would by %.3f s", lag, settleLag)
			}
			if !c.tracks {
				r.until(r.restsAt(end), func() error { return servo.Send(r.pose(end)) })
				if r.furthest() > end+1e-9 {
					t.Errorf("settle passed its last setpoint, to %v", r.furthest())
				}
			}
		})
	}
}

// A velocity beside a position that stands still moves the aim of track ahead, and nothing else would.
func TestOnlyTrackUsesVelocities(t *testing.T) {
	t.Parallel()
	velocities := []float64{rampRadps, 0, 0, 0, 0, 0, 0}
	senders := map[string]func(*robot, client.StreamMode) func() error{
		"packed": func(r *robot, mode client.StreamMode) func() error {
			servo := r.servo(mode)
			return func() error { return servo.SendWithVelocity(r.home, velocities) }
		},
		"json": func(r *robot, mode client.StreamMode) func() error {
			stream := rig.Must(r.session.Stream(r.ctx, client.Request{Type: "servo", Params: params{"mode": mode}, BasisNS: client.NoBasis}))(r.t)
			payload := rig.Must(json.Marshal(params{"q_target_rad": r.home, "dq_target_radps": velocities}))(r.t)
			return func() error { return stream.Send(payload) }
		},
	}
	for name, open := range senders {
		for _, binding := range []string{"shm", "ws"} {
			t.Run(name+"/"+binding, func(t *testing.T) {
				r := start(t, soft(t), binding)
				if r.until(func() bool { return r.state.SetpointSeq > 200 }, open(r, client.Settle)); r.furthest() != 0 {
					t.Errorf("settle moved to %v", r.furthest())
				}
				rig.Check(t, r.session.Stop(r.ctx))
				r.read()
				r.until(func() bool { return r.furthest() > brakingRad/4 }, open(r, client.Track))
			})
		}
	}
}

func TestAnAbruptEndIsPassedByNoMoreThanTheBound(t *testing.T) {
	t.Parallel()
	const end = 0.6
	for name, repeats := range map[string]bool{"silence": false, "standstill": true} {
		t.Run(name, func(t *testing.T) {
			r := start(t, soft(t), "shm")
			servo := r.servo(client.Track)
			_, gap := r.ramp(servo, end)
			// After a stall the arm catches up, and is then faster than the ramp.
			speed := rampRadps
			r.until(r.restsAt(end), func() error {
				if speed = max(speed, r.writes[len(r.writes)-1].Velocity[0]); repeats {
					return servo.Send(r.pose(end))
				}
				return nil
			})
			bound := speed*max(2*gap, 0.02) + speed*(speed/softRadps2+softRadps2/jerkRadps3)/2
			if over := r.furthest() - end; over <= 0 || over > bound {
				t.Errorf("it passed the end by %.4f rad at %.3f rad/s, and the bound is %.4f", over, speed, bound)
			} else {
				t.Logf("%.4f rad of %.4f", over, bound)
			}
		})
	}
}

func TestTrackNeverCrossesARangeOrTheBox(t *testing.T) {
	t.Parallel()
	const edge = 0.6
	runTo := func(r *robot, end float64, near func() bool) {
		servo := r.servo(client.Track)
		r.ramp(servo, end)
		speed := func() float64 { return rig.Speed(r.writes[len(r.writes)-1]) }
		r.until(func() bool { return near() && speed() < 1e-3 }, func() error { return servo.Send(r.pose(end)) })
	}
	for name, end := range map[string]float64{"ending at": edge, "running through": edge + 0.2} {
		t.Run(name+" the range", func(t *testing.T) {
			r := start(t, soft(t)+fmt.Sprintln("[arm.joint.shoulder_yaw]\nmax_rad =", edge), "shm")
			if runTo(r, end, func() bool { return r.furthest() > edge-0.01 }); r.furthest() > edge {
				t.Errorf("the joint went to %v", r.furthest())
			}
		})
		t.Run(name+" the box", func(t *testing.T) {
			const face = 0.12
			r := start(t, soft(t, "[0.75, 0.75, 1.25]", fmt.Sprintf("[0.75, %v, 1.25]", face)), "shm")
			// The first joint turns the tool about z.
			atFace := math.Asin(face / r.state.ToolPosition[0])
			if runTo(r, atFace+end-edge, func() bool { return r.furthestToolY > face-0.01 }); r.furthestToolY > face+1e-6 {
				t.Errorf("the tool went to y = %v", r.furthestToolY)
			}
		})
	}
}

func TestAStreamThatIsHeldBackIsMarkedWithItsLag(t *testing.T) {
	r := start(t, rig.SlowRobot(t)+rig.Tolerant, "shm")
	group := func() status.Group { return rig.Must(status.Fetch(r.ctx, r.Dir))(t).Arms[0].Groups[0] }
	metric := func(name string) float64 {
		response := rig.Must(r.Dir.AskOperator(r.ctx, http.MethodGet, "/metrics"))(t)
		defer response.Body.Close()
		match := regexp.MustCompile(name + `\{embodiment="arm_01"\} (\S+)`).FindSubmatch(rig.Must(io.ReadAll(response.Body))(t))
		if match == nil {
			t.Fatalf("the metrics lack %s", name)
		}
		return rig.Must(strconv.ParseFloat(string(match[1]), 64))(t)
	}
	if idle := group(); idle.LagNS != 0 || idle.Clamped || len(idle.Limited) > 0 || metric("_lag_seconds") != 0 || metric("_limited") != 0 {
		t.Errorf("at rest: %+v", idle)
	}

	servo := r.servo("")
	send := func() error { return servo.Send(r.pose(2.5)) } // 50 s away
	r.until(func() bool { return r.state.Clamped && r.state.Applied[0] > 0.02 }, send)
	want := status.Limited{Joint: "shoulder_yaw", Limit: "joint velocity"}
	if held := group(); len(held.Limited) != 1 || held.Limited[0] != want || held.LagNS < 10e9 || held.LagNS > 60e9 {
		t.Errorf("held back: %+v", held)
	}
	for _, command := range [][]string{{"status"}, {"top", "--count", "1"}} {
		rig.Check(t, send())
		if text := strings.Join(strings.Fields(r.Run(command...)), " "); !regexp.MustCompile(`arm_01 [1-5]\d{4} ms ` + want.Limit + " at shoulder_yaw").MatchString(text) {
			t.Errorf("%s shows %s", command[0], text)
		}
	}
	rig.Check(t, send())
	if lag, limited := metric("_lag_seconds"), metric("_limited"); lag < 10 || lag > 60 || limited != 1 {
		t.Errorf("the metrics show a lag of %v s, and limited as %v", lag, limited)
	}

	rig.Check(t, r.session.Stop(r.ctx))
	rig.Eventually(t, "the mark and the lag to go", func() bool { g := group(); return len(g.Limited) == 0 && g.LagNS == 0 })
}
