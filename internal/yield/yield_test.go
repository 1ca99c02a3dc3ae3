package yield

import "testing"

func TestYieldsOnlyWhenTheSleepWouldEndNearPreemption(t *testing.T) {
	const ms = 1_000_000
	var early Early
	for _, step := range []struct {
		nowMS, wakeMS int64
		want          bool
	}{{100, 100, true}, {101, 102, false}, {105, 106, false}, {106, 107, true}, {107, 108, false}, {108, 140, true}} {
		if got := early.BeforeSleep(step.nowMS*ms, step.wakeMS*ms); got != step.want {
			t.Errorf("a sleep from %d to %d ms: yielded %v, want %v", step.nowMS, step.wakeMS, got, step.want)
		}
	}
}
