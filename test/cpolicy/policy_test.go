package cpolicy

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// Each of these scenes checks what it sees.
func TestScenes(t *testing.T) {
	t.Parallel()
	const wrench = "[[sensor]]\nid = 'wrench'\ndriver = 'sim'\ndtype = 'float32'\nshape = [2]\nrate_hz = 100\noptions.value = [1.5, -5]\n"
	for scene, safety := range map[string]string{"controls": "", "actions": "require_basis = true\nmax_basis_age_ms = 500", "mistakes": "", "senses": "", "stop while submitting": ""} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			world := rig.Start(t, rig.Options{Config: rig.Robot(t) + wrench + rig.Tolerant + safety})
			startScene(t, world, scene).finish(t)
		})
	}
}

// The policy pauses as soon as it has stopped, with its session open and long before any watchdog.
func TestTheArmIsAtRestAfterEachWayToStop(t *testing.T) {
	t.Parallel()
	leave := func(p policy) { p.Signal(syscall.SIGUSR1) }
	for scene, stop := range map[string]func(policy){
		"scope": leave, "exception": leave, "robot scope": leave,
		"thread":  func(p policy) { fmt.Fprintln(p.input) },
		"handler": func(p policy) { _ = syscall.Kill(-p.PID, syscall.SIGINT) }, // as Ctrl-C does
	} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			world := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
			panel, p := world.Panel("arm_01"), startScene(t, world, scene)
			rig.AwaitCruise(t, panel)
			stop(p)
			p.awaitPause(t)
			cursor := panel.Written() - 1
			last, _ := panel.Writes(cursor)
			rig.StaysAt(t, panel, cursor, last[0].Position)
			p.finish(t)
		})
	}
}

func TestAKilledPolicyStopsTheArmAndReleasesIt(t *testing.T) {
	t.Parallel()
	// A forked process hides the death for up to an eighth of the session's watchdog. The command watchdog has 5,000 ticks.
	for scene, mostTicks := range map[string]int{"cruise": 2000, "forked": 3500} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			world := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
			panel, p := world.Panel("arm_01"), startScene(t, world, scene)
			rig.AwaitCruise(t, panel)
			holder := holderOf(t, p)
			p.Signal(syscall.SIGKILL)
			cursor, killedNS := panel.Written(), rt.Now()
			ticks := rig.TicksBetween(panel, cursor, killedNS, rig.AwaitRest(t, panel))
			if t.Logf("at rest after %d ticks", ticks); ticks > mostTicks {
				t.Fail()
			}
			rig.Eventually(t, "the session's holder to leave", func() bool { return !rig.Running(holder) })
			world.Connect(client.Options{Patience: -1})
		})
	}
}

// A real-time policy that spins can starve the holder in this way.
func TestAnEStopEndsTheStreamsWhileTheHolderIsFrozen(t *testing.T) {
	t.Parallel()
	world := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
	panel, p := world.Panel("arm_01"), startScene(t, world, "estop")
	rig.AwaitCruise(t, panel)
	holder := holderOf(t, p)
	rig.Check(t, syscall.Kill(holder, syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { _ = syscall.Kill(holder, syscall.SIGCONT) })
	defer thaw()
	fmt.Fprintln(p.input)
	p.awaitPause(t)
	thaw()
	p.finish(t)
}

// holderOf is the policy's first child.
func holderOf(t *testing.T, p policy) int {
	children := rig.Must(os.ReadFile(filepath.Join("/proc", strconv.Itoa(p.PID), "task", strconv.Itoa(p.PID), "children")))(t)
	return rig.Must(strconv.Atoi(strings.Fields(string(children))[0]))(t)
}

func TestReadingFeedsTheWatchdogAndAHungPolicyDoesNot(t *testing.T) {
	t.Parallel()
	tolerant := strings.NewReplacer("session_watchdog_ms = 10000", "session_watchdog_ms = 2000", "heartbeat_ms = 5000", "heartbeat_ms = 1000")
	world := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + tolerant.Replace(rig.Tolerant)})
	panel, p := world.Panel("arm_01"), startScene(t, world, "hang")
	p.awaitPause(t)
	rig.AwaitRest(t, panel)
	p.finish(t)
}

func TestThePolicyIsToldOfADeadPeer(t *testing.T) {
	t.Parallel()
	for _, dead := range []string{"the world", "the holder"} {
		t.Run(dead, func(t *testing.T) {
			t.Parallel()
			world := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + strings.Replace(rig.Tolerant, "10000", "5000", 2)})
			panel, p := world.Panel("arm_01"), startScene(t, world, "cruise")
			rig.AwaitCruise(t, panel)
			if dead == "the world" {
				world.Signal(syscall.SIGKILL)
			} else {
				rig.Check(t, syscall.Kill(holderOf(t, p), syscall.SIGKILL))
				rig.AwaitRest(t, panel)
			}
			if err := p.Wait(); err == nil || !p.Output.Has("the session has ended") {
				t.Errorf("the policy ended with %v", err)
			}
		})
	}
}

func TestLockstepIsRefused(t *testing.T) {
	t.Parallel()
	p := startScene(t, rig.Start(t, rig.Options{Args: []string{"--mode", "lockstep"}}), "cruise")
	if err := p.Wait(); err == nil || !p.Output.Has("the C library only streams") {
		t.Errorf("the policy ended with %v", err)
	}
}
