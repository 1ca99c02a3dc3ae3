// Package shared is all that passes between a servo process and its gateway.
package shared

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// The link is the segment that a gateway shares with its servo, and with no agent. It outlives
// each servo process. Both ends are the same binary, so it carries no version.
//
// Orders and reports begin with a generation: the number of servos lost before the one that
// they concern. So nothing meant for a dead servo, or said by one, reaches its successor's time.
const (
	GenerationBytes    = 8
	StampBytes         = 16 + packed.NearBytes // seq, time, the nearest pair
	SetpointStampBytes = 32                    // epoch, seq, session time, time of arrival
	MaxSetpointBytes   = SetpointStampBytes + 8*packed.MaxSetpointValues
	MaxFaultBytes      = 480

	// MaxOpenOrders bounds the orders that have not Ended, and MaxOpenStops leaves room for stops
	// beyond that. The rings hold all those orders and all their reports, so neither is ever lost.
	MaxOpenOrders = 24
	MaxOpenStops  = 128
	// Only so many of the longest chunks fit, though. The loop takes all orders in each tick.
	longOrdersWaiting   = 6
	MaxUnreadProgress   = 256 // past so many unread reports, Progress is shed
	setpointRingBytes   = 128 << 10
	reportRingBytes     = 128 << 10
	AuditRingBytes      = 4 << 20 // about four seconds of a seven-joint stream at 1 kHz
	LateTicksRemembered = 64
)

// Status is the start of the link.
type Status struct {
	// The gateway writes these.
	LeaseNS       atomic.Int64
	EngageDemands atomic.Uint64
	EngageNS      atomic.Int64 // of the latest demand, stored before it is counted
	ReportsRead   atomic.Int64
	_             [96]byte

	// The loop writes the rest.
	Ticks, MissedTicks, NoSamples                    atomic.Uint64
	SetpointsApplied, SetpointsRefused, AuditDropped atomic.Uint64
	ReportsWritten                                   atomic.Int64
	ReportsDropped                                   atomic.Uint64
	StateSeq                                         atomic.Uint64
	DueNS                                            atomic.Int64
	// Closing is set once the loop has ended and the driver is being closed.
	Closing atomic.Bool

	ClampedTicks, AnsweredTicks, UnansweredTicks atomic.Uint64
	// Verdicts are on each group's latest setpoint, which was judged at NS.
	Verdicts [packed.MaxJoints]struct {
		Verdict atomic.Uint32
		NS      atomic.Int64
	}

	LateTicks atomic.Uint64
	Late      [LateTicksRemembered]struct{ DueNS, LatenessNS atomic.Int64 }

	Lateness, Work, SetpointToDriver LiveHistogram
}

// Link is the segment, divided.
type Link struct {
	*Status
	Orders, Reports, Audit []byte   // rings
	Fault                  []byte   // slots
	Setpoints              [][]byte // rings, by group
	States, Overflows      [][]byte // slots, by group
}

// layOut calls take for each part in turn.
func layOut(arm *config.Arm, take func(bytes int) []byte) (l Link, statusBytes []byte) {
	statusBytes = take((int(unsafe.Sizeof(Status{})) + 127) &^ 127)
	l.Orders = take(ringbuf.RingBytes(longOrdersWaiting*ringbuf.RecordBytes(MaxOrderBytes(arm)) + 64<<10))
	l.Reports = take(ringbuf.RingBytes(reportRingBytes))
	l.Audit = take(ringbuf.RingBytes(AuditRingBytes))
	l.Fault = take(ringbuf.SlotBytes(MaxFaultBytes))
	for _, g := range arm.Groups {
		l.States = append(l.States, take(ringbuf.SlotBytes(StampBytes+packed.FullStateBytes(len(g.Limits.Joints)))))
		l.Setpoints = append(l.Setpoints, take(ringbuf.RingBytes(setpointRingBytes)))
		l.Overflows = append(l.Overflows, take(ringbuf.SlotBytes(MaxSetpointBytes)))
	}
	return l, statusBytes
}

// MaxOrderBytes is the size of the largest record in an arm's ring of orders.
func MaxOrderBytes(arm *config.Arm) int {
	return GenerationBytes + motion.MaxOrderBytes(len(arm.Device.Joints))
}

// LinkBytes is the size of an arm's link.
func LinkBytes(arm *config.Arm) (total int) {
	layOut(arm, func(bytes int) []byte { total += bytes; return nil })
	return total
}

// DivideLink finds the parts of a mapped link.
func DivideLink(mem []byte, arm *config.Arm) Link {
	l, statusBytes := layOut(arm, func(bytes int) (part []byte) {
		part, mem = mem[:bytes:bytes], mem[bytes:]
		return part
	})
	l.Status = (*Status)(unsafe.Pointer(&statusBytes[0]))
	return l
}

// Must is for the link's rings and slots, whose geometry is ours.
func Must[T any](end T, err error) T {
	if err != nil {
		panic("servo: " + err.Error())
	}
	return end
}

// AppendWords adds 64-bit words, of which the head of each record is made.
func AppendWords(dst []byte, words ...uint64) []byte {
	for _, w := range words {
		dst = binary.LittleEndian.AppendUint64(dst, w)
	}
	return dst
}

// Word reads one of them.
func Word(record []byte, index int) uint64 { return binary.LittleEndian.Uint64(record[8*index:]) }
