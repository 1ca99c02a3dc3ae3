package schedtrace

import (
	"fmt"
	"slices"
	"testing"
)

func leaves(name string, cpu uint32, sinceNS, nowNS int64) event {
	e := event{Kind: switched, CPU: cpu, SinceNS: sinceNS, TimeNS: nowNS, ThreadID: 7}
	if copy(e.Name[:], name); name == "watched" {
		e.Out = 1
	}
	return e
}

func yields(name string, cpu uint32, sinceNS, nowNS int64) event {
	e := leaves(name, cpu, sinceNS, nowNS)
	e.In = 1
	return e
}

func TestTimeline(t *testing.T) {
	wake := event{Kind: woken, In: 1, TimeNS: 100}
	for name, c := range map[string]struct {
		events []event
		want   []string
	}{
		"each holder gets its own share, and none of the sleep": {
			[]event{leaves("early", 0, 10, 50), wake, leaves("hog", 0, 50, 190), yields("brief", 0, 190, 200), leaves("watched", 0, 200, 210)},
			[]string{"asleep 10-100 ", "waiting 100-190 hog", "waiting 190-200 brief", "delay 100", "running 200-210 "},
		},
		"forced off its CPU": {
			[]event{leaves("hog", 0, 10, 90), yields("brief", 0, 90, 95)},
			[]string{"waiting 10-90 hog", "waiting 90-95 brief"},
		},
		"rescued by another CPU before the holder leaves": {
			[]event{wake, {Kind: migrated, In: 1, CPU: 1, TimeNS: 150}, yields("other", 1, 0, 151), leaves("hog", 0, 50, 900)},
			[]string{"asleep 10-100 ", "waiting 150-151 other", "delay 51", "waiting 100-150 hog"},
		},
		"lost events blame nobody": {[]event{leaves("other", 0, 10, 50), leaves("watched", 0, 50, 210)}, nil},
	} {
		var got []string
		l := newTimeline(1, Handler{
			Span:  func(s Span) { got = append(got, fmt.Sprintf("%s %d-%d %s", s.State, s.FromNS, s.ToNS, s.Holder.Name)) },
			Delay: func(_ int, ns int64) { got = append(got, fmt.Sprint("delay ", ns)) },
		})
		for _, e := range append([]event{leaves("watched", 0, 0, 10)}, c.events...) {
			l.add(&e)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
