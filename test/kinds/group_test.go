package kinds

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/plant"
	"github.com/awp-edge/awp-edge/test/internal/controller"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var everyPart = []string{"arm_01", "gripper_01", "arm_02", "gripper_02"}

// sixAndAJaw describes an arm of six joints, whose gripper is the seventh. Settings continue its table.
func sixAndAJaw(t *testing.T, driver, settings string) string {
	urdf, file := `<robot name="arm"><link name="l0"/>`, filepath.Join(t.TempDir(), "arm.urdf")
	for i := 1; i <= 7; i++ {
		urdf += fmt.Sprintf(`<link name="l%d"/><joint name="j%[1]d" type="revolute"><parent link="l%d"/><child link="l%[1]d"/>
			<origin xyz="0.02 0 0.05"/><axis xyz="0 %[3]d %[4]d"/><limit lower="-2" upper="2" velocity="2" effort="5"/></joint>`, i, i-1, 1-i%2, i%2)
	}
	rig.Check(t, os.WriteFile(file, []byte(urdf+"</robot>"), 0o600))
	return fmt.Sprintf("[[arm]]\ndriver = %q\nurdf = %q\ntip = \"l6\"\ngripper = {joints = [\"j7\"], closed = [-1], open = [0]}\n%s", driver, file, settings)
}

// firstJointsAt has both arms' first joints at an angle.
func firstJointsAt(angle float64) []float64 {
	return plus(plus(make([]float64, 14), 0, angle), 7, angle)
}

func ramp(from, to []float64, steps int, step time.Duration) client.Chunk {
	chunk := client.Chunk{Step: step}
	for i := range steps {
		row, share := slices.Clone(from), (1-math.Cos(math.Pi*float64(i+1)/float64(steps)))/2
		for j := range row {
			row[j] += share * (to[j] - from[j])
		}
		chunk.Rows = append(chunk.Rows, row)
	}
	return chunk
}

func TestOneVectorDrivesTwoArmsWithTheirGrippers(t *testing.T) {
	inEachWay(t, func(t *testing.T, way string) {
		r := start(t, way, sixAndAJaw(t, "sim", slowTicks)+sixAndAJaw(t, "sim", slowTicks), everyPart...)
		var goal []float64
		for i := range 14 {
			goal = append(goal, -0.01*float64(i+1))
		}
		r.stream(client.PositionControl, goal, func() bool { return distance(r.state.Position, goal) < 1e-5 })
		if !r.lockstep {
			wantNear(t, "the second arm and its gripper", r.instance.Panel("arm_02").Position(), goal[7:], 1e-4)
		}
	})
}

// In lockstep all parts' states are of one instant. The second arm is the slower.
func TestAGroupKeepsStep(t *testing.T) {
	t.Parallel()
	r := start(t, "lockstep", sixAndAJaw(t, "sim", slowTicks)+sixAndAJaw(t, "sim", "limits = {max_velocity_radps = 0.4}\n"+slowTicks), everyPart...)
	inStep := func(goal []float64) {
		t.Helper()
		r.until(func() bool {
			t.Helper()
			wantNear(t, "the first arm", r.state.Applied[:7], r.state.Applied[7:], 0.01)
			return distance(r.state.Applied, goal) < 1e-6 && !r.state.Active
		})
	}
	goal := firstJointsAt(0.5)
	rig.Must(r.arm.Move(rig.Context(t), goal, 1))(t)
	inStep(goal)
	rig.Must(r.arm.Follow(rig.Context(t), ramp(goal, firstJointsAt(0), 40, 20*time.Millisecond)))(t)
	inStep(firstJointsAt(0))
}

func TestAGroupsMoveIsSlowedForOneTool(t *testing.T) {
	t.Parallel()
	r := start(t, "shm", sixAndAJaw(t, "sim", slowTicks)+sixAndAJaw(t, "sim", "limits = {max_tool_speed_mps = 0.03}\n"+slowTicks), everyPart...)
	move := rig.Must(r.arm.Move(rig.Context(t), firstJointsAt(0.2), 1))(t)
	var apart []float64
	r.until(func() bool {
		apart = append(apart, distance(r.state.Applied[:7], r.state.Applied[7:]))
		return distance(r.state.Applied, firstJointsAt(0.2)) < 1e-6
	})
	if rig.Check(t, move.Wait(rig.Context(t))); rig.Median(apart) > 0.01 {
		t.Fatalf("the arms were typically %.3f rad apart", rig.Median(apart))
	}
}

func TestAFaultOrAJamOfEitherArmStopsBoth(t *testing.T) {
	t.Parallel()
	for _, trouble := range []string{"jam", "fault"} {
		for _, action := range []string{"stream", "move"} {
			for troubled := range 2 {
				t.Run(fmt.Sprintf("%s of arm %d in a %s", trouble, troubled+1, action), func(t *testing.T) {
					t.Parallel()
					stopsBoth(t, trouble, action, troubled)
				})
			}
		}
	}
}

func stopsBoth(t *testing.T, trouble, action string, troubled int) {
	const goal, troubleAt = 1.9, 0.05
	const limits = "limits = {max_velocity_radps = 0.3, max_following_error_rad = 0.1}\n"
	arms := []string{sixAndAJaw(t, "sim", limits+slowTicks), sixAndAJaw(t, "sim", limits+slowTicks)}
	if trouble == "jam" {
		var joints []controller.Joint
		for i := range 7 {
			joints = append(joints, controller.Joint{Name: fmt.Sprint("j", i+1), Joint: plant.Joint{Stiffness: 10}})
		}
		joints[0].Block(troubleAt)
		arms[troubled] = sixAndAJaw(t, "link", limits+controller.Start(t, joints...).Options())
	}
	r := start(t, "shm", arms[0]+arms[1], everyPart...)
	r.until(func() bool {
		if r.state.EStopped {
			_ = r.instance.Command(rig.Binary(t), "estop", "--release").Run() // refused until the controller is there
		}
		return !r.state.EStopped
	})

	var running *client.Action
	send := func() error { return nil }
	if action == "stream" {
		servo := r.servo(client.PositionControl)
		running, send = servo.Action, func() error { return servo.Send(firstJointsAt(goal)) }
	} else {
		running = rig.Must(r.arm.Move(rig.Context(t), firstJointsAt(goal), 1))(t)
	}
	other := r.instance.Panel(everyPart[2*(1-troubled)])
	ctx, faulted := rig.Context(t), trouble != "fault"
	for ; send() == nil && !running.Status().State.Terminal() && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if !faulted && other.Position()[0] > troubleAt {
			r.instance.Panel(everyPart[2*troubled]).Fault(true)
			faulted = true
		}
	}
	err := running.Wait(ctx)
	wantError(t, err, map[string]string{"jam": "following error of j1", "fault": "simulated fault"}[trouble])
	rest := rig.AwaitRest(t, other).Position
	if t.Logf("the other arm stopped at %.3f rad: %v", rest[0], err); rest[0] < troubleAt || rest[0] > 0.6 {
		t.Fatalf("the other arm went to %.3f rad, with the trouble at %g", rest[0], troubleAt)
	}
	rig.StaysAt(t, other, other.Written(), rest)
}

func TestARefusalOfOnePartStopsTheOthers(t *testing.T) {
	t.Parallel()
	r := start(t, "lockstep", sixAndAJaw(t, "sim", slowTicks)+sixAndAJaw(t, "sim", "limits = {on_violation = \"reject\"}\n"+slowTicks), everyPart...)
	rest := slices.Clone(r.state.Applied)
	_, err := r.arm.Follow(rig.Context(t), ramp(rest, plus(firstJointsAt(1), 7, 2), 50, time.Second))
	wantError(t, err, "above its limit of 2")
	r.until(func() bool { return !r.state.Active })
	wantNear(t, "the group", r.state.Applied, rest, 1e-3)
}

func TestAGroupsChunksBlend(t *testing.T) {
	t.Parallel()
	r := start(t, "shm", sixAndAJaw(t, "sim", slowTicks)+sixAndAJaw(t, "sim", slowTicks), everyPart...)
	var last *client.Action
	for range 10 {
		r.until(func() bool { return true })
		chunk := ramp(r.state.Applied, firstJointsAt(0.2), 10, 100*time.Millisecond)
		chunk.BasisNS = r.state.MonoTimeNS
		last = rig.Must(r.arm.Follow(rig.Context(t), chunk))(t)
	}
	rig.Check(t, last.Wait(rig.Context(t)))
	r.until(func() bool { return distance(r.state.Position, firstJointsAt(0.2)) < 1e-4 })
}

// The target of a slack spring is nowhere that the arm has been.
func TestAMoveThatReplacesAnImpedanceStartsWhereTheJointsAre(t *testing.T) {
	inEachWay(t, func(t *testing.T, way string) {
		r := start(t, way, sixAndAJaw(t, "sim", slowTicks)+sixAndAJaw(t, "sim", slowTicks), "arm_01", "arm_02")
		rest, servo := slices.Clone(r.state.Position), r.servo(client.ImpedanceControl)
		slack := client.Impedance{Position: plus(rest, 1, 1), Stiffness: []float64{0}, Damping: []float64{1}}
		r.until(func() bool {
			rig.Check(t, servo.SendImpedance(slack))
			return r.state.Requested[1] == slack.Position[1]
		})
		r.until(func() bool { return true }) // in lockstep, submits the last setpoint
		goal, strayed := plus(rest, 0, 0.05), 0.0
		rig.Must(r.arm.Move(rig.Context(t), goal, 0))(t)
		r.until(func() bool {
			strayed = max(strayed, distance(r.state.Position[1:], rest[1:]))
			return distance(r.state.Position, goal) < 1e-3
		})
		if strayed > 1e-3 {
			t.Fatalf("a joint that was to stay moved by %g rad", strayed)
		}
	})
}
