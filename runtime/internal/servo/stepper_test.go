package servo

import (
	"testing"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

func newStepper(t *testing.T) (*rig, *Stepper) {
	r := newRig(t)
	s := must(NewStepper(r.with))
	t.Cleanup(func() { r.check(s.Close()) })
	return r, s
}

func armState(s *Stepper) (state packed.State) {
	s.State(0, &state)
	return state
}

func causes(s *Stepper) map[motion.Event]motion.Cause {
	seen := map[motion.Event]motion.Cause{}
	s.Drain(func(report motion.Report) { seen[report.Event] = report.Cause })
	return seen
}

func TestAStepperRepeatsItselfFromASeedOrASnapshot(t *testing.T) {
	r, s := newStepper(t)
	begin := func(epoch uint64) {
		s.Reset(7)
		r.check(s.Order(&motion.Order{Kind: motion.Move, Epoch: epoch, SpeedScale: 1, Positions: poseAt(&r.with.Arm, 0.5)}))
		s.Advance(100)
	}
	begin(1)
	midway, snapshot := armState(s), s.Snapshot()
	s.Advance(50)
	later := armState(s)
	if later == midway || s.NowNS() != 150*int64(s.Period()) {
		t.Fatalf("no motion by %d ns", s.NowNS())
	}

	for cut := 0; cut < len(snapshot); cut += 1 + cut/8 {
		if s.Restore(snapshot[:cut]) == nil || armState(s) != later {
			t.Fatalf("a snapshot cut at %d was taken", cut)
		}
	}
	r.check(s.Restore(snapshot))
	if armState(s) != midway {
		t.Fatal("the restored state differs")
	}
	if s.Advance(50); armState(s) != later {
		t.Fatal("the restored run differs")
	}
	if begin(2); armState(s) != midway {
		t.Fatal("the same seed gave another run")
	}
	if s.Advance(3000); causes(s)[motion.Ended] != motion.Completed {
		t.Fatal("the move did not complete")
	}
}

func TestAStepperHearsTheEStopWhileTimeStands(t *testing.T) {
	r, s := newStepper(t)
	must(estop.Send(r.with.Dir.EStopSocket(0))).Close()
	if seen := causes(s); seen[motion.EStopEngaged] != motion.EStop {
		t.Fatalf("got %v", seen)
	}
	r.check(s.Order(&motion.Order{Kind: motion.ReleaseEStop}))
	if _, released := causes(s)[motion.EStopReleased]; !released {
		t.Fatal("not released")
	}
}
