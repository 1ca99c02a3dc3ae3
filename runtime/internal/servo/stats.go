package servo

import (
	"runtime"
	"strings"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// Process describes a running servo, and what the system granted it.
type Process struct {
	PID      int
	ThreadID int // of the loop
	// Priority is the loop's under SCHED_FIFO, or 0. CPUs is empty unless it is pinned.
	Priority     int
	CPUs         []int
	MemoryLocked bool
	Refused      []rt.Refusal
}

// LateTick is a tick that began more than a quarter of a period after it was due.
type LateTick struct{ DueNS, LatenessNS int64 }

// Stats count from Start, through restarts.
type Stats struct {
	// Process is zero while no servo runs.
	Process
	Losses uint64 // servos that died or hung

	DueNS            int64 // the deadline of the latest tick
	Ticks, LateTicks uint64
	MissedTicks      uint64 // periods that passed without a tick
	NoSamples        uint64 // ticks without a good reading
	ClampedTicks     uint64 // in which an envelope altered the motion

	// Verdict is on the latest setpoint, which was judged at VerdictNS.
	Verdict   motion.Verdict
	VerdictNS int64

	SetpointsApplied, SetpointsRefused uint64
	AuditDropped                       uint64
	ReportsDropped                     uint64 // Progress that the gateway was too far behind for

	// Lateness is from a tick's deadline to its start, and Work from there to its end.
	Lateness, Work Histogram
	// SetpointToDriver ends when the driver's Write returns. It begins at the frame's
	// timestamp for an agent's port, and otherwise at Put.
	SetpointToDriver Histogram
	// RecentLate holds the last few late ticks, oldest first.
	RecentLate []LateTick
}

// Stats copies the counters. Any goroutine may call it.
func (s *Servo) Stats() *Stats {
	defer runtime.KeepAlive(s)
	l := s.link
	stats := &Stats{
		Losses: s.lost.Load(), Ticks: l.ticks.Load(), LateTicks: l.lateTicks.Load(), MissedTicks: l.missedTicks.Load(),
		NoSamples: l.noSamples.Load(), SetpointsApplied: l.setpointsApplied.Load(), SetpointsRefused: l.setpointsRefused.Load(),
		AuditDropped: l.auditDropped.Load(), ReportsDropped: l.reportsDropped.Load(), DueNS: l.dueNS.Load(),
		ClampedTicks: l.clampedTicks.Load(), Verdict: motion.Verdict(l.verdict.Load()), VerdictNS: l.verdictNS.Load(),
	}
	if running := s.running.Load(); running != nil {
		stats.Process = running.process
	}
	l.lateness.copyTo(&stats.Lateness)
	l.work.copyTo(&stats.Work)
	l.setpointToDriver.copyTo(&stats.SetpointToDriver)
	for i := stats.LateTicks - min(stats.LateTicks, lateTicksRemembered); i < stats.LateTicks; i++ {
		entry := &l.late[i%lateTicksRemembered]
		late := LateTick{entry.dueNS.Load(), entry.latenessNS.Load()}
		if l.lateTicks.Load() < i+lateTicksRemembered { // else the loop may be writing over it
			stats.RecentLate = append(stats.RecentLate, late)
		}
	}
	return stats
}

// State implements Handle, without a lock or an allocation. While no servo
// runs it gives the last state there was, as its TimeNS shows.
func (s *Servo) State(group motion.Group, into *packed.State) (Stamp, bool) {
	defer runtime.KeepAlive(s)
	var buffer [2048]byte
	record := readLatest(s.stateReaders[group], buffer[:])
	if len(record) < stampBytes || into.Decode(record[stampBytes:]) != nil {
		return Stamp{}, false
	}
	return Stamp{Seq: word(record, 0), TimeNS: int64(word(record, 1))}, true
}

// Fault implements Handle. It also tells how a servo was lost, and why none is running.
func (s *Servo) Fault() string {
	defer runtime.KeepAlive(s)
	var buffer [maxFaultBytes]byte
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
