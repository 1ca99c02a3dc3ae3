package servo

import (
	"runtime"
	"strings"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

// Stats count from Start, through restarts.
type Stats struct {
	// Process is zero while no servo runs.
	shared.Process
	Losses uint64 // servos that died or hung

	DueNS            int64 // the deadline of the latest tick
	Ticks, LateTicks uint64
	MissedTicks      uint64 // periods that passed without a tick
	NoSamples        uint64 // ticks without a good reading
	ClampedTicks     uint64 // in which an envelope altered the motion
	// A tick counts once for each stream that it waited for.
	AnsweredTicks, UnansweredTicks uint64

	SetpointsApplied, SetpointsRefused uint64
	AuditDropped                       uint64
	ReportsDropped                     uint64 // Progress that the gateway was too far behind for

	// Lateness is from a tick's deadline to its start, and Work from there to its end.
	Lateness, Work shared.Histogram
	// SetpointToDriver ends when the driver's Write returns. It begins at the frame's
	// timestamp for an agent's port, and otherwise at Put.
	SetpointToDriver shared.Histogram
	// RecentLate holds the last few late ticks, oldest first.
	RecentLate []status.LateTick
}

// Stats copies the counters. Any goroutine may call it.
func (s *Servo) Stats() *Stats {
	defer runtime.KeepAlive(s)
	l := s.link
	stats := &Stats{
		Losses: s.lost.Load(), Ticks: l.Ticks.Load(), LateTicks: l.LateTicks.Load(), MissedTicks: l.MissedTicks.Load(),
		NoSamples: l.NoSamples.Load(), SetpointsApplied: l.SetpointsApplied.Load(), SetpointsRefused: l.SetpointsRefused.Load(),
		AuditDropped: l.AuditDropped.Load(), ReportsDropped: l.ReportsDropped.Load(),
		AnsweredTicks: l.AnsweredTicks.Load(), UnansweredTicks: l.UnansweredTicks.Load(),
		ClampedTicks: l.ClampedTicks.Load(),
	}
	stats.Process, stats.DueNS = s.Latest()
	l.Lateness.CopyTo(&stats.Lateness)
	l.Work.CopyTo(&stats.Work)
	l.SetpointToDriver.CopyTo(&stats.SetpointToDriver)
	for i := stats.LateTicks - min(stats.LateTicks, shared.LateTicksRemembered); i < stats.LateTicks; i++ {
		entry := &l.Late[i%shared.LateTicksRemembered]
		late := status.LateTick{DueNS: entry.DueNS.Load(), LatenessNS: entry.LatenessNS.Load()}
		if l.LateTicks.Load() < i+shared.LateTicksRemembered { // else the loop may be writing over it
			stats.RecentLate = append(stats.RecentLate, late)
		}
	}
	return stats
}

// Latest gives the Process and DueNS of Stats, without the cost of its histograms.
func (s *Servo) Latest() (process shared.Process, dueNS int64) {
	defer runtime.KeepAlive(s)
	if running := s.running.Load(); running != nil {
		process = running.process
	}
	return process, s.link.DueNS.Load()
}

// Verdict is on a group's latest setpoint. Its time is 0 if there has been none.
func (s *Servo) Verdict(group motion.Group) (verdict motion.Verdict, judgedNS int64) {
	defer runtime.KeepAlive(s)
	latest := &s.link.Verdicts[group]
	return motion.Verdict(latest.Verdict.Load()), latest.NS.Load()
}

// State implements Handle, without a lock or an allocation. While no servo
// runs it gives the last state there was, as its TimeNS shows.
func (s *Servo) State(group motion.Group, into *packed.State) (Stamp, bool) {
	defer runtime.KeepAlive(s)
	var buffer [3 << 10]byte
	record := readLatest(s.stateReaders[group], buffer[:])
	if len(record) < shared.StampBytes || into.DecodeDetailed(record[shared.StampBytes:]) != nil {
		return Stamp{}, false
	}
	into.Near = packed.DecodeNear(record[shared.StampBytes-packed.NearBytes:])
	return Stamp{Seq: shared.Word(record, 0), TimeNS: int64(shared.Word(record, 1))}, true
}

// Fault implements Handle. It also tells how a servo was lost, and why none is running.
func (s *Servo) Fault() string {
	defer runtime.KeepAlive(s)
	var buffer [shared.MaxFaultBytes]byte
	if text := readLatest(s.faultReader, buffer[:]); len(text) > 0 && s.running.Load() != nil {
		return strings.ToValidUTF8(string(text), "")
	}
	if text := s.lossText.Load(); text != nil {
		return *text
	}
	return ""
}

// readLatest takes a copy of a reader that has never read, so the newest record is always new to it.
func readLatest(unused ringbuf.SlotReader, buffer []byte) []byte {
	n, _, _ := unused.Read(buffer)
	return buffer[:n]
}
