package tracking

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func TestFrequentChunksReachAShiftedPlanInHalfASecond(t *testing.T) {
	const shiftTick, step = 50, time.Second / 30
	r := lockstep(t)
	plan := func(seconds float64) float64 { return 0.25 * (1 - math.Cos(seconds)) }
	for tick, sent, shift := 0.0, 0.0, 0.0; tick < shiftTick+50; tick++ {
		if tick == shiftTick {
			shift = 0.1
		}
		now := tick * tickSeconds
		if off := r.state.Applied[0] - plan(now) - shift; (tick-shiftTick)*tickSeconds > 0.5 && math.Abs(off) > 0.006 {
			t.Fatalf("%.3f rad off the plan, %.2f s after it shifted", off, (tick-shiftTick)*tickSeconds)
		}
		if now*30 >= sent-1e-9 {
			chunk := client.Chunk{Step: step}
			for row := 1.0; row <= 30; row++ {
				chunk.Rows = append(chunk.Rows, r.pose(plan(now+row*step.Seconds())+shift))
			}
			rig.Must(r.arm.Follow(r.ctx, chunk))(t)
			sent++
		}
		r.tick()
	}
}

func TestAMoveResentInEveryTickIsAsQuickAsOneSentOnce(t *testing.T) {
	t.Parallel()
	ticksTo := func(r *robot, actionType string, p params, often bool) (ticks int) {
		submit := func() *client.Action {
			return rig.Must(r.session.Submit(r.ctx, client.Request{Type: actionType, Params: p}))(r.t)
		}
		for action := submit(); ; {
			r.tick()
			rig.Must(r.session.Ping(r.ctx))(r.t) // its answer follows the tick's statuses
			if ticks++; action.Status().State == wire.Completed || ticks == 200 {
				return ticks
			}
			if often {
				action = submit()
			}
		}
	}
	for actionType, ends := range map[string]func(*robot) (out, back params){
		"move_joints": func(r *robot) (out, back params) { return params{"q_rad": r.pose(0.5)}, params{"q_rad": r.home} },
		"gripper_set": func(*robot) (out, back params) { return params{"opening": 0}, params{"opening": 1} },
	} {
		t.Run(actionType, func(t *testing.T) {
			r := lockstep(t)
			out, back := ends(r)
			once := ticksTo(r, actionType, out, false)
			ticksTo(r, actionType, back, false)
			if often := ticksTo(r, actionType, out, true); often > once+1 || once > 100 {
				t.Errorf("resent it took %d ticks, and sent once %d", often, once)
			}
		})
	}
}

func TestAChunkThatIsTooFastKeepsItsPath(t *testing.T) {
	const rows, maxRadps, slope = 10, 2.5, 0.2
	r := lockstep(t)
	chunk := client.Chunk{Step: time.Second / (2.4 * maxRadps * rows)}
	for row := 1.0; row <= 2*rows; row++ {
		share := 1 - math.Abs(row-rows)/rows
		chunk.Rows = append(chunk.Rows, r.pose(share, slope*share))
	}
	action, turn, off := rig.Must(r.arm.Follow(r.ctx, chunk))(t), 0.0, 0.0
	for ticks := 0; ticks < 300 && !action.Status().State.Terminal(); ticks++ {
		r.tick()
		q := r.state.Applied
		turn, off = max(turn, q[0]), max(off, math.Abs(q[1]-r.home[1]-slope*q[0]))
	}
	if turn < 0.99 || off > 0.005 {
		t.Errorf("it turned at %.3f rad, and strayed %.3f rad from its line", turn, off)
	}
	if status := action.Status(); status.State != wire.Completed || !strings.Contains(string(rig.Must(json.Marshal(status))(t)), "was slowed") {
		t.Errorf("it ended as %+v", status)
	}
}

func TestAnEpisodeFromPythonIsOneSteadyMotion(t *testing.T) {
	t.Parallel()
	python, instance := testenv.Python(t, "python"), rig.Start(t, rig.Options{Config: clamping(t), Args: []string{"--mode", "lockstep"}})
	var output rig.Log
	cmd := instance.Command(python, "testdata/episode.py")
	cmd.Stdout = &output
	rig.Check(t, rig.Spawn(t, cmd).Wait())
	var applied []float64
	rig.Check(t, json.Unmarshal([]byte(output.String()), &applied))
	if len(applied) < 300 || math.Abs(applied[len(applied)-1]-1.2) > 1e-6 {
		t.Fatalf("the first joint went through %v", applied)
	}
	for tick := 25; tick < 290; tick++ {
		if radps := (applied[tick] - applied[tick-1]) / tickSeconds; math.Abs(radps-0.2) > 0.002 {
			t.Fatalf("at tick %d it moves at %.4f rad/s", tick, radps)
		}
	}
}

func TestTheLongestChunkIsTakenAndBadPackedOnesAreRefused(t *testing.T) {
	r := lockstep(t)
	rows := func(times ...float64) (data []byte) {
		for _, seconds := range times {
			data = packed.AppendFloats(data, append([]float64{seconds}, r.home...))
		}
		return data
	}
	longest := client.Chunk{Step: 10 * time.Millisecond}
	for row := range 2560 {
		longest.Rows = append(longest.Rows, r.pose(float64(row)/2560))
	}
	running := rig.Must(r.arm.Follow(r.ctx, longest))(t)
	r.tick() // for max_action_rate_hz
	longest.Rows = append(longest.Rows, r.home)
	if _, err := r.arm.Follow(r.ctx, longest); err == nil || !strings.Contains(err.Error(), "the most is 2560") {
		t.Errorf("one row too many: %v", err)
	}
	for _, bad := range []struct {
		params params
		why    string
	}{
		{params{}, "either points or packed"},
		{params{"packed": ""}, "either points or packed"},
		{params{"packed": rows(1), "points": []params{{"t_s": 1, "positions_rad": r.home}}}, "either points or packed"},
		{params{"packed": "not base64!"}, "base64"},
		{params{"packed": []float64{1, 2}}, "packed"},
		{params{"packed": rows(1)[:63]}, "each point takes 64"},
		{params{"packed": rows(1, 2)[:120]}, "each point takes 64"},
		{params{"packed": rows(math.NaN())}, "not finite"},
		{params{"packed": packed.AppendFloats(rows(1)[:56], []float64{math.Inf(1)})}, "not finite"},
		{params{"packed": rows(-1)}, "t_s of point 0"},
		{params{"packed": rows(1, 1)}, "t_s of point 1"},
		{params{"packed": rows(1e300)}, "t_s of point 0"},
	} {
		r.tick()
		_, err := r.session.Submit(r.ctx, client.Request{Type: "follow_trajectory", Params: bad.params})
		if wire.CodeOf(err) != wire.CodeParamsInvalid || !strings.Contains(err.Error(), bad.why) {
			t.Errorf("%v: want %q, got %v", bad.params, bad.why, err)
		}
	}
	if state := running.Status().State; state != wire.Executing || !r.state.Moving {
		t.Errorf("after the refusals the chunk is %s, at %+v", state, r.state)
	}
}
