package motion

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
)

func cruising(t *testing.T) *rig {
	r := newRig(t, jointsOnly(1000), home())
	r.stream(500 * time.Millisecond)
	r.offer(shifted(2.5))
	r.run(0.499)
	return r
}

func TestEveryStopBrakesInTheSameTickAndNothingRestarts(t *testing.T) {
	for cause, stop := range map[Cause]func(*rig){
		Superseded:   func(r *rig) { r.Apply(&Order{Kind: Stop, Epoch: 9}, r.now) },
		Watchdog:     nil,
		LeaseExpired: func(r *rig) { r.frozen = true },
		EStop:        func(r *rig) { r.Apply(&Order{Kind: EngageEStop}, r.now) },
		DriverFault:  func(r *rig) { r.readErr = errors.New("bus is down") },
		ShuttingDown: func(r *rig) { r.Shutdown(r.now) },
	} {
		r := cruising(t)
		if stop != nil {
			r.offer(shifted(2.5))
			stop(r)
		}
		before := r.velocity(0)
		if r.tick(); before < 1.49 || r.velocity(0) > before-1e-4 {
			t.Errorf("%v: velocity went from %v to %v", cause, before, r.velocity(0))
		}
		r.ends(cause)
		r.frozen, r.readErr = false, nil
		r.run(0.25)
		r.Apply(&Order{Kind: ReleaseEStop}, r.now)
		if verdict := r.offer(shifted(2.5)); verdict != NoStream {
			t.Errorf("%v: a later setpoint was %v", cause, verdict)
		}
		r.await(AtRest)
		r.holds()
	}
}

func TestOrdersThatMayNotMove(t *testing.T) {
	move := Order{Kind: Move, Positions: shifted(1)}
	r := newRig(t, jointsOnly(1000), home())
	r.frozen = true
	r.order(move)
	r.ends(LeaseExpired)
	r.frozen = false
	r.epoch-- // the same epoch again
	r.order(move)
	r.holds()
	r.isAt(home())

	config := jointsOnly(1000)
	config.EStopped = true
	r = newRig(t, config, home())
	r.order(move)
	r.ends(EStop)
	r.Apply(&Order{Kind: ReleaseEStop}, r.now)
	r.holds()
	r.isAt(home())
	r.order(move)
	r.ends(Completed)
}

func TestMissingSamplesAreRiddenOutThenLatch(t *testing.T) {
	r := newRig(t, jointsOnly(1000), home())
	r.readErr = hal.ErrNoSample
	if r.run(0.04); r.eStopped {
		t.Fatal("40 ms without readings engaged the e-stop")
	}
	r.run(0.02)
	r.Apply(&Order{Kind: ReleaseEStop}, r.now)
	r.readErr = nil
	r.tick()
	if len(r.reports) != 2 || r.reports[0].Cause != DriverFault || r.reports[1].Event != ReleaseRefused || !r.command.EStopped {
		t.Fatalf("reports: %+v", r.reports)
	}
	if r.Apply(&Order{Kind: ReleaseEStop}, r.now); r.eStopped {
		t.Fatal("the e-stop stays after the fault has gone")
	}
}

func TestSetpointVerdicts(t *testing.T) {
	for reject, outside := range map[bool]Verdict{false: TakenClamped, true: Outside} {
		config := jointsOnly(1000)
		config = config.rejecting(reject)
		r := newRig(t, config, home())
		r.order(Order{Kind: Stream, WatchdogNS: 1e8, ClockOriginNS: r.now})
		for i, c := range []struct {
			setpoint Setpoint
			want     Verdict
		}{
			{Setpoint{armGroup, 5, -1, shifted(1)}, Stale},
			{Setpoint{armGroup, 5, 2e8, shifted(1)}, Stale},
			{Setpoint{armGroup, 5, 0, shifted(math.NaN())}, Malformed},
			{Setpoint{armGroup, 5, 0, home()}, Malformed},
			{Setpoint{gripperGroup, 5, 0, []float64{0}}, NoStream},
			{Setpoint{armGroup, 5, 0, shifted(2.8)}, Taken},
			{Setpoint{armGroup, 5, 0, shifted(1)}, OutOfOrder},
			{Setpoint{armGroup, 6, 0, shifted(3)}, outside},
		} {
			if got := r.Offer(&c.setpoint, r.now); got != c.want {
				t.Errorf("setpoint %d was %v, want %v", i, got, c.want)
			}
		}
		report := r.ends(Watchdog)
		if text := report.Violation().String(); report.Clamped != 1 || report.Applied+report.Refused != 7 ||
			text != "the joint position of joint 1 is 3, above its limit of 2.9" {
			t.Errorf("%+v: %s", report, text)
		}
	}
}

func TestRestoreRepeatsTheMotion(t *testing.T) {
	r := newRig(t, allEnvelopes(t, 1000), home())
	r.order(Order{Kind: Follow, Times: []float64{0.3, 0.6}, Positions: append(shifted(0.1), shifted(0.1, 0.1)...)})
	r.run(0.2)
	snapshot, before := r.Snapshot(), *r
	r.run(0.3)
	want := r.at(0)
	r.Reset()
	r.step(&hal.State{Position: home(), Velocity: r.reading.Velocity}, nil, r.now, r.now)
	if !r.AtRest() || r.State(armGroup).Applied[0] != home()[0] {
		t.Fatal("Reset did not place the arm")
	}
	*r = before
	if r.Restore(snapshot[:len(snapshot)/2]) == nil || r.Restore(snapshot) != nil {
		t.Fatal("Restore does not tell a whole snapshot from half of one")
	}
	if r.run(0.3); !slices.Equal(r.at(0), want) {
		t.Fatalf("at %v, first at %v", r.at(0), want)
	}
}

func TestEncodingsRoundTrip(t *testing.T) {
	order := Order{Follow, gripperGroup, 3, 2, 4, -5, 6, true, true, 10, 0.7, 0.8, 9, true, true, true, []float64{1, 2}, []float64{3, 4, 5}}
	report := Report{Ended, gripperGroup, Watchdog, 1, -2, 0.3, 4, 5, 6, 7, ToolPosition, ToolZ, 8, 9}
	gotOrder, gotReport, buffer := NewOrder(), Report{}, make([]byte, 0, MaxOrderBytes(1))
	allocations := testing.AllocsPerRun(5, func() {
		if gotOrder.Decode(order.Append(buffer)) != nil || gotReport.Decode(report.Append(buffer)) != nil {
			t.Fatal("cannot decode")
		}
	})
	if !reflect.DeepEqual(*gotOrder, order) || gotReport != report || allocations != 0 {
		t.Fatalf("%+v, %+v, %v allocations", gotOrder, gotReport, allocations)
	}
	for size := range len(order.Append(nil)) {
		if gotOrder.Decode(order.Append(nil)[:size]) == nil {
			t.Fatalf("decoded %d bytes", size)
		}
	}
}
