package control

import (
	"slices"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
)

// postedPerTurn bounds how long posted work keeps the thread from its sockets.
const postedPerTurn = 8

// run takes one small turn at a time, and looks at its sockets and its deadline between any
// two. A message from a quiet connection thus waits for one turn of a flood, not for the flood.
func (t *Thread) run() {
	defer close(t.done)
	var untilNS, chargedNS, pausedPeriod int64
	for closing := false; !closing || len(t.conns) > 0; {
		t.poller.wait(untilNS)
		t.budget.advance(rt.Now())
		conn, payer, _ := t.nextTurn()
		switch {
		case conn == nil:
		case payer == &conn.reading:
			conn.readTurn()
		default:
			conn.writeTurn()
		}
		t.runPosted(postedPerTurn)
		if !closing && t.stopped.Err() != nil {
			closing = true
			t.closeAll()
		}
		untilNS = t.settle()

		usedNS := threadTimeNS()
		t.budget.charge(payer, usedNS-chargedNS)
		chargedNS = usedNS
		if next, _, paused := t.nextTurn(); next != nil || len(t.posted) > 0 || t.timerStale {
			untilNS = 0
		} else if paused {
			untilNS = min(untilNS, t.budget.nextPeriodNS())
			if pausedPeriod != t.budget.period {
				pausedPeriod = t.budget.period
				t.pauses.Add(1)
			}
		}
	}
	t.poller.close()
}

// nextTurn picks the work that has had the least time. Paused reports work that the budget holds back.
func (t *Thread) nextTurn() (conn *Conn, payer *account, paused bool) {
	leastNS := int64(never)
	consider := func(c *Conn, a *account) {
		if !t.budget.allows(a) {
			paused = true
			c.mute(c.muted || a == &c.reading)
		} else if debtNS := t.budget.debtNS(a); debtNS < leastNS {
			conn, payer, leastNS = c, a, debtNS
		}
	}
	for _, c := range t.conns {
		t.budget.count(&c.reading)
		t.budget.count(&c.writing)
		if c.canRead() {
			consider(c, &c.reading)
		}
		if c.canWrite() {
			consider(c, &c.writing)
		}
	}
	return conn, payer, paused
}

func (t *Thread) runPosted(limit int) {
	for range min(limit, len(t.posted)) {
		(<-t.posted)()
	}
}

// settle writes what the turn sent, makes the calls that it caused, and returns the next deadline.
func (t *Thread) settle() (untilNS int64) {
	t.flush()
	nowNS := rt.Now()
	if t.timerStale || t.deadlineNS != 0 && nowNS >= t.deadlineNS {
		t.timerStale, t.deadlineNS = false, t.handler.Timer(nowNS)
		t.flush()
	}
	untilNS = never
	if t.deadlineNS != 0 {
		untilNS = t.deadlineNS
	}
	for _, c := range t.conns {
		if c.state == open {
			continue
		}
		c.reportClosed(nowNS)
		if c.state == dead || nowNS >= c.lingerNS {
			c.release()
		} else {
			untilNS = min(untilNS, c.lingerNS)
		}
	}
	t.conns = slices.DeleteFunc(t.conns, func(c *Conn) bool { return c.state == released })
	return untilNS
}

// flush gives each connection with new messages one write, so that a reply needs no turn of its own.
func (t *Thread) flush() {
	for _, c := range t.conns {
		if c.fresh && (c.frame == nil || !c.frame.begun) && c.canWrite() {
			c.writeTurn()
		}
		c.fresh = false
	}
}

func (t *Thread) closeAll() {
	t.posting.Lock()   // once it is held, every post has either finished or will be refused
	t.posting.Unlock() //nolint:staticcheck // a barrier
	t.runPosted(maxPosted)
	for _, c := range t.conns {
		c.Close(int(websocket.StatusGoingAway), "the runtime is shutting down")
	}
}

// threadTimeNS leaves out the time for which the thread was preempted, which is no peer's doing.
func threadTimeNS() int64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // cannot fail for this clock
	return used.Nano()
}
