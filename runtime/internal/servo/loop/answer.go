package loop

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

const (
	// A wait spins, and then naps: the policy may be queued behind this very thread. Once spinning
	// has been in vain in so many waits in a row, so many others begin with a nap.
	maxSpinNS   = 100_000
	napNS       = 20_000
	vainSpins   = 2
	napsPerSpin = 200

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

// solicit publishes the state ahead of the command while an agent streams on shm, and waits for those that answer.
func (lp *Loop) solicit(deadlineNS int64) {
	streaming, awaited := false, false
	for i := range lp.groups {
		if s := &lp.groups[i]; s.port != nil {
			s.awaited = s.patience.waits()
			streaming, awaited = true, awaited || s.awaited
		}
	}
	if !streaming {
		return
	}
	nowNS := rt.Now()
	lp.publishStates(nowNS)
	if awaited && (nowNS >= deadlineNS || !lp.awaitAnswers(nowNS, deadlineNS)) {
		for i := range lp.groups {
			lp.groups[i].awaited = false // a wait that was cut short is no fault of the policy's
		}
	}
}

// awaitAnswers returns by deadlineNS. It returns false at once for any order, e-stop or lapse of the lease.
func (lp *Loop) awaitAnswers(nowNS, deadlineNS int64) bool {
	napFromNS, napped := nowNS, lp.napped
	if napped < vainSpins {
		napFromNS += min(maxSpinNS, (deadlineNS-nowNS)/2)
	}
	for lp.napped = 0; ; nowNS = rt.Now() {
		lp.lapsed = nowNS >= lp.status.LeaseNS.Load()
		switch answered := lp.holdAnswers(); {
		case lp.takeOrders() || lp.lapsed:
			return false
		case answered || nowNS >= deadlineNS:
			return true
		case nowNS >= napFromNS:
			lp.napped = (napped + 1) % (vainSpins + napsPerSpin)
			napUntil(min(rt.Now()+napNS, deadlineNS))
		}
	}
}

// holdAnswers reports whether every stream that is waited for has answered.
func (lp *Loop) holdAnswers() (all bool) {
	all = true
	for i := range lp.groups {
		if s := &lp.groups[i]; s.awaited && !s.answered {
			s.answered = lp.hold(motion.Group(i))
			all = all && s.answered
		}
	}
	return all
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
