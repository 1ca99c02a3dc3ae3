package loop

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

const (
	// A wait spins for spinNS and then naps, since the policy may be queued behind this very thread.
	spinNS = 100_000
	napNS  = 25_000

	// After so many waits in vain in a row, each further one earns a pause twice as long as the last.
	toleratedMisses = 4
	maxPauseTicks   = 256
	// A policy is waited for only in so many ticks after its last setpoint, so the watchdog never falls in a wait.
	freshTicks = 2
)

// patience decides, tick by tick, whether one stream's policy is worth waiting for. The zero value suits a new stream.
type patience struct{ fresh, misses, pause int }

// waits is called once in each tick.
func (p *patience) waits() bool {
	waits := p.fresh > 0 && p.pause == 0
	p.fresh, p.pause = max(p.fresh-1, 0), max(p.pause-1, 0)
	return waits
}

func (p *patience) heard()    { p.fresh = freshTicks }
func (p *patience) answered() { p.misses = 0 }

func (p *patience) missed() {
	if p.misses++; p.misses >= toleratedMisses {
		p.pause = min(1<<min(p.misses, 30), maxPauseTicks)
	}
}

// solicit publishes the state ahead of the command, and holds the setpoints that answer it.
// It returns at deadlineNS at the latest, and at once for any order, e-stop or lapse of the lease.
func (lp *Loop) solicit(deadlineNS int64) {
	streaming, open := false, 0
	for i := range lp.groups {
		if s := &lp.groups[i]; s.port != nil {
			streaming = true
			if s.awaited = s.patience.waits(); s.awaited {
				open++
			}
		}
	}
	if !streaming {
		return
	}
	startNS := rt.Now()
	lp.publishStates(startNS)
	interrupted := startNS >= deadlineNS // which is no fault of the policy's
	for nowNS := startNS; open > 0 && !interrupted; nowNS = rt.Now() {
		for i := range lp.groups {
			if s := &lp.groups[i]; s.awaited && !s.answered && lp.hold(motion.Group(i)) {
				s.answered = true
				open--
			}
		}
		if open == 0 || nowNS >= deadlineNS {
			return
		}
		if nowNS >= lp.status.LeaseNS.Load() {
			lp.lapsed = true
		}
		if interrupted = lp.takeOrders() || lp.lapsed; !interrupted && nowNS-startNS >= min(spinNS, (deadlineNS-startNS)/2) {
			napUntil(min(nowNS+napNS, deadlineNS))
		}
	}
	for i := range lp.groups {
		lp.groups[i].awaited = lp.groups[i].answered
	}
}

// judgeAnswer closes a stream's wait, once its setpoint has been offered.
func (lp *Loop) judgeAnswer(s *stream, applied bool) {
	if applied {
		s.patience.heard()
	}
	if s.answered && applied {
		s.patience.answered()
		lp.status.AnsweredTicks.Add(1)
	} else if s.awaited {
		s.patience.missed()
		lp.status.UnansweredTicks.Add(1)
	}
	s.awaited, s.answered = false, false
}

// napUntil keeps the P, as rt.Timer does.
func napUntil(deadlineNS int64) {
	deadline := unix.NsecToTimespec(deadlineNS)
	_, _, _ = unix.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&deadline)), 0, 0, 0)
}
