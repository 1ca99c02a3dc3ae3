package servo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// requireWriters checks that these processes wrote to the driver, each only after the one before had finished.
func (r *rig) requireWriters(cursor uint64, pids ...int) {
	r.t.Helper()
	writes, _ := r.panel.Writes(cursor)
	for _, write := range writes {
		for write.PID != pids[0] {
			if pids = pids[1:]; len(pids) == 0 {
				r.t.Fatalf("process %d wrote out of turn", write.PID)
			}
		}
	}
}

func (r *rig) signalServo(signal syscall.Signal) {
	r.t.Helper()
	r.check(syscall.Kill(r.lastWrite().PID, signal))
}

func TestALostServoIsReplacedWithTheEStopEngaged(t *testing.T) {
	for name, fault := range map[string]struct {
		cause func(*rig)
		text  string
	}{
		"killed":      {func(r *rig) { r.signalServo(syscall.SIGKILL) }, "died (signal: killed)"},
		"frozen":      {func(r *rig) { r.signalServo(syscall.SIGSTOP) }, "hung"},
		"driver hung": {func(r *rig) { r.panel.Hang(true) }, "hung"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.with.HangAfter = 2 * time.Second
			r.start()
			reader := must(topic.Subscribe(r.Joints(0, false), "test"))
			defer reader.Close()
			a, old := r.newAgent(), r.Stats().PID
			r.setMoving()

			fault.cause(r)
			r.newAgent() // may meet the servo in any condition
			r.await(motion.EStopEngaged, motion.ServoLost)
			r.await(motion.Ended, motion.ServoLost)
			if rest := r.await(motion.AtRest, motion.ServoLost); rest.Epoch != r.epoch || r.panel.MadeSafe() != 1 || !strings.Contains(r.Fault(), fault.text) {
				t.Fatalf("%+v, made safe %d times, fault %q", rest, r.panel.MadeSafe(), r.Fault())
			}
			r.until("a new servo", func() bool { return r.Stats().PID != 0 && r.lastWrite().PID != old })
			r.requireStill()
			r.requireWriters(0, old, r.Stats().PID)
			if !r.lastWrite().EStopped || r.Stats().Losses != 1 {
				t.Fatalf("e-stopped %v after %d losses", r.lastWrite().EStopped, r.Stats().Losses)
			}

			// The old ports work on.
			r.release()
			stamp, _ := r.State(0, new(packed.State))
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			for frame := new(bindings.Received); frame.Seq < stamp.Seq+20; {
				r.check(reader.Receive(ctx, 0, frame))
			}
			r.stream(a.source)
			r.send(a, -0.01)
			r.untilAt(-0.01)
			if r.Fault() != "" {
				t.Fatalf("the fault outlives its release: %s", r.Fault())
			}
		})
	}
}

func TestOrdersForADeadServoNeverReachTheNext(t *testing.T) {
	r := newRig(t).start()
	old := r.Stats().PID
	r.check(os.WriteFile(r.with.Dir.Operator()+"/unplugged", nil, 0o600))
	r.freeze(old)
	r.order(motion.Order{Kind: motion.ReleaseEStop, StartNS: rt.Now() + forever})
	r.order(slowMove(&r.with.Arm))
	r.signalServo(syscall.SIGKILL)
	r.until("a failed restart", func() bool { return strings.Contains(r.Fault(), "the cable is out") })
	r.await(motion.Ended, motion.ServoLost)
	if err := r.Order(&motion.Order{Kind: motion.ReleaseEStop}); !errors.Is(err, ErrDown) {
		t.Fatalf("with no servo: %v", err)
	}

	r.check(os.Remove(r.with.Dir.Operator() + "/unplugged"))
	r.until("a new servo", func() bool { return r.lastWrite().PID != old })
	r.requireStill()
	if !r.lastWrite().EStopped {
		t.Fatal("the old release was obeyed")
	}
}

func TestAFailedRestartKeepsTheWarningThatTheArmIsNotSafe(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	r.check(os.WriteFile(r.with.Dir.Operator()+"/unplugged", nil, 0o600))
	r.signalServo(syscall.SIGKILL)
	r.until("a failed restart", func() bool { return strings.Contains(r.Fault(), "the cable is out") })
	if !strings.Contains(r.Fault(), "could not be made safe: no answer") {
		t.Error(r.Fault())
	}
}

func TestStartTellsWhyItFailed(t *testing.T) {
	r := newRig(t)
	r.check(os.WriteFile(r.with.Dir.Operator()+"/unplugged", nil, 0o600))
	if _, err := Start(t.Context(), r.with); err == nil || err.Error() != "arm arm_01: driver sim: the cable is out" {
		t.Fatalf("got %v", err)
	}
	r.check(os.Remove(r.with.Dir.Operator() + "/unplugged"))
	r.start()
	if _, err := Start(t.Context(), r.with); err == nil || !strings.Contains(err.Error(), "another instance is running") {
		t.Fatalf("got %v", err)
	}
	r.engage() // the first instance has kept its socket and its servo
}

func TestCloseAndSIGTERMBrakeFirstAndTerminalSignalsDoNothing(t *testing.T) {
	r := newRig(t).start()
	pid := r.Stats().PID
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Fatalf("the servo is in process group %d (%v)", group, err)
	}
	r.setMoving()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGTSTP} {
		r.signalServo(signal)
	}
	r.passTicks(20)
	r.untilMoving()

	r.signalServo(syscall.SIGTERM)
	r.await(motion.Ended, motion.ShuttingDown)
	r.await(motion.EStopEngaged, motion.ServoLost)
	writes, _ := r.panel.Writes(0)
	for len(writes) > 0 && writes[len(writes)-1].PID != pid {
		writes = writes[:len(writes)-1]
	}
	if len(writes) == 0 || writes[len(writes)-1].Velocity[0] != 0 {
		t.Fatal("the servo left while the arm moved")
	}

	r.release()
	r.setMoving()
	pid = r.Stats().PID
	r.check(r.Close())
	r.requireRest()
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Fatalf("the servo outlived Close: %v", err)
	}
}

const gatewayRole = "test-gateway"

// playGateway sets the arm moving under a long lease, and prints its count of lost servos when its input closes.
func playGateway(args []string) error {
	options := optionsIn(statedir.Dir(args[0]))
	options.HangAfter = time.Second
	s, err := Start(context.Background(), options)
	if err != nil {
		return err
	}
	s.Renew(rt.Now() + forever)
	order := slowMove(&options.Arm)
	if err := s.Order(&order); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Print(s.Stats().Losses)
	return s.Close()
}

func (r *rig) startGateway() (gateway *exec.Cmd, input io.Closer, output io.Reader) {
	gateway = role.Command(gatewayRole, string(r.with.Dir))
	input, output = must(gateway.StdinPipe()), must(gateway.StdoutPipe())
	r.check(gateway.Start())
	r.t.Cleanup(func() { _, _ = gateway.Process.Kill(), gateway.Wait() })
	r.untilMoving()
	return gateway, input, output
}

// processState is the letter that ps shows, and Z for a process that has gone.
func processState(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "Z"
	}
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))[1]
}

func (r *rig) freeze(pid int) {
	r.t.Helper()
	r.check(syscall.Kill(pid, syscall.SIGSTOP))
	r.until("every thread to stop", func() bool {
		for _, task := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))) {
			var thread int
			if _, _ = fmt.Sscan(task.Name(), &thread); processState(thread) != "T" {
				return false
			}
		}
		return true
	})
}

func TestAServoBrakesAndLeavesWhenItsGatewayDies(t *testing.T) {
	r := newRig(t)
	gateway, _, _ := r.startGateway()
	servo := r.lastWrite().PID
	r.check(gateway.Process.Kill())
	r.until("the servo to exit", func() bool { return processState(servo) == "Z" })
	r.requireRest()
}

func TestANewGatewayRemovesAnOldServo(t *testing.T) {
	for _, name := range []string{"braking", "frozen", "stuck in its driver"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			gateway, _, _ := r.startGateway()
			old, madeSafe := r.lastWrite().PID, 0
			if name != "braking" {
				r.panel.Hang(true)
				r.until("the hang", func() bool {
					written := r.panel.Written()
					time.Sleep(50 * time.Millisecond)
					return r.panel.Written() == written
				})
				madeSafe = 1
			}
			_, _ = gateway.Process.Kill(), gateway.Wait()
			if name == "frozen" { // only now, since the kernel thaws a process group when it is orphaned
				r.freeze(old)
				r.panel.Hang(false)
				madeSafe = 0
			}

			r.start().requireStill()
			r.requireWriters(0, old, r.Stats().PID)
			if processState(old) != "Z" || r.panel.MadeSafe() < madeSafe {
				t.Fatalf("the old servo is in state %s, and the arm was made safe %d times", processState(old), r.panel.MadeSafe())
			}
		})
	}
}

func TestAGatewayThatWasFrozenDoesNotBlameItsServo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	gateway, input, output := r.startGateway()
	servo := r.lastWrite().PID
	// As when the machine is suspended: both stand still for longer than HangAfter, and the gateway wakes first.
	r.freeze(gateway.Process.Pid)
	r.freeze(servo)
	time.Sleep(1200 * time.Millisecond)
	r.check(gateway.Process.Signal(syscall.SIGCONT))
	time.Sleep(10 * time.Millisecond)
	r.check(syscall.Kill(servo, syscall.SIGCONT))
	written := r.panel.Written()
	r.until("more ticks", func() bool { return r.panel.Written() > written+200 })
	r.check(input.Close())
	if losses := string(must(io.ReadAll(output))); losses != "0" {
		t.Fatalf("the gateway lost %q servos", losses)
	}
}
