package safety

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var (
	faults = flag.Int("faults", 30, "how many faults TestRandomFaults injects")
	seed   = flag.Uint64("seed", 1, "of their order and moments")
)

const (
	// The command watchdog, the lease and the servo's hang time are the defaults.
	commandWatchdog = 200 * time.Millisecond
	lease           = 100 * time.Millisecond
	quickSuccession = "[safety]\nsession_watchdog_ms = 400\nreconnect_window_ms = 400\n"
	faultsPerBatch  = 12
	kindsOfFault    = 6
	answerWait      = 300 * time.Microsecond
)

var controls = []client.Control{client.PositionControl, client.ImpedanceControl, client.PoseControl, client.VelocityControl, client.TwistControl}

// TestRandomFaults kills and freezes the policy, the gateway and the servo. Each batch keeps
// one state directory, which nobody cleans, and must move its arm again after every fault.
// In every other batch the servo waits for answers, and half of the policies give theirs just too late.
// Every 30 faults meet each kind of command with each kind of fault.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	times := &reactions{byName: map[string][]time.Duration{}}
	t.Cleanup(func() {
		for _, name := range slices.Sorted(maps.Keys(times.byName)) {
			logTimes(t, name, times.byName[name])
		}
	})
	for first := 0; first < *faults; first += faultsPerBatch {
		t.Run(fmt.Sprintf("seed %d from %d", *seed, first), func(t *testing.T) {
			t.Parallel()
			b := &batch{T: t, times: times, random: rand.New(rand.NewPCG(*seed, uint64(first)))}
			b.robot = waiting(rig.SlowRobot(b), 1000, answerWait*time.Duration(first/faultsPerBatch%2))
			b.startGateway()
			b.panel = b.gateway.Panel("arm_01")
			for _, n := range b.random.Perm(min(faultsPerBatch, *faults-first)) {
				b.signal = []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP}[n%2]
				b.control = controls[(first+n)/kindsOfFault%len(controls)]
				b.awaitMoment()
				[]func(){b.strikePolicy, b.strikeGateway, b.strikeServo}[n/2%3]()
			}
			b.getCruising()
			b.checkWriters()
		})
	}
}

type reactions struct {
	sync.Mutex
	byName map[string][]time.Duration
}

type batch struct {
	*testing.T
	times   *reactions
	random  *rand.Rand
	robot   string
	panel   *sim.Panel
	gateway *rig.Instance
	policy  *rig.Process
	logs    []*rig.Log

	// startUp is how long the last policy took to cruise.
	startUp time.Duration
	signal  syscall.Signal
	control client.Control
	// streaming is false if the fault meets a policy that may still be starting.
	streaming bool
	// writes are all that reached the driver.
	writes []sim.Write
	cursor uint64
}

func (b *batch) heads() bool { return b.random.IntN(2) == 0 }

func (b *batch) sleepUpTo(d time.Duration) { time.Sleep(time.Duration(b.random.Int64N(int64(d) + 1))) }

func (b *batch) startPolicy() *rig.Process {
	if b.heads() {
		return b.gateway.StartPolicyOf(b.control, answerWait*11/10)
	}
	return b.gateway.StartPolicyOf(b.control, 0)
}

func (b *batch) startGateway() {
	options := rig.Options{Config: b.robot + quickSuccession}
	if b.gateway != nil {
		options.Dir = b.gateway.Dir
	}
	b.gateway = rig.Start(b, options)
	b.logs = append(b.logs, &b.gateway.Output)
}

// await returns the index of the first write from an index on that satisfies a condition.
func (b *batch) await(from int, what string, holds func(sim.Write) bool) int {
	b.Helper()
	rig.Eventually(b, what, func() bool {
		b.collect()
		for from < len(b.writes) && !holds(b.writes[from]) {
			from++
		}
		return from < len(b.writes)
	})
	return from
}

// collect returns the index that the next write will have.
func (b *batch) collect() int {
	var writes []sim.Write
	writes, b.cursor = b.panel.Writes(b.cursor)
	b.writes = append(b.writes, writes...)
	return len(b.writes)
}

// getCruising replaces a policy that a loaded machine has starved past a watchdog.
func (b *batch) getCruising() {
	b.Helper()
	var started time.Time
	b.policy = nil
	rig.Eventually(b, "the arm to move again", func() bool {
		if b.policy == nil || b.policy.Exited() {
			if b.policy != nil {
				awaitRelease(b, b.gateway)
			}
			b.policy, started = b.startPolicy(), time.Now()
		}
		from := b.collect()
		time.Sleep(5 * time.Millisecond)
		return slices.ContainsFunc(b.writes[from:b.collect()], b.underWay)
	})
	b.startUp = time.Since(started)
}

// underWay allows for the tool's laws, which keep a margin to the joints' limits.
func (b *batch) underWay(w sim.Write) bool {
	if b.control == client.PoseControl || b.control == client.TwistControl {
		return rig.Speed(w) > rig.CruiseRadps/2
	}
	return cruises(w)
}

// awaitMoment returns while the arm cruises or, one time in three, while a policy
// connects, waits for its predecessor's session to end, attaches, submits or accelerates.
func (b *batch) awaitMoment() {
	b.getCruising()
	if b.streaming = b.random.IntN(3) > 0; b.streaming {
		b.sleepUpTo(50 * time.Millisecond)
		return
	}
	_ = b.policy.Stop()
	b.policy = b.startPolicy()
	b.sleepUpTo(b.startUp)
}

// strike returns once the process runs no more, with when it began and the index of the next write.
func (b *batch) strike(pid int) (sentNS int64, next int) {
	sentNS = rt.Now()
	_ = syscall.Kill(pid, b.signal)
	for deadline := time.Now().Add(rig.Patience); rig.Running(pid) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
	return sentNS, b.collect()
}

func (b *batch) note(victim, what string, sinceNS int64, write int) {
	b.times.Lock()
	defer b.times.Unlock()
	name := fmt.Sprintf("%s %s, to %s", victim, map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGSTOP: "frozen"}[b.signal], what)
	b.times.byName[name] = append(b.times.byName[name], time.Duration(b.writes[write].ArrivedNS-sinceNS))
}

// restsWithin counts in the servo's own ticks, so that a late servo fails nothing. By its
// second write from next it has all that the victim wrote. It returns the write at rest.
func (b *batch) restsWithin(victim string, sentNS int64, next int, limit time.Duration) int {
	b.Helper()
	second := b.await(next+1, "the next tick", func(sim.Write) bool { return true })
	due := b.await(second, "the limit to pass", func(w sim.Write) bool { return w.TimeNS > b.writes[second].TimeNS+int64(limit) })
	rest := b.await(due+brakingTicks, "the time to brake", func(sim.Write) bool { return true })
	if !stands(b.writes[rest]) {
		b.Fatalf("the arm moves at %v, %v after the %s was %v in a stream of %s commands", b.writes[rest].Velocity, time.Duration(b.writes[rest].TimeNS-sentNS), victim, b.signal, b.control)
	}
	if last := b.lastWhere(rest, cruises); last >= 0 && b.writes[last+1].ArrivedNS > sentNS {
		b.note(victim, "braking", sentNS, last+1)
		b.note(victim, "rest", sentNS, b.await(last, "rest", stands))
	}
	return rest
}

func (b *batch) lastWhere(before int, holds func(sim.Write) bool) int {
	for before--; before >= 0 && !holds(b.writes[before]); {
		before--
	}
	return before
}

// staysFrom fails if the arm has moved since a write, or does in the next few ticks.
func (b *batch) staysFrom(rest int) {
	b.Helper()
	end := b.await(b.collect()+30, "more ticks", func(sim.Write) bool { return true })
	if i := slices.IndexFunc(b.writes[rest:end], func(w sim.Write) bool { return !stands(w) }); i >= 0 {
		b.Fatalf("the arm moved by itself: %+v", b.writes[rest+i])
	}
}

func (b *batch) strikePolicy() {
	if b.policy.Exited() { // it was starved, and its number may be another's
		b.getCruising()
	}
	sentNS, next := b.strike(b.policy.PID)
	rest := b.restsWithin("policy", sentNS, next, commandWatchdog)
	if b.streaming && b.signal == syscall.SIGSTOP {
		_ = syscall.Kill(b.policy.PID, syscall.SIGCONT) // it streams on, to no effect
	}
	b.staysFrom(rest)
	_ = b.policy.Stop()
}

func (b *batch) strikeGateway() {
	sentNS, next := b.strike(b.gateway.PID)
	if b.signal == syscall.SIGKILL {
		b.replaceGateway() // at once, while the old servo may still brake
	}
	rest := b.restsWithin("gateway", sentNS, next, lease)
	_ = b.policy.Stop()
	if b.signal == syscall.SIGSTOP {
		if b.heads() {
			b.gateway.Signal(syscall.SIGCONT)
		} else {
			b.gateway.Signal(syscall.SIGKILL)
			b.replaceGateway()
		}
	}
	b.staysFrom(rest)
}

// replaceGateway may first kill one more, in the middle of its start.
func (b *batch) replaceGateway() {
	// A policy that is still connecting would find the new gateway, and rightly move the arm.
	if !b.streaming {
		_ = b.policy.Stop()
	}
	if b.heads() {
		file := filepath.Join(b.TempDir(), "robot.toml")
		rig.Check(b, os.WriteFile(file, []byte(rig.SlowRobot(b)), 0o600))
		doomed := rig.Spawn(b, b.gateway.Command(rig.Binary(b), "run", "--listen", "127.0.0.1:0", file))
		b.logs = append(b.logs, &doomed.Output)
		b.sleepUpTo(150 * time.Millisecond)
		doomed.Signal(syscall.SIGKILL)
	}
	b.startGateway()
}

func (b *batch) strikeServo() {
	servo := b.writes[b.await(b.collect(), "a tick", func(sim.Write) bool { return true })].PID
	madeSafe := b.panel.MadeSafe()
	sentNS, next := b.strike(servo)
	first := b.await(next, "another servo", func(w sim.Write) bool { return w.PID != servo })
	if !b.writes[first].EStopped || b.panel.MadeSafe() == madeSafe || syscall.Kill(servo, 0) == nil {
		b.Fatalf("a servo began with the e-stop off, or before the last was reaped and its arm made safe: %+v", b.writes[first])
	}
	b.note("servo", "its successor's first write", sentNS, first)
	b.staysFrom(first)
	_ = b.policy.Stop()
	awaitRelease(b, b.gateway)
	b.staysFrom(first)
}

// checkWriters fails if a servo wrote after its successor had, or met the driver's own lock.
func (b *batch) checkWriters() {
	retired := map[int]bool{}
	for i := range b.writes[1:] {
		if before, after := b.writes[i], b.writes[i+1]; before.PID != after.PID {
			if retired[before.PID] = true; retired[after.PID] || !stands(after) {
				b.Fatalf("a second writer, or one that began in motion: %+v, then %+v", before, after)
			}
		}
	}
	if slices.ContainsFunc(b.logs, func(log *rig.Log) bool { return log.Has("another writer") }) {
		b.Fatal("a servo opened the driver while another held it")
	}
}
