package status

import (
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/advice"
	"github.com/awp-edge/awp-edge/wire"
)

func streamingDocument() *Document {
	return &Document{
		Control: Control{Answering: true},
		World: World{
			Mode: wire.Streaming, Embodiments: []Embodiment{{ID: "arm", Session: "s"}},
			Sessions: []Session{{ID: "s", Agent: wire.Identity{Name: "policy"}, Actions: []Action{{
				Type: "servo", Embodiment: "arm", State: wire.Executing, Channel: "servo_arm", Stream: wire.StreamStats{FramesApplied: 9, ClampedCount: 4},
			}}}},
		},
		Arms:   []Arm{{ID: "arm", PID: 1, Groups: []Group{{Embodiment: "arm"}}}},
		Frames: []SessionFrames{{ID: "s", Channels: []Channel{{Name: "servo_arm", Command: true}}}},
	}
}

func TestAnswerNamesTheFirstCause(t *testing.T) {
	for _, c := range []struct {
		change func(*Document)
		want   string
	}{
		{func(*Document) {}, "policy runs servo, which asks for no motion"},
		{func(d *Document) { d.Arms[0].Groups[0].Moving = true }, "policy runs servo"},
		{func(d *Document) { d.Arms[0].Groups[0].Clamped = true }, "a limit holds it back"},
		{func(d *Document) { d.Arms[0].Groups[0].Refusing = "stale" }, "stamp each as it is sent"},
		{func(d *Document) { d.Arms[0].Refusing = "stale" }, "asks for no motion"}, // another group's
		{func(d *Document) { d.World.Sessions[0].Actions[0].Stream.FramesApplied = 0 }, "no setpoint has come on servo_arm"},
		{func(d *Document) { d.World.Embodiments[0].EStop = true }, "--release`"},
		{func(d *Document) { d.World.Embodiments[0].EStop, d.Arms[0].Fault = true, "hot" }, "fault: hot; it has engaged the e-stop, and once the cause is gone " + advice.Release},
		{func(d *Document) { d.Arms[0].Fault, d.Arms[0].FaultCleared = "hot", true }, "has cleared (hot); " + advice.Release},
		{func(d *Document) { d.Control.Answering, d.Arms[0].Fault = false, "hot" }, "lease runs out; restart awp-edge if this lasts"},
	} {
		d := streamingDocument()
		c.change(d)
		if d.Complete(); !strings.HasSuffix(d.Answers[0].Text, c.want) {
			t.Errorf("%q does not end in %q", d.Answers[0].Text, c.want)
		}
	}
}

func TestTextGivesRatesClampsAndHoarders(t *testing.T) {
	earlier, d := streamingDocument(), streamingDocument()
	d.UptimeNS, d.Arms[0].Ticks, d.Frames[0].Channels[0].Hoarding = 2e9, 1998, true
	d.Complete()
	text := strings.Join(strings.Fields(d.Text(earlier)), " ")
	for _, want := range []string{"per second 999 0", "servo_arm none 0 0 0 4 - - - hoarding", "session s hoards frames of servo_arm"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
	if d.PID++; strings.Contains(d.Text(earlier), "per second") {
		t.Error("rates span a restart")
	}
}

func TestTextWarnsOfWhatAServoDropped(t *testing.T) {
	d := streamingDocument()
	d.Arms[0].AuditDropped, d.Arms[0].ReportsDropped = 3, 7
	for _, want := range []string{"! 3 records of arm", "! 7 reports of progress from arm"} {
		if text := d.Text(nil); !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}
