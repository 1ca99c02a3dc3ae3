package loop

import "testing"

// play runs ticks in which a setpoint comes every so often, in time or not, and counts the waits.
func play(p *patience, ticks, every int, inTime bool) (waits int) {
	for tick := range ticks {
		sent := tick%every == 0
		if p.waits() {
			if waits++; sent && inTime {
				p.answered()
			} else {
				p.missed()
			}
		}
		if sent {
			p.heard()
		}
	}
	return waits
}

func TestPatienceEndsWithALatePolicyAndReturnsWithAPromptOne(t *testing.T) {
	for _, every := range []int{1, 33} {
		var p patience
		play(&p, 1000, every, false)
		if waits := play(&p, 100*maxPauseTicks, every, false); waits > 100 || waits < 80 {
			t.Errorf("%d waits for a policy that is late in every %d ticks", waits, every)
		}
		play(&p, maxPauseTicks+1, 1, true)
		if waits := play(&p, 1000, 1, true); waits != 1000 {
			t.Errorf("%d waits in 1000 ticks, once it answers in time", waits)
		}
	}
}
