package servo

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// The link is the segment that a gateway shares with its servo, and with no agent. It outlives
// each servo process. Both ends are the same binary, so it carries no version.
//
// Orders and reports begin with a generation: the number of servos lost before the one that
// they concern. So nothing meant for a dead servo, or said by one, reaches its successor's time.
const (
	generationBytes    = 8
	stampBytes         = 16 // seq, time
	setpointStampBytes = 32 // epoch, seq, session time, time of arrival
	maxFaultBytes      = 480

	// maxOpenOrders bounds the orders that have not Ended, and maxOpenStops leaves room for stops
	// beyond that. The rings hold all those orders and all their reports, so neither is ever lost.
	maxOpenOrders       = 24
	maxOpenStops        = 128
	maxUnreadProgress   = 256
	reportRingBytes     = 128 << 10
	auditRingBytes      = 2 << 20 // about four seconds of a seven-joint stream at 1 kHz
	lateTicksRemembered = 64
)

// status is the start of the link.
type status struct {
	// The gateway writes these.
	leaseNS       atomic.Int64
	engageDemands atomic.Uint64
	engageNS      atomic.Int64 // of the latest demand, stored before it is counted
	reportsRead   atomic.Int64
	_             [96]byte

	// The loop writes the rest.
	ticks, missedTicks, noSamples                    atomic.Uint64
	setpointsApplied, setpointsRefused, auditDropped atomic.Uint64
	reportsWritten                                   atomic.Int64
	reportsDropped                                   atomic.Uint64
	stateSeq                                         atomic.Uint64
	dueNS                                            atomic.Int64
	// closing is set once the loop has ended and the driver is being closed.
	closing atomic.Bool

	clampedTicks atomic.Uint64
	// verdict is on the latest setpoint, which was judged at verdictNS.
	verdict   atomic.Uint32
	verdictNS atomic.Int64

	lateTicks atomic.Uint64
	late      [lateTicksRemembered]struct{ dueNS, latenessNS atomic.Int64 }

	lateness, work, setpointToDriver sharedHistogram
}

// link is the segment, divided.
type link struct {
	*status
	orders, reports, audit []byte // rings
	fault                  []byte // slots
	states, setpoints      [motion.Groups][]byte
}

// layOut calls take for each part in turn.
func layOut(joints int, take func(bytes int) []byte) (l link, statusBytes []byte) {
	statusBytes = take((int(unsafe.Sizeof(status{})) + 127) &^ 127)
	orderRoom := func(joints int) int { return ringbuf.RecordBytes(generationBytes + motion.MaxOrderBytes(joints)) }
	l.orders = take(ringbuf.RingBytes(maxOpenOrders*orderRoom(joints) + 64<<10))
	l.reports = take(ringbuf.RingBytes(reportRingBytes))
	l.audit = take(ringbuf.RingBytes(auditRingBytes))
	l.fault = take(ringbuf.SlotBytes(maxFaultBytes))
	for group := range motion.Groups {
		l.states[group] = take(ringbuf.SlotBytes(stampBytes + packed.StateBytes(joints)))
		l.setpoints[group] = take(ringbuf.SlotBytes(setpointStampBytes + packed.SetpointBytes(packed.MaxJoints)))
	}
	return l, statusBytes
}

func linkBytes(joints int) (total int) {
	layOut(joints, func(bytes int) []byte { total += bytes; return nil })
	return total
}

func divideLink(mem []byte, joints int) link {
	l, statusBytes := layOut(joints, func(bytes int) (part []byte) {
		part, mem = mem[:bytes:bytes], mem[bytes:]
		return part
	})
	l.status = (*status)(unsafe.Pointer(&statusBytes[0]))
	return l
}

// must is for the link's rings and slots, whose geometry is ours.
func must[T any](end T, err error) T {
	if err != nil {
		panic("servo: " + err.Error())
	}
	return end
}

func appendWords(dst []byte, words ...uint64) []byte {
	for _, w := range words {
		dst = binary.LittleEndian.AppendUint64(dst, w)
	}
	return dst
}

func word(record []byte, index int) uint64 { return binary.LittleEndian.Uint64(record[8*index:]) }
