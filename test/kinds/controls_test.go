package kinds

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func spring(position []float64) client.Impedance {
	return client.Impedance{Position: position, Stiffness: []float64{50}, Damping: []float64{5}}
}

func TestEachKindOfCommand(t *testing.T) {
	inEachWay(t, func(t *testing.T, way string) {
		r := start(t, way, builtinArm(t, "", ""), "arm_01")
		rest, pose, turn := slices.Clone(r.state.Position), r.pose(), plus(make([]float64, 7), 0, 0.3)

		r.stream(client.VelocityControl, turn, func() bool { return r.state.Position[0] > 0.05 && distance(r.state.Velocity, turn) < 1e-3 })
		wantNear(t, "the other joints", r.state.Position[1:], rest[1:], 1e-6)
		r.stream(client.PositionControl, rest, func() bool { return distance(r.state.Position, rest) < 1e-5 })

		goal := plus(pose, 1, 0.05)
		for i := 3; i < 7; i++ {
			goal[i] = -goal[i]
		}
		r.stream(client.PoseControl, goal, func() bool { return distance(r.state.ToolPosition[:], goal[:3]) < 1e-4 })
		r.stream(client.TwistControl, []float64{0, 0, 0.1, 0, 0, 0}, func() bool { return r.state.ToolPosition[2] > goal[2]+0.02 })
		wantNear(t, "after a twist upwards, x and y", r.state.ToolPosition[:2], goal[:2], 3e-3)
		wantNear(t, "the orientation", r.state.ToolOrientation[:], pose[3:], 5e-3)

		// A spring of 50 N m/rad gives way by 0.02 rad to 1 N m.
		servo, pushed := r.servo(client.ImpedanceControl), spring(slices.Clone(r.state.Position))
		pushed.Effort = plus(make([]float64, 7), 0, 1)
		r.until(func() bool {
			rig.Check(t, servo.SendImpedance(pushed))
			return distance(r.state.Position, plus(pushed.Position, 0, 0.02)) < 1e-4
		})
		if len(r.state.Effort) != 7 || len(r.state.Limits) != 7 {
			t.Fatalf("the state lacks its detail: %+v", r.state)
		}
		if r.stop(servo); !errors.Is(servo.SendImpedance(pushed), client.ErrStopped) {
			t.Fatal("a stopped stream took a setpoint")
		}
	})
}

func TestAKindThatTheDriverDoesNotTakeIsRefused(t *testing.T) {
	inEachWay(t, func(t *testing.T, way string) {
		r := start(t, way, builtinArm(t, "", `takes = ["position"]`), "arm_01")
		rest := slices.Clone(r.state.Position)
		_, err := r.arm.ServoWith(rig.Context(t), client.ServoOptions{Control: client.ImpedanceControl})
		wantError(t, err, "arm_01 does not take impedance commands")
		if r.lockstep {
			params := map[string]any{"control": "impedance", "values": make([]float64, 35)}
			_, err = r.session.Submit(rig.Context(t), client.Request{Type: "setpoint", Params: params})
			wantError(t, err, "a driver that takes impedances")
			r.until(func() bool { return true })
			wantNear(t, "the command", r.state.Applied, rest, 0)
			return
		}
		panel := r.instance.Panel("arm_01")
		position := rig.AwaitRest(t, panel).Position
		wantNear(t, "the command", position[:7], rest, 0)
		rig.StaysAt(t, panel, panel.Written(), position)
	})
}

// The client says why. The servo refuses the same bytes from a client that does not look.
func TestNothingOfABadSetpointReachesTheDriver(t *testing.T) {
	t.Parallel()
	r := start(t, "shm", builtinArm(t, "", ""), "arm_01")
	panel, away, zeros := r.instance.Panel("arm_01"), plus(r.state.Position, 0, 0.1), make([]float64, 7)
	position := rig.AwaitRest(t, panel).Position
	for _, bad := range []struct {
		control client.Control
		values  []float64
		reason  string
	}{
		{client.VelocityControl, []float64{0.1, 0.1}, "needs 7"},
		{client.TwistControl, []float64{0.1, math.NaN(), 0, 0, 0, 0}, "vy is NaN"},
		{client.PoseControl, []float64{0.3, 0, 0.3, 0, 0, 0, 2}, "unit quaternion"},
		{client.ImpedanceControl, slices.Concat(away, zeros, plus(zeros, 3, 101), zeros, zeros), "stiffness of elbow is 101, outside 0 to 100"},
	} {
		cursor, servo, v := panel.Written(), r.servo(bad.control), bad.values
		if bad.control == client.ImpedanceControl {
			wantError(t, servo.SendImpedance(client.Impedance{Position: v[:7], Stiffness: v[14:21], Damping: v[21:28]}), bad.reason)
		} else {
			wantError(t, servo.Send(v), bad.reason)
		}
		rig.Check(t, servo.Stream.Send(packed.AppendFloats(nil, v)))
		rig.Eventually(t, "the refusal", func() bool { return servo.Status().Detail != "" })
		r.stop(servo)
		writes, _ := panel.Writes(cursor)
		if i := slices.IndexFunc(writes, func(w sim.Write) bool {
			return !slices.Equal(w.Position, position) || slices.Contains(w.Kinds, hal.Impedances)
		}); i >= 0 {
			t.Fatalf("after a bad %s the driver got %+v", bad.control, writes[i])
		}
	}
}

func TestAPoseResentAt30HzArrives(t *testing.T) {
	t.Parallel()
	r := start(t, "lockstep", builtinArm(t, "", ""), "arm_01")
	goal, ticks := plus(r.pose(), 1, 0.2), 0
	params := map[string]any{"pose": map[string]any{"frame": "base", "p_m": goal[:3], "q": goal[3:]}}
	r.until(func() bool {
		if ticks++; ticks%5 < 3 { // of 50 ticks in a second
			rig.Must(r.session.Submit(rig.Context(t), client.Request{Type: "move_to_pose", Params: params}))(t)
		}
		return ticks > 150 || distance(r.state.ToolPosition[:], goal[:3]) < 1e-3
	})
	wantNear(t, "after 3 s the tool", r.state.ToolPosition[:], goal[:3], 1e-3)
	t.Logf("200 mm took %d ticks", ticks)
}

func TestTheQuaternionIsContinuousAroundAHalfTurn(t *testing.T) {
	t.Parallel()
	r := start(t, "lockstep", builtinArm(t, "", ""), "arm_01")
	servo, at, last := r.servo(client.PoseControl), r.pose()[:3], r.pose()[3:]
	ticks, lowest, highest := 0, 0.0, 0.0
	r.until(func() bool {
		q := r.pose()[3:]
		wantNear(t, "the quaternion", q, last, 0.1)
		if last, ticks = q, ticks+1; ticks > 50 {
			lowest, highest = min(lowest, q[3]), max(highest, q[3])
		}
		sin, cos := math.Sincos((math.Pi + 0.2*math.Sin(float64(ticks)/8)) / 2)
		sign := float64(1 - ticks%2*2)
		rig.Check(t, servo.Send(slices.Concat(at, []float64{0, sign * sin, 0, sign * cos})))
		return ticks == 150
	})
	if lowest > -0.03 || highest < 0.03 {
		t.Fatalf("w stayed from %.3f to %.3f, so the tool did not wobble around a half turn", lowest, highest)
	}
}

func TestAChunkOfPoses(t *testing.T) {
	t.Parallel()
	r := start(t, "shm", builtinArm(t, "", ""), "arm_01")
	chunk := client.Chunk{Poses: true, Step: 20 * time.Millisecond}
	for i := range 21 {
		chunk.Rows = append(chunk.Rows, plus(r.pose(), 1, 0.0025*float64(i)))
	}
	rig.Check(t, rig.Must(r.arm.Follow(rig.Context(t), chunk))(t).Wait(rig.Context(t)))
	r.until(func() bool { return distance(r.pose(), chunk.Rows[20]) < 1e-3 })
}

func TestABodyOf64Joints(t *testing.T) {
	urdf, file := `<robot name="body"><link name="root"/>`, filepath.Join(t.TempDir(), "body.urdf")
	for i := range 64 {
		urdf += fmt.Sprintf(`<link name="l%d"/><joint name="j%[1]d" type="revolute"><parent link="root"/><child link="l%[1]d"/>
			<limit lower="-1" upper="1" velocity="5" effort="20"/></joint>`, i)
	}
	rig.Check(t, os.WriteFile(file, []byte(urdf+"</robot>"), 0o600))
	row := func(share float64) (positions []float64) {
		for i := range 64 {
			positions = append(positions, share*0.001*float64(i))
		}
		return positions
	}
	inEachWay(t, func(t *testing.T, way string) {
		r := start(t, way, fmt.Sprintf("[[arm]]\nid = \"body\"\nkind = \"body\"\ndriver = \"sim\"\nurdf = %q\n%s", file, slowTicks), "body")
		chunk := client.Chunk{Step: 2 * time.Millisecond, Preempt: wire.PreemptReplace}
		for i := range 256 {
			chunk.Rows = append(chunk.Rows, row(float64(i)/255))
		}
		rig.Must(r.arm.Follow(rig.Context(t), chunk))(t)
		r.until(func() bool { return distance(r.state.Position, row(1)) < 1e-4 })
		servo := r.servo(client.ImpedanceControl)
		r.until(func() bool {
			rig.Check(t, servo.SendImpedance(spring(row(0.5))))
			return distance(r.state.Position, row(0.5)) < 1e-3
		})
	})
}

func TestABaseTakesATwist(t *testing.T) {
	inEachWay(t, func(t *testing.T, way string) {
		r := start(t, way, "[[base]]\ndriver = \"sim\"\n[base.options]\nrate_hz = 250\n", "base_01")
		_, err := r.arm.Servo(rig.Context(t))
		wantError(t, err, "does not take position commands")
		r.stream(client.TwistControl, []float64{0, 0, 0, 0, 0, 0.8}, func() bool { return r.state.Position[2] > 0.3 })
		r.stream(client.TwistControl, []float64{0.1, 0, 0, 0, 0, 0}, func() bool { return math.Hypot(r.state.Position[0], r.state.Position[1]) > 0.03 })
		at := r.state.Position
		wantNear(t, "the way's direction", []float64{math.Remainder(math.Atan2(at[1], at[0])-at[2], 2*math.Pi)}, []float64{0}, 0.01)
	})
}

func TestABaseThatIsAskedSidewaysSaysSo(t *testing.T) {
	t.Parallel()
	r := start(t, "shm", "[[base]]\ndriver = \"sim\"\n[base.options]\nrate_hz = 250\n", "base_01")
	servo := r.servo(client.TwistControl)
	rig.Eventually(t, "the reason", func() bool {
		rig.Check(t, servo.Send([]float64{0, 0.05, 0, 0, 0, 0}))
		return strings.Contains(r.instance.Run("status"), "only the directions that it drives in")
	})
}

func TestAStopByDamping(t *testing.T) {
	t.Parallel()
	r := start(t, "shm", builtinArm(t, `stop = "damping"`, ""), "arm_01")
	panel, servo, held := r.instance.Panel("arm_01"), r.servo(client.ImpedanceControl), spring(slices.Clone(r.state.Position))
	rig.Check(t, servo.SendImpedance(held))
	rig.AwaitWrite(t, panel, 0, "the spring", func(w sim.Write) bool { return w.Kinds != nil && w.Stiffness[0] == 50 && w.InCommand })
	rig.Check(t, servo.Cancel(rig.Context(t)))
	r.until(func() bool { return r.state.Damped })
	w := rig.AwaitWrite(t, panel, panel.Written(), "a tick", func(sim.Write) bool { return true })
	if w.InCommand || w.Kinds[0] != hal.Impedances || slices.Max(w.Stiffness[:7]) != 0 || slices.Min(w.Damping[:7]) != 2 {
		t.Fatalf("after the stop the driver got %+v", w)
	}
}

// A policy that steps once for each state is paced by that rate.
func TestTheRateOfJointsIsTheArms(t *testing.T) {
	t.Parallel()
	session := rig.Start(t, rig.Options{Config: builtinArm(t, "", "") + tolerant}).Connect(client.Options{})
	arm := rig.Must(session.Arm(rig.Context(t), ""))(t)
	if rig.Must(session.Subscribe(rig.Context(t), "joints", 10))(t) != arm.Joints {
		t.Fatalf("the arm reads %s", arm.Joints.Declared().ID)
	}
}
