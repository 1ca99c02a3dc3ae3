package link

import (
	"fmt"
	"math"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// The limits of clocked's joints, by the order of the difference.
var clockedLimits = []float64{0.5, 5, 100}

// clocked is an instance on the clock of testdata/cycling.c or cycling.py.
type clocked struct {
	*rig.Instance
	controller *rig.Process
}

func startClocked(t *testing.T, language string, rateHz int, period, wait, timeout time.Duration) clocked {
	name := newName(t)
	var args []string
	if language == "python" {
		args = []string{testenv.Python(t, "python"), inCheckout("test/link/testdata/cycling.py")}
	} else {
		args = []string{compile(t, "test/link/testdata/cycling.c")}
	}
	controller := rig.Spawn(t, exec.Command(args[0], append(args[1:], name, fmt.Sprint(int64(period)), fmt.Sprint(int64(wait)))...))
	return clocked{rig.Start(t, rig.Options{Config: fmt.Sprintf(`
[[arm]]
driver = "link"
urdf = "builtin"
gripper.joints = ["finger"]
limits = { max_velocity_radps = %v, max_acceleration_radps2 = %v, max_jerk_radps3 = %v, max_following_error_rad = 3 }
options = { name = %q, clock = "controller", rate_hz = %d, timeout_ms = %d }
`, clockedLimits[0], clockedLimits[1], clockedLimits[2], name, rateHz, timeout.Milliseconds()) + rig.Tolerant + "require_basis = false\n"}), controller}
}

type received struct {
	beganNS, tickNS int64
	position        float64
}

func (c clocked) commands() (all []received) {
	for line := range strings.Lines(c.controller.Output.String()) {
		var r received
		if _, err := fmt.Sscanf(line, "%d %d %g\n", &r.beganNS, &r.tickNS, &r.position); err == nil && strings.HasSuffix(line, "\n") {
			all = append(all, r)
		}
	}
	return all
}

func turnTo(angle float64) client.Request {
	return client.Request{Type: "move_joints", Params: map[string]any{"q_rad": []float64{angle, -0.4, 0, 1.8, 0, 1.74, 0}, "speed_scale": 1}}
}

func TestCommandsKeepEveryLimitOnTheControllersClock(t *testing.T) {
	const dt = 0.001
	for _, period := range []time.Duration{980 * time.Microsecond, 1020 * time.Microsecond} {
		for _, wait := range []time.Duration{0, 30 * time.Microsecond, period / 2} { // the second often runs out
			t.Run(fmt.Sprint(period, " waiting ", wait), func(t *testing.T) {
				t.Parallel()
				c := startClocked(t, "c", 1/dt, period, wait, never)
				release(t, c.Instance)
				ctx, session := rig.Context(t), c.Connect(client.Options{})
				rig.Check(t, rig.Must(session.Submit(ctx, turnTo(0.3)))(t).Wait(ctx))
				back := rig.Must(session.Submit(ctx, turnTo(-2)))(t)
				for _, pid := range []int{c.controller.PID, statusOf(t, c.Instance).Arms[0].PID, c.controller.PID} {
					time.Sleep(50 * time.Millisecond)
					rig.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
					time.Sleep(15 * time.Millisecond)
					rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
				}
				rig.Check(t, back.Cancel(ctx))

				var differences, peaks [4]float64
				commands, steady := c.commands(), 0
				for i, command := range commands {
					if steady++; i > 0 && command.beganNS-commands[i-1].beganNS > int64(90*time.Millisecond) {
						steady = 1 // the servo may have gone on without a controller that the machine starved
					}
					for order, next := 0, command.position; order < len(differences); order++ {
						differences[order], next = next, (next-differences[order])/dt
						if steady > order {
							peaks[order] = max(peaks[order], math.Abs(differences[order]))
						}
					}
				}
				for i, limit := range clockedLimits {
					if peak := peaks[i+1]; peak > limit*1.0001 || peak < limit/4 {
						t.Errorf("difference %d peaks at %g in %d commands, with a limit of %g", i+1, peak, len(commands), limit)
					}
				}
			})
		}
	}
}

func TestAnExchangeThatWaitsGetsItsOwnCyclesCommand(t *testing.T) {
	for _, language := range []string{"c", "python"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			c := startClocked(t, language, 25, 40*time.Millisecond, 30*time.Millisecond, never)
			release(t, c.Instance)
			rig.Eventually(t, "some commands", func() bool { return len(c.commands()) > 20 })
			var intoCycle []time.Duration
			for _, command := range c.commands() {
				intoCycle = append(intoCycle, time.Duration(command.tickNS-command.beganNS))
			}
			if rig.Median(intoCycle) < 0 {
				t.Errorf("the commands' ticks began %v into the cycles that got them", intoCycle)
			}
		})
	}
}

func TestTheServoStopsWithoutItsControllersClock(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"cancel": never, "e-stop": never, "timeout": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startClocked(t, "c", 250, 4*time.Millisecond, 0, timeout)
			release(t, c.Instance)
			ctx, p := rig.Context(t), connect(t, c.Instance)
			p.cruise()
			c.controller.Signal(syscall.SIGSTOP)
			defer c.controller.Signal(syscall.SIGCONT)
			switch name {
			case "cancel":
				rig.Check(t, p.session.Stop(ctx))
			case "e-stop":
				rig.Check(t, p.session.EStop(ctx))
			}
			p.readUntil(func() bool { return !p.state.Moving && !p.state.Active && p.state.EStopped == (name != "cancel") })
			if arm := statusOf(t, c.Instance).Arms[0]; arm.Losses > 0 || p.state.Applied[0] > 2 || strings.Contains(arm.Fault, "silent") != (name == "timeout") {
				t.Errorf("the command came to rest at %g, with %d servos lost and the fault %q", p.state.Applied[0], arm.Losses, arm.Fault)
			}
		})
	}
}

func TestAControllerThatCyclesFarTooFastIsAFault(t *testing.T) {
	t.Parallel()
	c := startClocked(t, "c", 50, 2*time.Millisecond, 0, 2*time.Second)
	rig.Eventually(t, "the fault", func() bool { return strings.Contains(statusOf(t, c.Instance).Arms[0].Fault, "faster than rate_hz") })
	if output, err := tryRelease(t, c.Instance); err == nil {
		t.Errorf("the e-stop was released: %s", output)
	}
}
