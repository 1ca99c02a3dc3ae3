package rt

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

func TestNowIsTheKernelsMonotonicClock(t *testing.T) {
	var kernel unix.Timespec
	before := Now()
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &kernel); err != nil {
		t.Fatal(err)
	}
	if after := Now(); kernel.Nano() < before || kernel.Nano() > after {
		t.Fatalf("the kernel's %d is outside %d to %d", kernel.Nano(), before, after)
	}
}

type observed struct {
	id         int
	name       string
	scheduling *unix.SchedAttr
	cpus       unix.CPUSet
}

func observe(thread Thread) (Grant, observed) {
	seen := make(chan observed)
	grant := Go(thread, func() {
		name, _ := os.ReadFile("/proc/thread-self/comm")
		o := observed{id: unix.Gettid(), name: strings.TrimSpace(string(name))}
		o.scheduling, _ = unix.SchedGetAttr(0, 0)
		_ = unix.SchedGetaffinity(0, &o.cpus)
		seen <- o
	})
	return grant, <-seen
}

func TestAThreadGetsItsNameAndCPU(t *testing.T) {
	_, plain := observe(Thread{})
	cpu := 0
	for !plain.cpus.IsSet(cpu) {
		cpu++
	}
	for range 50 { // some of these start on the main thread
		grant, seen := observe(Thread{Name: "a-name-of-over-15-bytes", CPUs: []int{cpu}})
		if grant.ThreadID != seen.id || seen.id == os.Getpid() || seen.name != "a-name-of-over-" {
			t.Fatalf("granted %+v, but ran as thread %d named %q", grant, seen.id, seen.name)
		}
		if !slices.Equal(grant.CPUs, []int{cpu}) || seen.cpus.Count() != 1 || !seen.cpus.IsSet(cpu) {
			t.Fatalf("granted %+v, but ran on %d CPUs", grant, seen.cpus.Count())
		}
	}
	if _, later := observe(Thread{}); later.cpus != plain.cpus {
		t.Fatal("pinning leaked to another goroutine")
	}
}

func TestAThreadGetsItsPriority(t *testing.T) {
	grant, seen := observe(Thread{Priority: 7})
	if len(grant.Refused) > 0 {
		testenv.Skip(t, "%v", grant.Refused[0])
	}
	if grant.Priority != 7 || seen.scheduling.Policy != unix.SCHED_FIFO || seen.scheduling.Priority != 7 {
		t.Fatalf("granted %+v, but ran with %+v", grant, seen.scheduling)
	}
}

func TestTheRuntimesMonitorKeepsTheHighestPriority(t *testing.T) {
	if grant, _ := observe(Thread{Priority: 9}); len(grant.Refused) > 0 {
		testenv.Skip(t, "%v", grant.Refused[0])
	}
	observe(Thread{Priority: 3})
	id, _ := monitorID()
	if got, err := unix.SchedGetAttr(id, 0); err != nil || got.Policy != unix.SCHED_FIFO || got.Priority < 9 {
		t.Fatalf("thread %d runs with %+v, %v", id, got, err)
	}
	// Of the runtime's threads, only the monitor naps with nanosleep while a goroutine runs.
	napping := fmt.Sprint(unix.SYS_NANOSLEEP, " ")
	for deadline := time.Now().Add(30 * time.Second); ; {
		call, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/syscall", id))
		if strings.HasPrefix(string(call), napping) {
			return
		} else if err != nil || time.Now().After(deadline) {
			t.Fatalf("thread %d is not the monitor: %s %v", id, call, err)
		}
	}
}

func TestRefusalsAreReportedAndWorkStillRuns(t *testing.T) {
	grant, _ := observe(Thread{Priority: 100, CPUs: []int{-1, 1 << 20}})
	if grant.Priority != 0 || grant.CPUs != nil || len(grant.Refused) != 2 {
		t.Fatalf("got %+v", grant)
	}
	if text := grant.Refused[1].String(); !strings.Contains(text, "priority 100") || !strings.Contains(text, "1 to 99") {
		t.Fatalf("unhelpful refusal: %s", text)
	}
}

func TestTicksStayOnTheGridAndCountWhatTheyMiss(t *testing.T) {
	const period = time.Millisecond
	for _, earlyWake := range []time.Duration{0, 100 * time.Microsecond, time.Hour} {
		timer := NewTimer(period, earlyWake)
		last := timer.Wait()
		for i := range 30 {
			if i == 10 {
				time.Sleep(6 * period)
			}
			tick := timer.Wait()
			if tick.DueNS != last.DueNS+(last.Missed+1)*int64(period) || tick.WokeNS < tick.DueNS || tick.WokeNS > Now() {
				t.Fatalf("%+v follows %+v", tick, last)
			}
			if i == 10 && tick.Missed < 5 {
				t.Fatalf("slept for six periods, but missed %d", tick.Missed)
			}
			last = tick
		}
	}
}

func TestWaitingDoesNotAllocate(t *testing.T) {
	timer := NewTimer(200*time.Microsecond, 0)
	if allocations := testing.AllocsPerRun(200, func() { timer.Wait() }); allocations != 0 {
		t.Fatalf("%v allocations per wait", allocations)
	}
}
