package safety

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// waiting gives a robot a rate, and has it wait so long for an answer.
func waiting(robot string, rateHz int, wait time.Duration) string {
	return strings.Replace(robot, "[arm.limits]", fmt.Sprintf("answer_wait_us = %d\noptions.rate_hz = %d\n[arm.limits]", wait.Microseconds(), rateHz), 1)
}

func servoStatus(t *testing.T, instance *rig.Instance) status.Arm {
	var document status.Document
	rig.Check(t, json.Unmarshal([]byte(instance.Run("status", "--json")), &document))
	return document.Arms[0]
}

// Each trial answers some states, and then does one thing in place of an answer. The ticks are
// so long that a loaded machine still gets it done within the wait.
func TestWhatComesDuringTheWaitIsWrittenInThatTick(t *testing.T) {
	const wait = 30 * time.Millisecond
	for _, deed := range []string{"setpoint", "cancel", "e-stop"} {
		t.Run(deed, func(t *testing.T) {
			t.Parallel()
			instance := rig.Start(t, rig.Options{Config: waiting(rig.SlowRobot(t), 16, wait) + rig.Tolerant})
			ctx, panel, session := rig.Context(t), instance.Panel("arm_01"), instance.Connect(client.Options{Binding: "shm"})
			arm, state := rig.Must(session.Arm(ctx, ""))(t), new(client.JointState)
			var sinceTick, untilWrite []time.Duration
			for range 5 {
				rig.Check(t, arm.Read(ctx, state))
				near, far := slices.Clone(state.Applied), append([]float64{2}, state.Applied[1:]...)
				if deed != "setpoint" {
					near = far
				}
				servo := rig.Must(arm.Servo(ctx))(t)
				for range 6 {
					rig.Check(t, servo.Send(near))
					rig.Check(t, arm.Read(ctx, state))
				}
				cursor, doneNS, shows := panel.Written(), rt.Now(), func(w sim.Write) bool { return !cruises(w) }
				switch deed {
				case "setpoint":
					rig.Check(t, servo.Send(far))
					shows = func(w sim.Write) bool { return !stands(w) }
				case "cancel":
					rig.Check(t, servo.Cancel(ctx))
				case "e-stop":
					rig.Check(t, session.EStop(ctx))
				}
				write := rig.AwaitWrite(t, panel, cursor, "its effect", shows)
				sinceTick = append(sinceTick, time.Duration(doneNS-write.TimeNS))
				untilWrite = append(untilWrite, time.Duration(write.ArrivedNS-write.TimeNS))
				rig.Check(t, servo.Cancel(ctx))
				rig.AwaitRest(t, panel)
				if deed == "e-stop" {
					awaitRelease(t, instance)
				}
			}
			if rig.Median(sinceTick) < 0 || rig.Median(untilWrite) >= wait {
				t.Errorf("it came %v into the tick that showed it, whose write took %v", sinceTick, untilWrite)
			}
		})
	}
}

func TestTheServoStopsWaitingForAPolicyThatIsAlwaysLate(t *testing.T) {
	t.Parallel()
	const wait = 2 * time.Millisecond
	instance := rig.Start(t, rig.Options{Config: waiting(rig.SlowRobot(t), 200, wait) + rig.Tolerant})
	panel := instance.Panel("arm_01")
	instance.StartSlowPolicy(wait * 5 / 4)
	rig.AwaitCruise(t, panel)
	rig.Eventually(t, "some waits in vain", func() bool { return servoStatus(t, instance).UnansweredTicks >= 8 })
	var waits []time.Duration
	writes, _ := panel.Writes(0)
	for _, w := range writes {
		if took := time.Duration(w.ArrivedNS - w.TimeNS); took > wait/2 {
			waits = append(waits, took)
		}
	}
	// A setpoint that a loaded machine has delayed into the next wait counts as an answer.
	if arm := servoStatus(t, instance); arm.UnansweredTicks > 4*arm.AnsweredTicks+arm.SetpointsApplied/4+4 || len(waits) == 0 || rig.Median(waits) > wait*5/4 {
		t.Errorf("%d answers and %d waits in vain for %d setpoints; the waits took %v", arm.AnsweredTicks, arm.UnansweredTicks, arm.SetpointsApplied, waits)
	}
}

func TestAPythonPolicyOnTheServosOwnCPUGetsToAnswer(t *testing.T) {
	var allowed unix.CPUSet
	rig.Check(t, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	for name, spinS := range map[string]string{"blocking": "0", "spinning": "1"} {
		t.Run(name, func(t *testing.T) {
			config := waiting(rig.SlowRobot(t), 100, 5*time.Millisecond) + rig.Tolerant + fmt.Sprintf("[realtime]\nservo_cpus = [%d]\n", cpu)
			instance := rig.Start(t, rig.Options{Config: config})
			script := filepath.Join(testenv.Root(), "test/safety/testdata/answer.py")
			rig.Spawn(t, instance.Command(testenv.Python(t, "python"), script, fmt.Sprint(cpu), spinS))
			rig.Eventually(t, "most waits to be answered", func() bool {
				arm := servoStatus(t, instance)
				return arm.AnsweredTicks > 50+arm.UnansweredTicks
			})
		})
	}
}

func TestTheServoKeepsTheCPUsAwakeOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	const device = "/dev/cpu_dma_latency"
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "[realtime]\nkeep_cpus_awake = true\n"})
	if unix.Access(device, unix.W_OK) != nil {
		rig.Eventually(t, "the refusal", func() bool { return instance.Output.Has(device) })
		return
	}
	descriptors := rig.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", servoStatus(t, instance).PID)))(t)
	held := slices.ContainsFunc(descriptors, func(path string) bool { target, _ := os.Readlink(path); return target == device })
	bound := make([]byte, 4)
	file := rig.Must(os.Open(device))(t)
	defer file.Close()
	if rig.Must(file.Read(bound))(t); !held || slices.Max(bound) != 0 {
		t.Errorf("the servo holds %s: %v; the kernel's bound is %v", device, held, bound)
	}
}
