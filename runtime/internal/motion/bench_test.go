package motion

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
)

// workloads are whole ticks of seven moving joints and a gripper, with every envelope on.
var workloads = map[string]func(r *rig, tick int, target []float64, chunk *Order){
	"stream":        func(r *rig, tick int, target []float64, _ *Order) { streamWave(r, tick, target, 0.1, false) },
	"stream-beyond": func(r *rig, tick int, target []float64, _ *Order) { streamWave(r, tick, target, 1.5, false) },
	"track":         func(r *rig, tick int, target []float64, _ *Order) { streamWave(r, tick, target, 0.1, true) },
	"track-beyond":  func(r *rig, tick int, target []float64, _ *Order) { streamWave(r, tick, target, 1.5, true) },
	"pose": func(r *rig, tick int, target []float64, _ *Order) {
		if tick == 0 {
			r.order(Order{Kind: Stream, Control: Pose, Track: true, WatchdogNS: 1e9})
		}
		position, orientation := r.arm().Tool.ToolPose(wave(target, tick, 0.1))
		r.offer(append(append(target[:0], position[:]...), orientation[:]...))
	},
	"impedance-64": nil,
	"obstacles":    func(r *rig, tick int, target []float64, _ *Order) { streamWave(r, tick, target, 0.3, true) },
	"chunks": func(r *rig, tick int, _ []float64, chunk *Order) {
		if tick%1000 == 0 {
			r.order(*chunk)
		}
	},
	"moves": func(r *rig, tick int, target []float64, _ *Order) {
		if tick%500 == 0 {
			r.order(Order{Kind: Move, Positions: wave(target, tick, 0.2)})
		}
	},
}

var homePose = home()

func wave(into []float64, tick int, size float64) []float64 {
	for i := range into {
		into[i] = homePose[i] + size*math.Sin(float64(tick)/300+float64(i))
	}
	return into
}

func streamWave(r *rig, tick int, target []float64, size float64, track bool) {
	if tick == 0 {
		r.order(Order{Kind: Stream, Track: track, WatchdogNS: 1e9})
	}
	r.offer(wave(target, tick, size))
}

func ticker(t testing.TB, name string) func() {
	if workloads[name] == nil {
		return impedanceTicker(t)
	}
	config := allEnvelopes(t, 1000)
	if name == "obstacles" {
		config, _ = among(t, config, clutter(rand.New(rand.NewPCG(1, 1)), 20)...)
	}
	r, workload := newRig(t, config, home()), workloads[name]
	tick, target, chunk := 0, make([]float64, 7), Order{Kind: Follow, Blend: true}
	for step := 1; step <= 50; step++ {
		chunk.Times, chunk.Positions = append(chunk.Times, float64(step)/30), append(chunk.Positions, wave(target, step*33, 0.1)...)
	}
	return func() {
		workload(r, tick, target, &chunk)
		tick, r.now = tick+1, r.now+1e6
		copy(r.reading.Position, r.step(&r.reading, nil, r.now, r.now+1).Position)
		for report, ok := r.NextReport(); ok; report, ok = r.NextReport() {
			if report.Event == Ended && report.Cause != Superseded && report.Cause != Completed {
				t.Fatalf("%s: %v", name, report.Cause)
			}
		}
	}
}

// impedanceTicker has 64 joints, whose targets jump in every tick.
func impedanceTicker(t testing.TB) func() {
	b, values := newBody(t, packed.MaxJoints, Limits{Takes: hal.Impedances}), slices.Repeat([]float64{10}, packed.MaxSetpointValues)
	b.order(Order{Kind: Stream, Control: Impede, WatchdogNS: 1e9})
	return func() {
		b.now += 1e6
		wave(values[:7], int(b.now/1e4), 1)
		b.offer(values...)
		b.step(&b.reading, nil, b.now, math.MaxInt64)
		b.NextReport()
	}
}

func TestTicksAllocateNothing(t *testing.T) {
	for name := range workloads {
		tick := ticker(t, name)
		if n := testing.AllocsPerRun(3, func() {
			for range 1000 {
				tick()
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations in 1000 ticks", name, n)
		}
	}
}

func BenchmarkStep(b *testing.B) {
	for name := range workloads {
		b.Run(name, func(b *testing.B) {
			tick := ticker(b, name)
			b.ReportAllocs()
			for b.Loop() {
				tick()
			}
		})
	}
}
