package schedtrace

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// stillWaiting is the end of a stay that has not ended.
const stillWaiting = math.MaxInt64

// maxStaysPerCPU bounds the stays that wait for a CPU whose holder never leaves.
const maxStaysPerCPU = 4096

// timeline turns the kernel's events into spans.
type timeline struct {
	Handler
	threads []thread
	// contained is set outside the machine's own PID namespace.
	contained bool
	// stays are by CPU. One remains until that CPU's holder leaves, since only then is it named.
	stays map[uint32][]*stay
}

type thread struct {
	state   State // empty until its first event
	sinceNS int64
	stay    *stay // nil while it runs
}

// stay is a time that a thread spent waiting for one CPU. A thread that leaves a CPU may have been
// forced off or gone to sleep, and only its next event tells: until then it counts as Asleep and its spans are held back.
type stay struct {
	thread       int
	fromNS, toNS int64
	doubtful     bool
	heldBack     []Span
}

func (s *stay) void() { s.toNS = 0 }

func newTimeline(threads int, handler Handler) *timeline {
	return &timeline{Handler: handler, threads: make([]thread, threads), stays: map[uint32][]*stay{}}
}

func (l *timeline) add(e *event) {
	in := int(e.In) - 1
	switch {
	case e.Kind == woken && l.threads[in].state == Asleep:
		l.threads[in].stay.void()
		l.enter(in, Waiting, e)
	case e.Kind == migrated && l.threads[in].stay != nil:
		l.endStay(in, e.TimeNS)
		l.beginStay(in, e, false)
	case e.Kind == switched:
		if e.Out != 0 && l.threads[e.Out-1].state != Running {
			l.forget(int(e.Out) - 1) // its coming was not seen
		}
		l.nameHolder(e)
		if e.Out != 0 {
			l.enter(int(e.Out)-1, Asleep, e)
		}
		if e.In != 0 {
			l.enter(in, Running, e)
		}
	}
}

func (l *timeline) enter(index int, state State, e *event) {
	t := &l.threads[index]
	switch {
	case t.state == Waiting && state == Running:
		l.Delay(index, e.TimeNS-t.sinceNS)
	case t.state == Running, t.state == Asleep && state == Waiting:
		l.Span(Span{Thread: index, State: t.state, FromNS: t.sinceNS, ToNS: e.TimeNS})
	}
	l.endStay(index, e.TimeNS)
	if t.state, t.sinceNS = state, e.TimeNS; state != Running {
		l.beginStay(index, e, state == Asleep)
	}
}

func (l *timeline) forget(index int) {
	if s := l.threads[index].stay; s != nil {
		s.void()
	}
	l.threads[index] = thread{}
}

func (l *timeline) beginStay(index int, e *event, doubtful bool) {
	s := &stay{thread: index, fromNS: e.TimeNS, toNS: stillWaiting, doubtful: doubtful}
	l.threads[index].stay = s
	if len(l.stays[e.CPU]) < maxStaysPerCPU {
		l.stays[e.CPU] = append(l.stays[e.CPU], s)
	}
}

// endStay confirms a stay, unless it is void.
func (l *timeline) endStay(index int, nowNS int64) {
	s := l.threads[index].stay
	l.threads[index].stay = nil
	if s == nil || s.toNS != stillWaiting {
		return
	}
	s.toNS, s.doubtful = nowNS, false
	for _, span := range s.heldBack {
		l.Span(span)
	}
}

// nameHolder lays the time for which a task had the CPU on those that waited for it.
func (l *timeline) nameHolder(e *event) {
	holder := Task{Name: unix.ByteSliceToString(e.Name[:]), PID: int(e.PID), ThreadID: int(e.ThreadID)}
	if e.ThreadID == 0 && e.RootThreadID != 0 {
		holder.PID, holder.ThreadID, holder.Foreign = int(e.RootPID), int(e.RootThreadID), l.contained
	}
	l.stays[e.CPU] = slices.DeleteFunc(l.stays[e.CPU], func(s *stay) bool {
		span := Span{Thread: s.thread, State: Waiting, FromNS: max(s.fromNS, e.SinceNS), ToNS: min(s.toNS, e.TimeNS), CPU: int(e.CPU), Holder: holder}
		switch {
		case span.ToNS <= span.FromNS:
		case !s.doubtful:
			l.Span(span)
		case len(s.heldBack) < maxStaysPerCPU:
			s.heldBack = append(s.heldBack, span)
		}
		return s.toNS != stillWaiting
	})
}
