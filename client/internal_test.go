package client

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/wire"
)

func TestClockTrustsTheQuickestOfEightExchanges(t *testing.T) {
	var c clock
	c.add(newClockSample(100, 1105, 1115, 120))
	for range 7 {
		c.add(newClockSample(200, 1290, 1290, 300))
	}
	if best, _ := c.estimate(); best != (clockSample{offsetNS: 1000, rttNS: 10}) {
		t.Errorf("the estimate is %+v", best)
	}
	c.add(newClockSample(200, 1290, 1290, 300))
	if got := c.offsetNS.Load(); got != 1040 {
		t.Errorf("a ninth exchange left the offset at %d", got)
	}
	for stated, want := range map[int64]int64{1010: 1010, 1e9: 1040} {
		c.setOrigin(agentEpochNS - stated)
		if c.add(newClockSample(200, 1290, 1290, 300)); c.offsetNS.Load() != want {
			t.Errorf("a stated offset of %d gave %d", stated, c.offsetNS.Load())
		}
	}
}

func TestStatusesAreNewOnceAndAcknowledgedWithoutGaps(t *testing.T) {
	var q statusSequence
	for _, step := range []struct {
		seq, last uint64
		isNew     bool
	}{{1, 1, true}, {1, 1, false}, {3, 1, true}, {3, 1, false}, {2, 3, true}, {2, 3, false}} {
		if got := q.add(step.seq); got != step.isNew || q.last != step.last {
			t.Fatalf("at %+v: new %v, last %d", step, got, q.last)
		}
	}
	for seq := range uint64(10 * maxAhead) {
		q.add(5 + seq)
	}
	if len(q.ahead) > maxAhead || q.last != 4+10*maxAhead {
		t.Errorf("a gap that never closes left %d numbers, and last at %d", len(q.ahead), q.last)
	}
}

func TestGapsAreLossUnlessAResyncFollows(t *testing.T) {
	var d delivery
	for _, frame := range []wire.Frame{{Seq: 7}, {Seq: 8}, {Seq: 11}, {Seq: 20, Flags: wire.Resync}, {Seq: 12}, {Seq: 21}} {
		d.add(&frame, 0, &clock{})
	}
	if report := d.take(); report.Frames != 5 || report.Gaps != 2 {
		t.Errorf("got %+v, want 5 frames and 2 gaps", report)
	}
}

func TestOnlyIntegersAreOversized(t *testing.T) {
	for text, want := range map[string]bool{
		`[9007199254740991]`: false, `[9007199254740992]`: true, `{"a":-9007199254740992}`: true, `99999999999999999999999`: true,
		`["9007199254740992"]`: false, `["\"9007199254740992"]`: false, `["\\",9007199254740992]`: true,
		`[0.12345678901234567890]`: false, `[12345678901234567890e-9]`: false,
	} {
		if hasOversizedInteger([]byte(text)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestOnlyTheLocalInstanceIsLocal(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	t.Setenv("AWP_URL", "")
	if _, err := (&Options{StateDir: string(dir)}).locate(); err == nil || !strings.Contains(err.Error(), "awp-edge run") {
		t.Errorf("with no instance: %v", err)
	}
	instance, _ := json.Marshal(statedir.Instance{URL: "ws://127.0.0.1:8710/", Arms: 1})
	_ = os.Mkdir(dir.Agent(), 0o700)
	_ = os.WriteFile(dir.InstanceFile(), instance, 0o600)
	_ = os.WriteFile(dir.FrameSocket(), nil, 0o600)
	for url, want := range map[string]bool{"": true, "ws://localhost:8710": true, "ws://127.0.0.1:8711": false, "wss://robot.invalid:8710": false} {
		address, err := (&Options{StateDir: string(dir), URL: url}).locate()
		if err != nil || address.local != want {
			t.Errorf("%q: local is %v, error %v", url, address.local, err)
		}
		if got, ours := address.frameSocket("unix://" + string(dir) + "/elsewhere/shm.sock"); !ours || got != "unix://"+dir.FrameSocket() {
			t.Errorf("a socket that is not here became %s", got)
		}
	}
}
