package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/wire"
)

// pace keeps submissions within the reference world's max_action_rate_hz.
func pace() { time.Sleep(100 * time.Millisecond) }

func wantEnd(t *testing.T, err error, state wire.ActionState, reason wire.Reason) {
	t.Helper()
	var ended *client.ActionError
	if !errors.As(err, &ended) || ended.Status.State != state || ended.Status.Reason != reason {
		t.Fatalf("got %v, want %s (%s)", err, state, reason)
	}
}

func TestDrivesTheReferenceWorld(t *testing.T) {
	t.Parallel()
	for _, binding := range []string{"inline", "ws"} {
		t.Run(binding, func(t *testing.T) {
			t.Parallel()
			ctx := patient(t)
			address := startSim(t, "--stream-binding", binding, "--features", "servo,gripper", "--watchdog-ms", "20000")
			session, _ := connect(t, address, client.Options{Embodiments: []string{"arm_01", "gripper_01"}})
			check(t, session.Do(ctx, "move_to_pose", poseAt(0.05, 0, 0.4)))
			check(t, session.Do(ctx, "gripper_move", map[string]any{"width_m": 0.07}))
			pace()
			if err := session.Do(ctx, "move_to_pose", poseAt(0.9, 0, 0.4)); wire.CodeOf(err) != wire.CodeEnvelopeExceeded {
				t.Fatalf("a move out of the box gave %v", err)
			}

			pace()
			servo := must(session.Stream(ctx, client.Request{Type: "servo"}))(t)
			eventually(t, "applied setpoints", func() bool {
				check(t, servo.Send([]byte(`{"v_mps":[0,0,0.0001]}`)))
				stream := servo.Status().Stream
				return stream != nil && stream.FramesApplied > 0
			})
			check(t, session.Stop(ctx))
			if err := servo.Send([]byte(`{}`)); !errors.Is(err, client.ErrStopped) {
				t.Errorf("a setpoint after Stop gave %v", err)
			}

			proprio := must(session.Channel(ctx, "proprio"))(t)
			var frame client.Frame
			check(t, proprio.Read(ctx, &frame))
			var state struct {
				Position [3]float64 `json:"p_m"`
			}
			check(t, json.Unmarshal(frame.Payload, &state))
			if math.Abs(state.Position[0]-0.05) > 0.005 {
				t.Errorf("the arm is at %v", state.Position)
			}
			if proprio.Binding() != binding || servo.Binding() != binding {
				t.Errorf("frames travel on %s and %s", proprio.Binding(), servo.Binding())
			}
			if age := time.Duration(session.Now() - frame.MonoTimeNS); age < -time.Second || age > 30*time.Second {
				t.Errorf("by the estimated clock the frame is %v old", age)
			}

			check(t, proprio.Close(ctx))
			wantError(t, proprio.Read(ctx, &frame), "no longer subscribed")
			check(t, session.Close())
			if err := session.Do(ctx, "stop", nil); !errors.Is(err, client.ErrClosed) {
				t.Errorf("an action after Close gave %v", err)
			}
		})
	}
}

func TestStopNeverStartsAQueuedAction(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	session, _ := connect(t, startSim(t, "--watchdog-ms", "20000"), client.Options{})
	running := must(session.Submit(ctx, slowMove("")))(t)
	// This one comes too soon for max_action_rate_hz, which Submit waits out.
	queued := must(session.Submit(ctx, slowMove(wire.PreemptQueue)))(t)
	check(t, session.Stop(ctx))
	wantEnd(t, running.Wait(ctx), wire.Cancelled, wire.ReasonCancelledByAgent)
	if status := queued.Status(); status.State != wire.Cancelled || status.AbortedAtProgress != nil {
		t.Errorf("the queued action ended as %+v", status)
	}

	pace()
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if err := session.Do(brief, "move_to_pose", slowMove("").Params); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Do gave %v", err)
	}
	eventually(t, "the abandoned move to be cancelled", func() bool {
		return contains(session.Why(), "no action is live", "cancelled")
	})
}

func TestOnlyThePolicyFeedsTheWatchdog(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	session, log := connect(t, startSim(t, "--watchdog-ms", "1500", "--heartbeat-ms", "1000"), client.Options{})
	move := must(session.Submit(ctx, slowMove("")))(t)
	waiting, cancel := context.WithTimeout(ctx, 2500*time.Millisecond)
	defer cancel()
	if err := move.Wait(waiting); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a policy that waits on purpose lost its action: %v", err)
	}
	for event := range session.Events() { // which is no sign of life
		if event.Event == wire.EventSafeStateEntered {
			break
		}
	}
	wantEnd(t, move.Wait(ctx), wire.Failed, wire.ReasonConnectionLost)
	if !contains(session.Why(), "KeepAlive") || log.has("resuming") {
		t.Errorf("the stall cost the connection, or is not explained: %s", session.Why())
	}
	check(t, session.Do(ctx, "stop", nil))
}

func TestSubmissionSurvivesALostConnection(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	cable := layCable(t, startSim(t, "--watchdog-ms", "20000"))
	session, log := connect(t, cable.address, client.Options{Subscribe: []string{"arm_state"}})
	// With the reject policy, a second copy of the action would be refused as busy.
	for _, lose := range []func(bool){cable.loseUp.Store, cable.loseDown.Store} {
		pace()
		lose(true)
		time.AfterFunc(300*time.Millisecond, cable.cut)
		move := must(session.Submit(ctx, slowMove(wire.PreemptReject)))(t)
		eventually(t, "the move", func() bool { return move.Status().State == wire.Executing })
		check(t, move.Cancel(ctx))
		wantEnd(t, move.Wait(ctx), wire.Cancelled, wire.ReasonCancelledByAgent)
	}
	if cable.lost.Load() == 0 || !log.has("resumed") {
		t.Error("nothing was lost and resumed")
	}

	pace()
	cable.unplugged.Store(true)
	cable.cut()
	submitted := make(chan error)
	go func() { _, err := session.Submit(ctx, slowMove("")); submitted <- err }()
	eventually(t, "the loss to be noticed", func() bool { return contains(session.Why(), "lost") })
	pace()
	time.AfterFunc(300*time.Millisecond, func() { cable.unplugged.Store(false) })
	check(t, session.Stop(ctx))
	wantError(t, <-submitted, "stopped before the world had it")
}

func TestAStopOutlivesItsContext(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	cable := layCable(t, startSim(t, "--watchdog-ms", "20000"))
	session, _ := connect(t, cable.address, client.Options{})
	move := must(session.Submit(ctx, slowMove("")))(t)
	cable.unplugged.Store(true)
	cable.cut()
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if err := session.Stop(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a stop without a connection gave %v", err)
	}
	cable.unplugged.Store(false)
	wantEnd(t, move.Wait(ctx), wire.Cancelled, wire.ReasonCancelledByAgent)
}

func TestWaitsOutADeadPredecessor(t *testing.T) {
	t.Parallel()
	address := startSim(t, "--watchdog-ms", "500", "--reconnect-window-ms", "1000")
	cable := layCable(t, address)
	first, _ := connect(t, cable.address, client.Options{})

	impatient, _ := simOptions(t, address, client.Options{Patience: -1})
	if _, err := client.Connect(patient(t), impatient); wire.CodeOf(err) != wire.CodeEmbodimentUnavailable {
		t.Fatalf("a second session on a held arm gave %v", err)
	}
	time.AfterFunc(500*time.Millisecond, func() { cable.unplugged.Store(true); cable.cut() })
	if _, log := connect(t, address, client.Options{Patience: time.Minute}); !log.has("another session holds the robot") {
		t.Error("the wait was silent")
	}
	<-first.Done()
	wantError(t, first.Err(), "could not be resumed")
}

func TestLockstepMovesOnlyByTick(t *testing.T) {
	t.Parallel()
	for _, binding := range []string{"inline", "ws"} {
		t.Run(binding, func(t *testing.T) {
			t.Parallel()
			ctx := patient(t)
			address := startSim(t, "--mode", "lockstep", "--stream-binding", binding, "--features", "sim")
			session, _ := connect(t, address, client.Options{Subscribe: []string{"proprio"}, Admin: []string{wire.AdminReset}})
			proprio := must(session.Channel(ctx, "proprio"))(t)
			step := func(count int) uint64 {
				tick := must(session.Tick(ctx, count))(t)
				var frame client.Frame
				if got := must(proprio.Poll(&frame))(t); !got || frame.Tick != tick {
					t.Fatalf("after tick %d the frame is of tick %d", tick, frame.Tick)
				}
				return tick
			}
			move := must(session.Submit(ctx, client.Request{Type: "move_to_pose", Params: poseAt(0.05, 0, 0.4)}))(t)
			if state := move.Status().State; state != wire.Accepted {
				t.Fatalf("before any tick the move is %s", state)
			}
			for want := uint64(3); !move.Status().State.Terminal(); want += 3 {
				if tick := step(3); tick != want {
					t.Fatalf("reached tick %d, want %d", tick, want)
				}
			}
			check(t, move.Wait(ctx))
			var reset wire.TickResult
			check(t, session.Call(ctx, wire.MethodReset, wire.Reset{}, &reset))
			if tick := step(1); tick != reset.Tick+1 {
				t.Errorf("one tick after a reset to %d is %d", reset.Tick, tick)
			}
		})
	}
}

func TestSlowReaderGetsTheNewestFrameOrEveryFrame(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	session, _ := connect(t, startSim(t, "--mode", "lockstep"), client.Options{Subscribe: []string{"proprio", "arm_state"}})
	for range 5 {
		must(session.Tick(ctx, 1))(t)
	}
	for name, want := range map[string]int{"proprio": 1, "arm_state": 6} {
		channel, count := must(session.Channel(ctx, name))(t), 0
		var frame client.Frame
		for must(channel.Poll(&frame))(t) {
			count++
		}
		if count != want || frame.Tick != 5 {
			t.Errorf("%s held %d frames up to tick %d, want %d up to 5", name, count, frame.Tick, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	ctx, address := patient(t), startSim(t)
	for want, spoil := range map[string]func(*client.Options){
		"refused the token":           func(o *client.Options) { o.Token = "wrong" },
		`no embodiment "leg"; it has`: func(o *client.Options) { o.Embodiments = []string{"leg"} },
		`no channel "lidar"; it has`:  func(o *client.Options) { o.Subscribe = []string{"lidar"} },
		"offers only [inline]":        func(o *client.Options) { o.Binding = "shm" },
		`no binding "pigeon"`:         func(o *client.Options) { o.Binding = "pigeon" },
		"is not the URL of a world":   func(o *client.Options) { o.URL = address },
	} {
		options, _ := simOptions(t, address, client.Options{})
		spoil(&options)
		_, err := client.Connect(ctx, options)
		wantError(t, err, want)
	}
	observer, _ := connect(t, address, client.Options{Observer: true})
	check(t, must(observer.Channel(ctx, "proprio"))(t).Read(ctx, &client.Frame{}))
	wantError(t, observer.Do(ctx, "stop", nil), "not granted")

	session, _ := connect(t, address, client.Options{})
	wantError(t, session.Do(ctx, "fly", nil), "it has: move_to_pose, stop")
	wantError(t, session.Do(ctx, "stop", map[string]int64{"n": 1 << 53}), "2^53")
	time.Sleep(600 * time.Millisecond)
	_, err := session.Submit(ctx, client.Request{Type: "move_to_pose", Params: poseAt(0, 0, 0.5), BasisNS: 1})
	wantError(t, err, "read a fresh frame")
	wantError(t, session.EStop(ctx), "NOT confirmed")
	_, err = session.Arm(ctx, "")
	wantError(t, err, "no arm")
}

func TestLostStreamIsReconnectedUnderABlockedReader(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	session, log := connect(t, startSim(t, "--stream-binding", "ws"), client.Options{Binding: "ws"})
	states := must(session.Channel(ctx, "arm_state"))(t)
	var frame client.Frame
	for range 3 {
		check(t, states.Read(ctx, &frame))
	}
	before := frame.Seq
	go session.CutStream()
	for !log.has("reconnecting") || states.Binding() != "ws" || frame.Flags&wire.Resync == 0 && frame.Seq < before+5 {
		check(t, states.Read(ctx, &frame))
	}
	check(t, states.Read(ctx, &frame))
	if frame.Seq <= before || log.has("resuming") {
		t.Errorf("frame %d followed %d, or the control connection was lost too", frame.Seq, before)
	}
}
