package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/rt"
)

// The timeouts are long: a delay is to be measured, not to end the run.
const lagSafety = `
[safety]
lease_ms = 10000
servo_hang_ms = 30000
command_watchdog_ms = 5000
heartbeat_ms = 60000
session_watchdog_ms = 600000
reconnect_window_ms = 600000
`

const lagArmTable = `
[[arm]]
id = %q
driver = "sim"
urdf = "builtin"
tip = "tool"

[arm.limits]
max_velocity_radps = %f
max_acceleration_radps2 = %f
max_jerk_radps3 = %f

[arm.gripper]
joints = ["finger"]
`

// lagWorld has an arm for each case, and streams to all of them side by side.
type lagWorld struct {
	world   *isolatedWorld
	session *client.Session
	arms    []*lagArm
}

type lagArm struct {
	lagRun
	arm    *client.Arm
	state  client.JointState
	servo  *client.Servo
	panel  *sim.Panel
	cursor uint64
	dueNS  int64 // of the next setpoint, since the start
}

// lagRun is the setpoints that one arm was sent in a round, and the commands that its driver got.
type lagRun struct {
	lagCase
	sent, applied []sample
}

func startLagWorld(ctx context.Context, cases []lagCase) (_ *lagWorld, err error) {
	w, robot, ids := &lagWorld{}, lagSafety, make([]string, len(cases))
	for i, c := range cases {
		ids[i] = fmt.Sprint("arm_", i)
		robot += fmt.Sprintf(lagArmTable, ids[i], c.limits.Velocity, c.limits.Acceleration, c.limits.Jerk)
	}
	if w.world, err = startIsolatedWorld(robot); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			w.close()
		}
	}()
	dir := w.world.dir
	instance, err := dir.ReadInstance()
	if err != nil {
		return nil, err
	}
	token, err := dir.ReadToken(dir.AgentToken())
	if err != nil {
		return nil, err
	}
	options := client.Options{URL: instance.URL, Token: token, StateDir: string(dir), Binding: "shm", Embodiments: ids, Log: new(zerolog.Nop())}
	if w.session, err = client.Connect(ctx, options); err != nil {
		return nil, err
	}
	for i, c := range cases {
		a := &lagArm{lagRun: lagRun{lagCase: c}}
		if a.arm, err = w.session.Arm(ctx, ids[i]); err != nil {
			return nil, err
		}
		if a.panel, err = sim.OpenPanel(dir.Operator(), ids[i]); err != nil {
			return nil, err
		}
		w.arms = append(w.arms, a)
	}
	return w, nil
}

func (w *lagWorld) close() {
	for _, a := range w.arms {
		_ = a.panel.Close()
	}
	if w.session != nil {
		_ = w.session.Close()
	}
	w.world.close()
}

// stream sends a curve for the first joint by its own clock, as a teleoperator does, and stops the arms.
func (w *lagWorld) stream(ctx context.Context, duration time.Duration, curve func(seconds float64) float64) (runs []lagRun, err error) {
	for _, a := range w.arms {
		if err := a.arm.Read(ctx, &a.state); err != nil {
			return nil, err
		}
		if a.servo, err = a.arm.ServoWith(ctx, client.ServoOptions{Mode: a.mode}); err != nil {
			return nil, err
		}
		a.sent, a.applied, a.cursor = nil, nil, a.panel.Written()
	}
	startNS := rt.Now()
	for dueNS := int64(0); dueNS < int64(duration); {
		_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, new(unix.NsecToTimespec(startNS+dueNS)), nil)
		dueNS = int64(duration)
		for _, a := range w.arms {
			nextNS, err := a.step(startNS, curve)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			dueNS = min(dueNS, nextNS)
		}
	}
	for _, a := range w.arms {
		a.collect(startNS)
		runs = append(runs, a.lagRun)
	}
	return runs, w.session.Stop(ctx)
}

// step sends a setpoint if one is due, and says when the next is. A late sender skips what it has missed.
func (a *lagArm) step(startNS int64, curve func(seconds float64) float64) (nextNS int64, err error) {
	periodNS, nowNS := int64(time.Second)/a.rateHz, rt.Now()-startNS
	if len(a.sent) == 0 || nowNS >= a.dueNS {
		setpoint := sample{Seconds: float64(nowNS) / 1e9}
		setpoint.Rad = curve(setpoint.Seconds)
		a.state.Applied[0], a.sent, a.dueNS = setpoint.Rad, append(a.sent, setpoint), (nowNS/periodNS+1)*periodNS
		err = a.servo.Send(a.state.Applied)
		a.collect(startNS)
	}
	return a.dueNS, err
}

func (a *lagArm) collect(startNS int64) {
	var writes []sim.Write
	writes, a.cursor = a.panel.Writes(a.cursor)
	for _, write := range writes {
		a.applied = append(a.applied, sample{float64(write.ArrivedNS-startNS) / 1e9, write.Position[0]})
	}
}
