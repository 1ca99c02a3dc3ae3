package safety

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var longMove = client.Request{Type: "move_joints", Params: json.RawMessage(`{"q_rad":[2,-0.4,0,1.8,0,1.74,0],"speed_scale":1}`)}

// scene is an instance whose arm cruises for a session.
type scene struct {
	*testing.T
	*rig.Instance
	arm     *sim.Panel
	session *client.Session
	action  *client.Action
}

func newScene(t *testing.T, options rig.Options) *scene {
	t.Parallel()
	s := &scene{T: t, Instance: rig.Start(t, options)}
	s.arm, s.session = s.Panel("arm_01"), s.Connect(client.Options{})
	s.move()
	return s
}

func (s *scene) move() {
	s.Helper()
	rig.Eventually(s.T, "a move to be taken", func() bool {
		var err error
		s.action, err = s.session.Submit(rig.Context(s.T), longMove)
		return err == nil
	})
	rig.AwaitCruise(s.T, s.arm)
}

// brakesAfter causes a fault, and logs how long braking took to reach the driver.
func (s *scene) brakesAfter(fault func()) {
	s.Helper()
	cursor, sinceNS := s.arm.Written(), rt.Now()
	fault()
	braking := rig.AwaitWrite(s.T, s.arm, cursor, "braking", func(w sim.Write) bool { return !cruises(w) })
	s.Logf("braking after %v", time.Duration(braking.ArrivedNS-sinceNS))
}

func failsWith(t *testing.T, action *client.Action, reason wire.Reason, detail string) wire.ActionStatus {
	t.Helper()
	var ended *client.ActionError
	if err := action.Wait(rig.Context(t)); !errors.As(err, &ended) || ended.Status.State != wire.Failed || ended.Status.Reason != reason || !strings.Contains(ended.Status.Detail, detail) {
		t.Fatalf("want a failure for %s that says %q, got %v", reason, detail, err)
	}
	return ended.Status
}

func (s *scene) refuses(code wire.Code, text string) {
	s.Helper()
	if _, err := s.session.Submit(rig.Context(s.T), longMove); wire.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		s.Fatalf("want a refusal %v that says %q, got %v", code, text, err)
	}
}

func TestDriverFaultLatchesTheEStopWithItsReason(t *testing.T) {
	s := newScene(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
	const reason = "simulated fault"
	before := s.session.Now()
	s.arm.Fault(true)
	t.Logf("failed after %v", time.Duration(failsWith(t, s.action, wire.ReasonEStop, reason).MonoTimeNS-before))
	if refusal := release(t, s.Instance); !strings.Contains(refusal, reason) {
		t.Fatalf("a release while the fault stands gave %q", refusal)
	}

	s.arm.Fault(false)
	rest := rig.AwaitRest(t, s.arm)
	cursor := s.arm.Written()
	s.refuses(wire.CodeEStopActive, "")
	if why := s.session.Why(); !rest.EStopped || !strings.Contains(why, reason) {
		t.Fatalf("the e-stop did not outlast the fault, or lost its reason: %s", why)
	}
	awaitRelease(t, s.Instance)
	rig.StaysAt(t, s.arm, cursor, rest.Position)
	s.move()
}

func TestStaleRequiredCameraOrSensorStopsTheArm(t *testing.T) {
	for name, c := range map[string]struct {
		id, table string // the built-in file ends with its camera's table
		fail      func(*sim.Panel, bool)
	}{
		"frozen":    {"camera", "", (*sim.Panel).Freeze},
		"unplugged": {"camera", "", (*sim.Panel).Fault},
		"sensor":    {"imu", "[[sensor]]\nid = 'imu'\ndriver = 'sim'\ndtype = 'float32'\nshape = [6]\nrate_hz = 200\n", (*sim.Panel).Freeze},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, rig.Options{Config: rig.SlowRobot(t) + c.table + "required = true\nstale_after_ms = 1000\n" + rig.Tolerant})
			device := s.Panel(c.id)
			s.brakesAfter(func() { c.fail(device, true) })
			failsWith(t, s.action, wire.ReasonWorldError, c.id+" is stale")
			rest := rig.AwaitRest(t, s.arm)
			cursor := s.arm.Written()
			s.refuses(wire.CodeBusy, c.id+" is stale")

			c.fail(device, false)
			rig.Eventually(t, "it to recover", func() bool { return s.Instance.Output.Has("recovered") })
			rig.StaysAt(t, s.arm, cursor, rest.Position)
			s.move()
		})
	}
}

func TestStaleOptionalCameraStopsNothing(t *testing.T) {
	s := newScene(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
	rig.Must(s.session.Channel(rig.Context(t), "camera"))(t)
	s.Panel("camera").Freeze(true)
	for ctx, degraded := rig.Context(t), false; !degraded; {
		select {
		case event := <-s.session.Events():
			degraded = event.Event == wire.EventChannelDegraded
		case <-ctx.Done():
			t.Fatal("the session was not told")
		}
	}
	if rig.AwaitCruise(t, s.arm); s.action.Status().State != wire.Executing {
		t.Errorf("the move is %+v", s.action.Status())
	}
}

func TestPolicyCarriesOnWithTheNextServo(t *testing.T) {
	losses := map[string]func(arm *sim.Panel, pid int){
		"died": func(_ *sim.Panel, pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) },
		"hung": func(arm *sim.Panel, _ int) { arm.Hang(true) },
	}
	for _, c := range [][2]string{{"shm", "died"}, {"shm", "hung"}, {"ws", "died"}, {"inline", "died"}} {
		t.Run(c[0]+"/"+c[1], func(t *testing.T) {
			t.Parallel()
			instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + strings.Replace(rig.Tolerant, "servo_hang_ms = 30000", "servo_hang_ms = 1500", 1)})
			ctx, panel, session := rig.Context(t), instance.Panel("arm_01"), instance.Connect(client.Options{Binding: c[0]})
			arm := rig.Must(session.Arm(ctx, ""))(t)
			var state client.JointState
			readUntil := func(holds func() bool) {
				for seq := state.Seq; ; seq = state.Seq {
					if rig.Check(t, arm.Read(ctx, &state)); state.Seq <= seq {
						t.Fatalf("seq went from %d to %d", seq, state.Seq)
					} else if holds() {
						return
					}
				}
			}
			cruise := func() (*client.Action, sim.Write) {
				readUntil(func() bool { return !state.EStopped })
				servo := rig.Must(arm.Servo(ctx))(t)
				// Off shm the session's clock is an estimate, which may date the first setpoints before their action.
				target, cursor := append([]float64{2}, state.Position[1:]...), panel.Written()
				rig.Eventually(t, "a setpoint to be taken", func() bool {
					rig.Check(t, servo.Send(target))
					var writes []sim.Write
					writes, cursor = panel.Writes(cursor)
					return slices.ContainsFunc(writes, cruises)
				})
				return servo.Action, rig.AwaitCruise(t, panel)
			}

			action, old := cruise()
			before := session.Now()
			losses[c[1]](panel, old.PID)
			t.Logf("failed after %v", time.Duration(failsWith(t, action, wire.ReasonEStop, c[1]).MonoTimeNS-before))
			readUntil(func() bool { return state.EStopped })
			t.Logf("reading again after %v", time.Duration(state.MonoTimeNS-before))
			rest := rig.AwaitRest(t, panel)
			cursor := panel.Written()
			if rest.PID == old.PID || panel.MadeSafe() != 1 {
				t.Fatalf("the servo is %d and was %d, and the arm was made safe %d times", rest.PID, old.PID, panel.MadeSafe())
			}
			awaitRelease(t, instance)
			rig.StaysAt(t, panel, cursor, rest.Position)
			if cruise(); arm.Joints.Binding() != c[0] || instance.Output.Has("reconnecting") {
				t.Errorf("the policy had to reconnect, and is on %s", arm.Joints.Binding())
			}
		})
	}
}

func TestSignalsBringTheArmToRestFirst(t *testing.T) {
	for name, c := range map[string]struct {
		signal  syscall.Signal
		targets func(gateway, servo int) []int
	}{
		"SIGINT":                   {syscall.SIGINT, func(gateway, _ int) []int { return []int{gateway} }},
		"SIGTERM":                  {syscall.SIGTERM, func(gateway, _ int) []int { return []int{gateway} }},
		"SIGHUP":                   {syscall.SIGHUP, func(gateway, _ int) []int { return []int{gateway} }},
		"SIGINT to the group":      {syscall.SIGINT, func(gateway, _ int) []int { return []int{-gateway} }},
		"SIGTERM to the group":     {syscall.SIGTERM, func(gateway, _ int) []int { return []int{-gateway} }},
		"SIGTERM to every process": {syscall.SIGTERM, func(gateway, servo int) []int { return []int{servo, gateway} }},
	} {
		t.Run(name, func(t *testing.T) {
			// The tests themselves may run under nohup.
			s := newScene(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant, OwnGroup: true, Under: []string{"env", "--default-signal=HUP"}})
			servo := rig.AwaitCruise(t, s.arm).PID
			cursor := s.arm.Written()
			s.brakesAfter(func() {
				for _, pid := range c.targets(s.PID, servo) {
					rig.Check(t, syscall.Kill(pid, c.signal))
				}
			})
			if err := s.Wait(); err != nil {
				t.Errorf("awp-edge ended with %v", err)
			}
			writes, _ := s.arm.Writes(cursor)
			if !stands(writes[len(writes)-1]) || slices.ContainsFunc(writes, func(w sim.Write) bool { return w.PID != servo && !stands(w) }) {
				t.Errorf("the last command was %+v", writes[len(writes)-1])
			}
			const maxStep = 15 * 0.001 // the acceleration limit, for one tick
			for i := range writes[1:] {
				if step := math.Abs(rig.Speed(writes[i+1]) - rig.Speed(writes[i])); step > maxStep {
					t.Fatalf("the speed jumped by %g", step)
				}
			}
			if err := s.action.Wait(rig.Context(t)); err == nil {
				t.Error("the policy believes that its move completed")
			}
		})
	}
}
