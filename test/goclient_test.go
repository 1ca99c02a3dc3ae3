package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// nudge streams the first joint 0.05 rad on, until it is there.
func nudge(t *testing.T, session *client.Session) (*client.Arm, *client.Servo) {
	t.Helper()
	ctx := rig.Context(t)
	arm := rig.Must(session.Arm(ctx, ""))(t)
	var state client.JointState
	rig.Check(t, arm.Read(ctx, &state))
	target := slices.Clone(state.Position)
	target[0] += 0.05
	servo := rig.Must(arm.Servo(ctx))(t)
	for math.Abs(state.Position[0]-target[0]) > 1e-4 {
		rig.Check(t, servo.Send(target))
		rig.Check(t, arm.Read(ctx, &state))
	}
	return arm, servo
}

func TestGoClientOnEveryBinding(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	for insisted, want := range map[string]string{"": "shm", "ws": "ws", "inline": "inline"} {
		session := instance.Connect(client.Options{Binding: insisted, Embodiments: []string{"arm_01", "gripper_01"}})
		rig.Check(t, session.Do(ctx, "gripper_set", map[string]any{"opening": 0.5}))
		arm, servo := nudge(t, session)
		camera := rig.Must(session.Camera(ctx, "camera"))(t)
		var image client.Frame
		rig.Check(t, camera.Read(ctx, &image))
		if camera.Encoding != "rgb8" || len(image.Payload) != 3*camera.Width*camera.Height || camera.Width == 0 {
			t.Errorf("%d bytes from %+v", len(image.Payload), camera)
		}
		if got := []string{arm.Joints.Binding(), servo.Binding(), camera.Binding()}; !slices.Equal(got, []string{want, want, want}) {
			t.Errorf("bindings are %v, want %s", got, want)
		}
		if err := servo.Send([]float64{0, 0, math.NaN(), 0, 0, 0, 0}); err == nil {
			t.Error("NaN was sent")
		}
		rig.Check(t, session.Stop(ctx))
		rig.Check(t, session.Close())
	}
}

func TestGoClientFastPathAllocatesNothing(t *testing.T) {
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	session := instance.Connect(client.Options{Binding: "shm"})
	camera := rig.Must(session.Camera(ctx, "camera"))(t)
	arm, servo := nudge(t, session)
	var state client.JointState
	var image client.Frame
	rig.Check(t, camera.Read(ctx, &image))
	tick := func() {
		rig.Check(t, arm.Read(ctx, &state))
		rig.Check(t, servo.Send(state.Applied))
		rig.Check(t, servo.SendWithVelocity(state.Applied, state.Velocity))
		_, err := camera.Poll(&image)
		rig.Check(t, err)
	}
	// The count is the whole process's, and statuses and heartbeats come by the clock, so a few runs have some.
	for _, arm.Joints.Timed = range []bool{false, true} {
		perTick := make([]float64, 81)
		for i := range perTick {
			perTick[i] = testing.AllocsPerRun(5, tick)
		}
		if t.Logf("allocations per tick: %v", perTick); rig.Median(perTick) != 0 {
			t.Errorf("most runs allocate, with Timed %v", arm.Joints.Timed)
		}
	}
}

func TestGoClientReadsTimedUntilItsChannelEnds(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	for _, binding := range []string{"shm", "ws"} {
		session := instance.Connect(client.Options{Binding: binding, Observer: true})
		joints := rig.Must(session.Arm(ctx, ""))(t).Joints
		joints.Timed = true
		var frame client.Frame
		for range 100 {
			last := frame.Seq
			if rig.Check(t, joints.Read(ctx, &frame)); last != 0 && frame.Seq <= last {
				t.Fatalf("%s: frame %d came after %d", binding, frame.Seq, last)
			}
		}
		go session.Close() //nolint:errcheck
		var err error
		for err == nil {
			err = joints.Read(ctx, &frame)
		}
		if !errors.Is(err, client.ErrClosed) {
			t.Errorf("%s: %v", binding, err)
		}
	}
}

func TestGoClientFindsTheSocketOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	// As in a container: the socket is not where the world says, but in the agent's own state directory.
	mounted := statedir.Dir(testenv.StateDir(t))
	rig.Check(t, os.Mkdir(mounted.Agent(), 0o700))
	rig.Check(t, os.Rename(instance.Dir.FrameSocket(), mounted.FrameSocket()))
	if got := instance.Connect(client.Options{Observer: true, StateDir: string(mounted)}).Binding(); got != "shm" {
		t.Errorf("with the socket mounted elsewhere, frames travel on %s", got)
	}

	var log rig.Log
	remote := instance.Connect(client.Options{StateDir: t.TempDir(), Log: new(zerolog.New(&log))})
	if remote.Binding() == "shm" || !log.Has("fall back") || !log.Has("shm.sock") {
		t.Errorf("with no socket, frames travel on %s, and the log says: %s", remote.Binding(), &log)
	}
	nudge(t, remote)
	_, err := client.Connect(rig.Context(t), client.Options{URL: instance.URL, Token: instance.Token(), StateDir: t.TempDir(), Observer: true, Binding: "shm"})
	if !errors.Is(err, os.ErrNotExist) {
		t.Errorf("insisting on shm gave %v", err)
	}
}

func TestGoClientEStop(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	panel := instance.Panel("arm_01")
	session := instance.Connect(client.Options{})
	remote := instance.Connect(client.Options{Observer: true, Binding: "ws", StateDir: t.TempDir()})
	for _, engage := range []func(){
		func() { rig.Check(t, remote.EStop(ctx)) },
		func() {
			instance.Signal(syscall.SIGSTOP)
			defer instance.Signal(syscall.SIGCONT)
			rig.Check(t, session.EStop(ctx))
		},
	} {
		_, servo := nudge(t, session)
		engage()
		rig.AwaitWrite(t, panel, panel.Written(), "the e-stop", func(w sim.Write) bool { return w.EStopped })
		var ended *client.ActionError
		if err := servo.Wait(ctx); !errors.As(err, &ended) || ended.Status.Reason != wire.ReasonEStop {
			t.Fatalf("the stream ended with %v", err)
		}
		if err := session.Do(ctx, "stop", nil); wire.CodeOf(err) != wire.CodeEStopActive {
			t.Errorf("an action under e-stop gave %v", err)
		}
		instance.Run("estop", "--release")
	}
}

func TestGoClientDoesNotResendWhatTheWorldCannotRead(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	session := instance.Connect(client.Options{})
	err := session.Do(ctx, "move_joints", map[string]any{"q_rad": make([]float64, 200_000)})
	if err == nil || !strings.Contains(err.Error(), "the limit is") || instance.Output.Has("resuming") {
		t.Errorf("oversized params gave %v", err)
	}
	if err := session.Do(ctx, "move_joints", json.RawMessage("{\"not UTF-8\":\"\xff\"}")); err == nil || !strings.Contains(err.Error(), "given up") {
		t.Errorf("unreadable params gave %v", err)
	}
	rig.Check(t, session.Do(ctx, "stop", nil))
}

func TestGoClientGivesNoBasisToAnActionThatWaits(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "max_basis_age_ms = 1\n"})
	session := instance.Connect(client.Options{})
	rig.Check(t, rig.Must(session.Channel(ctx, "proprio"))(t).Read(ctx, &client.Frame{}))
	time.Sleep(5 * time.Millisecond)
	if err := session.Do(ctx, "stop", nil); wire.CodeOf(err) != wire.CodeStaleIntent {
		t.Errorf("an action on a stale frame gave %v", err)
	}
	rig.Must(session.Submit(ctx, client.Request{Type: "stop", BasisNS: client.NoBasis}))(t)
	if status := rig.Must(session.Submit(ctx, client.Request{Type: "park"}))(t).Status(); status.State != wire.PendingApproval {
		t.Errorf("park is %+v", status)
	}
}

func TestGoClientStartsItsOwnWorld(t *testing.T) {
	t.Parallel()
	dir := statedir.Dir(testenv.StateDir(t))
	config := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(config, []byte(rig.Robot(t)+rig.Tolerant), 0o600))
	session := rig.Must(client.Connect(rig.Context(t), client.Options{
		Command: []string{rig.Binary(t), "run", config, "--stdio", "--state-dir", string(dir), "--listen", "127.0.0.1:0"}, StateDir: string(dir),
	}))(t)
	defer session.Close()
	nudge(t, session)
	world := rig.Must(dir.ReadInstance())(t).PID
	rig.Check(t, session.Close())
	if rig.Running(world) {
		t.Error("the world outlived its session")
	}
}

func TestGoExample(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	panel := instance.Panel("arm_01")
	example := rig.Spawn(t, instance.Command(rig.Build(t, "./examples/go/wave")))
	rig.AwaitWrite(t, panel, 0, "the swing", func(w sim.Write) bool { return rig.Speed(w) > 0.2 })
	if err := example.Wait(); err != nil || !example.Output.Has("over shm") {
		t.Errorf("the example ended with %v", err)
	}
}

func TestGoClientResumesOverSharedMemory(t *testing.T) {
	t.Parallel()
	timeouts := strings.Replace(rig.Tolerant, "heartbeat_ms = 5000", "heartbeat_ms = 400", 1)
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + timeouts})
	session := instance.Connect(client.Options{Binding: "shm"})
	camera := rig.Must(session.Camera(ctx, "camera"))(t)
	var kept, fresh client.Frame
	rig.Check(t, camera.Read(ctx, &kept))
	pixels := slices.Clone(kept.Payload)
	nudge(t, session)
	rig.Check(t, session.Stop(ctx))

	instance.Signal(syscall.SIGSTOP)
	rig.Eventually(t, "the silence to be noticed", func() bool { return instance.Output.Has("resuming the session") })
	if !bytes.Equal(kept.Payload, pixels) {
		t.Error("a borrowed image changed when its stream was closed")
	}
	instance.Signal(syscall.SIGCONT)
	rig.Check(t, camera.Read(ctx, &fresh))
	arm, servo := nudge(t, session)
	if fresh.Seq <= kept.Seq || arm.Joints.Binding() != "shm" || servo.Binding() != "shm" {
		t.Errorf("resumed at image %d after %d, on %s and %s", fresh.Seq, kept.Seq, arm.Joints.Binding(), servo.Binding())
	}
}

func TestGoClientInLockstep(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant, Args: []string{"--mode", "lockstep"}})
	for _, binding := range []string{"", "inline"} {
		session := instance.Connect(client.Options{Binding: binding})
		arm := rig.Must(session.Arm(ctx, ""))(t)
		rig.Must(session.Camera(ctx, "camera"))(t)
		var state client.JointState
		rig.Check(t, arm.Read(ctx, &state))
		target := slices.Clone(state.Position)
		target[0] += 0.1
		move := rig.Must(session.Submit(ctx, client.Request{Type: "move_joints", Params: map[string]any{"q_rad": target}}))(t)
		for !move.Status().State.Terminal() {
			rig.Must(session.Tick(ctx, 2))(t)
			if !rig.Must(arm.Poll(&state))(t) {
				t.Fatalf("on %s, Tick returned before its frame", session.Binding())
			}
		}
		if rig.Check(t, move.Wait(ctx)); math.Abs(state.Position[0]-target[0]) > 0.01 {
			t.Errorf("the joint is at %v, not %v", state.Position[0], target[0])
		}
		rig.Check(t, session.Close())
	}
}
