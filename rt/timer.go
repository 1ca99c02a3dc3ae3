package rt

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/yield"
)

// Timer wakes one goroutine on absolute deadlines a period apart, so lateness never accumulates.
// The goroutine keeps its P while it sleeps: leave GOMAXPROCS one to spare for each Timer.
type Timer struct {
	periodNS, earlyNS int64
	nextNS            int64
	yield             yield.Early
}

// Tick is one wake-up.
type Tick struct {
	// DueNS is the deadline that was waited for, and WokeNS is never before it.
	DueNS, WokeNS int64
	// Missed counts the later deadlines that had passed as well. They are skipped.
	Missed int64
}

// NewTimer makes a timer whose first deadline is a period from now. With earlyWake it leaves its
// sleep that much sooner and spins on the clock, but never for more than half the period.
func NewTimer(period, earlyWake time.Duration) *Timer {
	if period <= 0 {
		panic("rt: a timer's period must be positive")
	}
	return &Timer{
		periodNS: int64(period),
		earlyNS:  int64(min(max(earlyWake, 0), period/2)),
		nextNS:   Now() + int64(period),
	}
}

// Wait returns at the next deadline. It does not allocate.
func (t *Timer) Wait() Tick {
	due := t.nextNS
	now := Now()
	if t.yield.BeforeSleep(now, due) {
		now = Now()
	}
	for wake := due - t.earlyNS; now < wake; now = Now() {
		sleepUntil(wake)
	}
	for now < due {
		now = Now()
	}
	missed := (now - due) / t.periodNS
	t.nextNS = due + (missed+1)*t.periodNS
	return Tick{DueNS: due, WokeNS: now, Missed: missed}
}

// sleepUntil may return early, on a signal. The raw call keeps the P, so waking needs nothing
// from Go's scheduler. The collector is not held up: its preemption signal ends the sleep.
func sleepUntil(deadlineNS int64) {
	deadline := unix.NsecToTimespec(deadlineNS)
	_, _, _ = unix.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&deadline)), 0, 0, 0)
}
