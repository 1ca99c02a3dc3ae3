package control

import "testing"

// TestBudgetBoundsAnyLoad plays greedy connections against the budget on a simulated clock,
// beside a session that sends a message every millisecond.
func TestBudgetBoundsAnyLoad(t *testing.T) {
	for _, load := range []struct {
		conns, turnNS int64
		reconnect     bool // after every message
		favored       bool // the session, which then does eight times the work
	}{
		{1, 20_000, false, false}, {8, 20_000, false, false}, {15, 50_000, false, false}, {15, 5_000_000, false, false}, {15, 5_000_000, true, false},
		{240, 200_000, false, true},
	} {
		const totalNS = 1000 * periodNS
		var b budget
		session, sessionTurnNS := account{favored: load.favored}, int64(25_000)
		if load.favored {
			sessionTurnNS *= 8
		}
		greedy := make([]account, load.conns)
		var busyNS, dueNS int64
		for nowNS := periodNS; nowNS < totalNS; {
			b.advance(nowNS)
			b.count(&session)
			var next *account
			for i := range greedy {
				a := &greedy[i]
				if b.count(a); b.allows(a) && (next == nil || b.debtNS(a) < b.debtNS(next)) {
					next = a
				}
			}
			turnNS := load.turnNS
			if nowNS >= dueNS {
				if !b.allows(&session) {
					t.Fatalf("%+v: the session was paused at %d ns", load, nowNS)
				}
				next, turnNS, dueNS = &session, sessionTurnNS, nowNS+1_000_000
			}
			if next == nil {
				nowNS = min(dueNS, b.nextPeriodNS())
				continue
			}
			if b.charge(next, turnNS); load.reconnect && next != &session {
				*next = account{}
			}
			nowNS, busyNS = nowNS+turnNS, busyNS+turnNS
		}
		if share := float64(busyNS) / float64(totalNS); share < 0.65 || share > 0.72 {
			t.Errorf("%+v: busy for %.0f %%", load, 100*share)
		}
	}
}
