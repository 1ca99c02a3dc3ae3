package latetick

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

const (
	// holderPatience puts off a verdict, since a holder is named only when it leaves its CPU.
	holderPatience = 2 * time.Second
	// minSpanNS leaves out the spans too short to make a tick late.
	minSpanNS = 20e3
	// These bound a long trace's memory.
	maxSpans     = 1 << 16
	maxLateTicks = 100_000
	maxHolders   = 1024
)

// judge sets the servos' late ticks against the spans of their threads.
type judge struct {
	report  Report
	threads []watched
}

type watched struct {
	// firstNS is where the trace of this thread begins.
	firstNS int64
	spans   []schedtrace.Span
	holders map[schedtrace.Task]*Holder
	// A servo's:
	counted, lateCounted uint64
	pending              []status.LateTick
}

func newJudge(first *status.Document) *judge {
	j := &judge{report: Report{LateTicks: []LateTick{}}}
	add := func(name string, id int, w watched) {
		j.report.Threads = append(j.report.Threads, Thread{Name: name, ThreadID: id, Delays: newBuckets()})
		w.firstNS, w.holders = math.MaxInt64, map[schedtrace.Task]*Holder{}
		j.threads = append(j.threads, w)
	}
	for _, arm := range first.Arms {
		add(arm.ID, arm.ThreadID, watched{counted: arm.Ticks, lateCounted: arm.LateTicks})
	}
	add("control", first.ControlThreadID, watched{})
	return j
}

func (j *judge) addDelay(thread int, delayNS int64) {
	t := &j.report.Threads[thread]
	t.Wakeups, t.MaxDelayNS = t.Wakeups+1, max(t.MaxDelayNS, delayNS)
	t.Delays[slices.IndexFunc(t.Delays, func(b Bucket) bool { return delayNS < b.BelowNS || b.BelowNS == 0 })].Count++
}

func (j *judge) addSpan(span schedtrace.Span) {
	w, lengthNS := &j.threads[span.Thread], span.ToNS-span.FromNS
	if w.firstNS = min(w.firstNS, span.FromNS); lengthNS < minSpanNS {
		return
	}
	if len(w.spans) == maxSpans {
		w.spans = slices.Delete(w.spans, 0, maxSpans/2)
	}
	w.spans = append(w.spans, span)
	if span.State != schedtrace.Waiting {
		return
	}
	holder := w.holders[span.Holder]
	if holder == nil {
		holder = &Holder{Task: span.Holder}
		if len(w.holders) == maxHolders {
			delete(w.holders, slices.MinFunc(slices.Collect(maps.Values(w.holders)), byLongest).Task)
		}
		w.holders[span.Holder] = holder
	}
	holder.TotalNS, holder.LongestNS = holder.TotalNS+lengthNS, max(holder.LongestNS, lengthNS)
}

func byLongest(a, b *Holder) int { return cmp.Compare(a.LongestNS, b.LongestNS) }

// note takes the late ticks that are new in a document.
func (j *judge) note(d *status.Document) {
	for i, arm := range d.Arms {
		w := &j.threads[i]
		added := arm.LateTicks - w.lateCounted
		known := min(added, uint64(len(arm.RecentLate)))
		w.pending = append(w.pending, arm.RecentLate[uint64(len(arm.RecentLate))-known:]...)
		j.report.UnlistedTicks += added - known
		j.report.Ticks += arm.Ticks - w.counted
		w.counted, w.lateCounted = arm.Ticks, arm.LateTicks
	}
}

// judgeUntil gives the verdict on the ticks that began before a time.
func (j *judge) judgeUntil(untilNS int64) {
	for i := range j.threads {
		w := &j.threads[i]
		for ; len(w.pending) > 0 && w.pending[0].DueNS+w.pending[0].LatenessNS < untilNS; w.pending = w.pending[1:] {
			switch tick := w.pending[0]; {
			case tick.DueNS < w.firstNS: // before the trace
			case len(j.report.LateTicks) == maxLateTicks:
				j.report.UnlistedTicks++
			default:
				j.report.LateTicks = append(j.report.LateTicks, LateTick{Arm: j.report.Threads[i].Name, LateTick: tick, Cause: causeOf(tick, w.spans)})
			}
		}
	}
}

// causeOf finds what filled most of the time from a tick's deadline to its start.
func causeOf(tick status.LateTick, spans []schedtrace.Span) Cause {
	shares, greatest := map[Cause]int64{}, Cause{State: unknown}
	for _, span := range spans {
		overlapNS := min(span.ToNS, tick.DueNS+tick.LatenessNS) - max(span.FromNS, tick.DueNS)
		if overlapNS <= 0 {
			continue
		}
		cause := Cause{State: span.State, Holder: span.Holder, CPU: span.CPU}
		if shares[cause] += overlapNS; shares[cause] > greatest.ShareNS {
			greatest = cause
			greatest.ShareNS = shares[cause]
		}
	}
	return greatest
}

func (j *judge) finish(durationNS int64) *Report {
	j.judgeUntil(math.MaxInt64)
	j.report.DurationNS = durationNS
	slices.SortFunc(j.report.LateTicks, func(a, b LateTick) int { return cmp.Compare(a.DueNS, b.DueNS) })
	for i, w := range j.threads {
		holders := slices.SortedFunc(maps.Values(w.holders), byLongest)
		slices.Reverse(holders)
		j.report.Threads[i].Holders = append([]*Holder{}, holders[:min(len(holders), holdersReported)]...)
	}
	return &j.report
}
