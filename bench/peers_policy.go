package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	answerWait = 300 * time.Microsecond
	// tickSlackNS is more than the error of a policy's clock, and less than any two ticks lie apart.
	tickSlackNS = 3000
)

// policyLoop is a world with peers/policy.py or peers/policy.cpp as its agent. It is frozen between its turns.
type policyLoop struct {
	name   string // of its results, before the condition
	robot  string
	agent  string // the program, if not the Python one
	link   string // if peers/controller.py is the device
	early  bool   // a state shows the tick before it
	world  *isolatedWorld
	panel  *sim.Panel
	cursor uint64

	policy, controller crew
}

// cycle is one command: when its state left the device, when its tick began, and when it reached the device.
type cycle struct{ sensedNS, tickNS, arrivedNS int64 }

// openPolicy times the loop from a device through a Python policy and back, in three kinds of world, and through a C++ one.
func openPolicy(ctx context.Context, peersDir string) (*plan, error) {
	c := newContest(peersDir)
	if !installed(peersDir, "policy") {
		return &c.plan, nil
	}
	link := fmt.Sprintf("/awp-edge-bench.%d", os.Getpid())
	linked := fmt.Sprintf("driver = 'link'\noptions = { name = %q, clock = 'controller', timeout_ms = 60000 }", link)
	loops := []*policyLoop{
		{name: "policy/read-to-write/", robot: isolatedRobot},
		{name: "policy/same-tick/", robot: waitingRobot, early: true},
		{name: "policy/same-cycle/", robot: strings.Replace(waitingRobot, `driver = "sim"`, linked, 1), early: true, link: link},
	}
	if installed(peersDir, "policy-cpp") {
		cpp := &policyLoop{name: "policy/same-tick-cpp/", robot: waitingRobot, agent: "policy-cpp", early: true}
		for _, condition := range []string{"spin/idle", "wake/idle"} {
			c.targets = append(c.targets, target{name: cpp.name + condition, baseline: loops[1].name + condition, percentile: 50, atMost: 1})
		}
		loops = append(loops, cpp)
	}
	c.plot = nil
	c.close = func() {
		for _, l := range loops {
			l.close()
		}
	}
	for _, l := range loops {
		if err := l.open(ctx, peersDir); err != nil {
			c.close()
			return nil, err
		}
		for _, condition := range []string{"spin/idle", "wake/idle", "wake/load"} {
			c.addTurn(1, strings.HasSuffix(condition, "load"), func(duration time.Duration, into *round) error {
				return l.measure(condition, duration, into)
			})
		}
	}
	for _, goal := range []struct {
		condition string
		atMost    float64
	}{{"spin/idle", 0.05}, {"wake/idle", 0.15}} {
		c.targets = append(c.targets,
			target{name: loops[1].name + goal.condition, baseline: loops[0].name + goal.condition, percentile: 50, atMost: goal.atMost},
			target{name: loops[2].name + goal.condition, plusNS: int64(loopPeriod), percentile: 50, atMost: 1})
	}
	return &c.plan, nil
}

func (l *policyLoop) open(ctx context.Context, peersDir string) (err error) {
	l.policy.system, l.controller.system = "policy", "controller"
	if l.world, err = startIsolatedWorld(l.robot); err != nil {
		return err
	}
	if l.link == "" {
		l.panel, err = sim.OpenPanel(l.world.dir.Operator(), "arm_01")
	} else if err = l.controller.start(exec.Command(filepath.Join(peersDir, "controller"), l.link)); err == nil {
		err = l.release(ctx)
	}
	if err == nil {
		err = l.policy.start(exec.Command(filepath.Join(peersDir, cmp.Or(l.agent, "policy")), string(l.world.dir)))
	}
	if err != nil {
		return err
	}
	return l.measure("wake/idle", 100*loopPeriod, new(round))
}

// release waits for the controller to be there.
func (l *policyLoop) release(ctx context.Context) error {
	instance, err := l.world.dir.ReadInstance()
	if err != nil {
		return err
	}
	token, err := l.world.dir.ReadToken(l.world.dir.OperatorToken())
	if err != nil {
		return err
	}
	session, err := client.Connect(ctx, client.Options{URL: instance.URL, Token: token, Observer: true, Log: new(zerolog.Nop())})
	if err != nil {
		return err
	}
	defer session.Close()
	for deadline := time.Now().Add(probePatience); ; time.Sleep(50 * time.Millisecond) {
		if err := session.Call(ctx, wire.MethodEStopRelease, struct{}{}, nil); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (l *policyLoop) signal(signal syscall.Signal) {
	_ = syscall.Kill(-l.world.process.Process.Pid, signal) // the gateway and its servo
	for _, end := range l.controller.ends {
		_ = end.Process.Signal(signal)
	}
}

func (l *policyLoop) close() {
	if l.world == nil {
		return
	}
	l.signal(syscall.SIGCONT)
	l.policy.close()
	if l.panel != nil {
		_ = l.panel.Close()
	}
	l.world.close()
	if l.controller.close(); l.link != "" {
		_ = shm.Unlink(l.link)
	}
}

// cycles are those since the last call, as the device saw them.
func (l *policyLoop) cycles() (cycles []cycle, err error) {
	if l.panel != nil {
		var writes []sim.Write
		writes, l.cursor = l.panel.Writes(l.cursor)
		for _, w := range writes {
			cycles = append(cycles, cycle{w.TimeNS, w.TimeNS, w.ArrivedNS})
		}
		return cycles, nil
	}
	fmt.Fprintln(l.controller.ends[0].input)
	replies, err := l.controller.replies()
	if err != nil {
		return nil, err
	}
	for times := range slices.Chunk(replies[0].samples, 3) {
		cycles = append(cycles, cycle{times[0], times[1], times[2]})
	}
	return cycles, nil
}

// measure charges a state that the policy missed with the answer to the next that it saw.
func (l *policyLoop) measure(condition string, duration time.Duration, into *round) error {
	l.signal(syscall.SIGCONT)
	defer l.signal(syscall.SIGSTOP)
	waiting, _, _ := strings.Cut(condition, "/")
	ticks := int64(duration/loopPeriod) + 1
	fmt.Fprintln(l.policy.ends[0].input, waiting, ticks)
	replies, err := l.policy.replies()
	if err != nil {
		return err
	}
	cycles, err := l.cycles()
	if err != nil {
		return err
	}
	begunBy := func(ns int64) int { return sort.Search(len(cycles), func(i int) bool { return cycles[i].tickNS > ns }) }
	answers := replies[0].samples
	next := begunBy(answers[0] - tickSlackNS)
	for answer := range slices.Chunk(answers, 3) {
		readNS, sentNS, shownNS := answer[0], answer[1], answer[2]
		written := begunBy(shownNS+tickSlackNS) - 1
		if l.early {
			written--
		}
		if written < 0 || cycles[0].tickNS > answers[0]+tickSlackNS {
			return fmt.Errorf("%s%s: the turn is longer than the device's record of it", l.name, condition)
		}
		for end := begunBy(readNS + tickSlackNS); next < end; next++ {
			record(into.histogram(l.name+condition), cycles[written].arrivedNS-cycles[next].sensedNS)
			if !l.early {
				record(into.histogram("policy/read-to-setpoint/"+condition), sentNS-cycles[next].sensedNS)
			}
		}
	}
	into.addCPU(l.name+condition, cpuUse{replies[0].cpuNS, ticks * int64(loopPeriod)})
	return nil
}
