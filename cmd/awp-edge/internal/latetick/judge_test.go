package latetick

import (
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

func TestEachLateTickIsJudgedOnceByItsGreatestShare(t *testing.T) {
	document := func(late uint64, recent ...status.LateTick) *status.Document {
		return &status.Document{Arms: []status.Arm{{ID: "arm", LateTicks: late, RecentLate: recent}}}
	}
	hog := schedtrace.Task{Name: "hog\x1b", PID: 5, ThreadID: 6}
	j := newJudge(document(10))
	for _, span := range []schedtrace.Span{
		{State: schedtrace.Asleep, FromNS: 1e6, ToNS: 11e6},
		{State: schedtrace.Waiting, FromNS: 11e6, ToNS: 12e6, Holder: hog},
		{State: schedtrace.Waiting, FromNS: 12e6, ToNS: 13.5e6, Holder: schedtrace.Task{Name: "other", ThreadID: 9}},
		{State: schedtrace.Waiting, FromNS: 13.5e6, ToNS: 14.5e6, Holder: hog},
		{State: schedtrace.Asleep, FromNS: 15e6, ToNS: 23e6},
	} {
		j.addSpan(span)
	}
	held, slept := status.LateTick{DueNS: 10e6, LatenessNS: 4.5e6}, status.LateTick{DueNS: 20e6, LatenessNS: 3e6}
	j.note(document(13, held))
	j.note(document(14, held, slept))
	j.note(document(14, held, slept))
	report := j.finish(1e9)
	if len(report.LateTicks) != 2 || report.UnlistedTicks != 2 {
		t.Fatalf("%+v", report)
	}
	for _, want := range []string{`4.5 ms late  hog\u001b (pid 5, thread 6) held CPU 0 for 2.0 ms`, "3.0 ms late  asleep for 3.0 ms"} {
		if !strings.Contains(report.Text(), want) {
			t.Errorf("no %q in\n%s", want, report.Text())
		}
	}
}
