package latetick

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

const (
	holdersReported = 5
	ticksPrinted    = 20
	barWidth        = 40
	// unknown is the state of a cause that the trace did not see.
	unknown schedtrace.State = "unknown"
)

// Report is the result of a trace.
type Report struct {
	DurationNS int64      `json:"duration_ns"`
	Threads    []Thread   `json:"threads"`
	Ticks      uint64     `json:"ticks"`
	LateTicks  []LateTick `json:"late_ticks"`
	// UnlistedTicks were late too, but came too fast or were too many.
	UnlistedTicks uint64 `json:"unlisted_late_ticks"`
	LostEvents    uint64 `json:"lost_events"`
	EndedEarly    string `json:"ended_early,omitempty"`
}

// Thread is an arm's servo thread, or the control thread.
type Thread struct {
	Name       string   `json:"name"`
	ThreadID   int      `json:"thread_id"`
	Wakeups    uint64   `json:"wakeups"`
	MaxDelayNS int64    `json:"max_delay_ns"`
	Delays     []Bucket `json:"wakeup_delay"`
	// Holders are the tasks that it waited behind longest.
	Holders []*Holder `json:"holders"`
}

// Bucket counts the delays from the bound of the one before up to its own. The last has none.
type Bucket struct {
	BelowNS int64  `json:"below_ns,omitempty"`
	Count   uint64 `json:"count"`
}

func newBuckets() (buckets []Bucket) {
	for _, bound := range status.BucketBoundsNS {
		buckets = append(buckets, Bucket{BelowNS: bound})
	}
	return append(buckets, Bucket{})
}

// Holder is a task that had a CPU while a traced thread waited for it.
type Holder struct {
	schedtrace.Task
	LongestNS int64 `json:"longest_ns"`
	TotalNS   int64 `json:"total_ns"`
}

// LateTick is a late tick with its cause.
type LateTick struct {
	Arm string `json:"arm"`
	status.LateTick
	Cause Cause `json:"cause"`
}

// Cause is what the servo thread did for the greatest share of a tick's lateness.
type Cause struct {
	State   schedtrace.State `json:"state"`
	ShareNS int64            `json:"share_ns"`
	// Holder and CPU are set if it was waiting.
	Holder schedtrace.Task `json:"holder,omitzero"`
	CPU    int             `json:"cpu"`
}

func (c Cause) String() string {
	share := printable.Duration(c.ShareNS)
	switch {
	case c.State == schedtrace.Asleep:
		return "asleep for " + share + ": its timer came late (hypervisor, interrupts off, deep idle), or it was blocked"
	case c.State == schedtrace.Running:
		return "on its CPU for " + share + ": the tick before ran long, or an interrupt or hypervisor took the time"
	case c.State == unknown:
		return "the trace did not see why"
	case c.Holder.ThreadID == 0:
		return fmt.Sprintf("CPU %d took %s to leave idle", c.CPU, share)
	}
	return fmt.Sprintf("%s held CPU %d for %s", nameOf(c.Holder), c.CPU, share)
}

func nameOf(task schedtrace.Task) string {
	if task.ThreadID == 0 {
		return "a CPU leaving idle"
	}
	pid := "pid"
	if task.Foreign {
		pid = "host pid"
	}
	return fmt.Sprintf("%s (%s %d, thread %d)", printable.Line(task.Name), pid, task.PID, task.ThreadID)
}

// Text is the report for a person.
func (r *Report) Text() string {
	var text strings.Builder
	for _, thread := range r.Threads {
		thread.print(&text)
	}
	worst := slices.SortedFunc(slices.Values(r.LateTicks), func(a, b LateTick) int { return cmp.Compare(b.LatenessNS, a.LatenessNS) })
	fmt.Fprintf(&text, "%d of %d ticks in %s were late.", uint64(len(worst))+r.UnlistedTicks, r.Ticks, printable.Duration(r.DurationNS))
	if len(worst) > ticksPrinted {
		worst = worst[:ticksPrinted]
		fmt.Fprintf(&text, " These are the worst %d; --json lists them all.", ticksPrinted)
	}
	text.WriteString("\n")
	for _, tick := range worst {
		fmt.Fprintf(&text, "  %s %9s late  %s\n", printable.Line(tick.Arm), printable.Duration(tick.LatenessNS), tick.Cause)
	}
	if r.LostEvents > 0 {
		fmt.Fprintf(&text, "%d scheduler events were lost, so some causes may be wrong.\n", r.LostEvents)
	}
	if r.EndedEarly != "" {
		fmt.Fprintf(&text, "The trace ended early: %s.\n", r.EndedEarly)
	}
	return text.String()
}

func (t *Thread) print(out io.Writer) {
	fmt.Fprintf(out, "%s (thread %d): delay from waking to running, %d times, at most %s\n",
		printable.Line(t.Name), t.ThreadID, t.Wakeups, printable.Duration(t.MaxDelayNS))
	var shown uint64
	for _, bucket := range t.Delays {
		if shown += bucket.Count; shown == 0 {
			continue
		}
		bound := "more"
		if bucket.BelowNS != 0 {
			bound = "< " + printable.Duration(bucket.BelowNS)
		}
		bar := strings.Repeat("#", int((bucket.Count*barWidth+t.Wakeups-1)/t.Wakeups))
		if fmt.Fprintf(out, "  %10s %8d %s\n", bound, bucket.Count, bar); shown == t.Wakeups {
			break
		}
	}
	for _, holder := range t.Holders {
		fmt.Fprintf(out, "  waited up to %s behind %s, %s in all\n", printable.Duration(holder.LongestNS), nameOf(holder.Task), printable.Duration(holder.TotalNS))
	}
	fmt.Fprintln(out)
}
