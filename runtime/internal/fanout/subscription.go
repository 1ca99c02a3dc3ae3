package fanout

import (
	"slices"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// The bounds of a reliable or per-tick channel's queue. Past them it starts again from its newest frame.
const (
	maxQueuedFrames = 256
	maxQueuedBytes  = 32 << 20
)

type queued struct {
	frame  *frame
	seq    uint64
	timeNS int64 // on the world clock
	// readyNS is the monotonic time from which the granted rate lets it go.
	readyNS int64
}

// subscription is one observation channel of one session. It outlives a revocation,
// so that seq never starts again. All but its session and source is under Hub.routing.
type subscription struct {
	session *Session
	source  *Source
	grant   Grant
	granted bool
	active  bool // granted, in a session that is not suspended

	// feed is nil while the channel waits for a lost stream to come back.
	feed     *feed
	streamed bool // it has left inline, and only a resumption brings it back (AWP-TRN-010)
	tap      *tap
	downNS   int64

	queue       []queued
	queuedBytes int
	seq         uint64
	lastOffered uint64 // the source's seq; in lockstep, the hub's moment
	lastTimeNS  int64
	dueNS       int64 // when the granted rate allows the next frame
	resync      bool

	degraded bool
	dropped  uint64
	meter    meter
}

func (sub *subscription) lossless() bool {
	return sub.source.config.Class == wire.Reliable || sub.source.hub.config.Lockstep
}

func (sub *subscription) reduced() bool {
	return sub.grant.RateHz > 0 && sub.grant.RateHz < sub.source.config.RateHz
}

func (sub *subscription) activate() {
	source := sub.source
	sub.active, source.routing.subscribers = true, append(source.routing.subscribers, sub)
	sub.route()
	if source.routing.stale {
		sub.tellStale()
	}
}

func (sub *subscription) deactivate() {
	if !sub.active {
		return
	}
	source := sub.source
	sub.endFeed()
	sub.dropQueue()
	sub.active, sub.streamed, sub.degraded = false, false, false
	source.routing.subscribers = slices.DeleteFunc(source.routing.subscribers, func(other *subscription) bool { return other == sub })
	source.noteDemand()
}

// route puts the channel on the best connection that carries it (AWP-TRN-012).
func (sub *subscription) route() {
	carrier := sub.session.carrierOf(sub.grant)
	if sub.feed != nil && sub.feed.attachment == carrier {
		return
	}
	sub.endFeed()
	switch {
	case carrier != nil:
		sub.feed, sub.streamed, sub.resync = carrier.openFeed(sub), true, true
	case sub.streamed:
		sub.lose()
		return
	default:
		sub.feed, sub.resync = sub.session.openInlineFeed(sub), sub.seq > 0
	}
	sub.start()
}

// start gives a new feed its first frame, or asks the source for one.
func (sub *subscription) start() {
	source := sub.source
	if len(sub.queue) == 0 {
		sub.dueNS = 0
		if f := source.current(sub.session); f == nil {
			sub.lastOffered = source.lastPast()
			source.askForFrame()
		} else if source.config.Class == wire.Reliable && !source.hub.config.Lockstep {
			sub.accept(f, max(rt.Now(), f.capturedNS)) // the state as it stands now (AWP-OBS-005)
		} else {
			sub.accept(f, f.capturedNS)
		}
	}
	source.noteDemand()
	signal(source.wakeFollow)
}

func (sub *subscription) endFeed() {
	if sub.feed != nil {
		sub.untap()
		sub.feed.end()
		sub.feed = nil
		sub.source.hub.noteProgress()
	}
}

// lose leaves the channel without a connection.
func (sub *subscription) lose() {
	sub.endFeed()
	sub.dropQueue()
	sub.downNS = rt.Now()
}

// offer takes a source's frame if the granted rate allows. A frame passed over for the
// rate gets no seq, so only a lost frame shows as a gap.
func (sub *subscription) offer(f *frame, essential bool) {
	reliable := sub.source.config.Class == wire.Reliable
	switch {
	case sub.tap != nil || f.seq <= sub.lastOffered:
	case sub.heldTooLong():
		sub.replaceNewest(f)
	case essential:
		sub.accept(f, f.capturedNS)
	case f.capturedNS < max(sub.lastTimeNS, sub.session.originNS):
	case reliable && len(sub.queue) > 0:
	case f.capturedNS >= sub.dueNS-sub.slackNS():
		sub.accept(f, f.capturedNS)
	}
}

// heldTooLong says that the granted rate keeps a reliable channel's newest frame back until it is stale.
// More changes behind that one would leave the reader ever further in the past (AWP-SAF-009).
func (sub *subscription) heldTooLong() bool {
	if len(sub.queue) == 0 || sub.source.hub.config.Lockstep {
		return false
	}
	newest := &sub.queue[len(sub.queue)-1]
	return newest.readyNS > rt.Now() && newest.readyNS-newest.timeNS > int64(sub.source.config.StaleAfter)
}

func (sub *subscription) replaceNewest(f *frame) {
	newest := &sub.queue[len(sub.queue)-1]
	sub.lastOffered, sub.lastTimeNS = f.seq, max(f.capturedNS, sub.lastTimeNS)
	sub.queuedBytes += len(f.payload) - len(newest.frame.payload)
	newest.frame.release()
	newest.frame, newest.timeNS = f.hold(), sub.lastTimeNS
}

// full says that a lossless channel's queue has no room for a payload.
func (sub *subscription) full(payloadBytes int) bool {
	return len(sub.queue) >= maxQueuedFrames || len(sub.queue) > 0 && sub.queuedBytes+payloadBytes > maxQueuedBytes
}

// slackNS lets a source's jitter pass without costing a whole period.
func (sub *subscription) slackNS() int64 { return periodNS(sub.source.config.RateHz) / 2 }

func (sub *subscription) accept(f *frame, timeNS int64) {
	sub.seq++
	sub.lastOffered = f.seq
	sub.lastTimeNS = max(timeNS, sub.lastTimeNS, sub.session.originNS)
	switch {
	case !sub.lossless():
		sub.dropQueue()
	case sub.full(len(f.payload)):
		sub.dropQueue()
		sub.resync, sub.dueNS = true, 0
		sub.degrade("its queue overflowed")
	}
	item := queued{frame: f, seq: sub.seq, timeNS: sub.lastTimeNS, readyNS: sub.pace(sub.lastTimeNS)}
	if sub.feed == nil {
		sub.dropped++
		return
	}
	f.hold()
	sub.queue, sub.queuedBytes = append(sub.queue, item), sub.queuedBytes+len(f.payload)
	signal(sub.feed.wake)
}

// pace charges a frame to the granted rate (AWP-DAT-003). A reliable channel cannot pass over
// a change, so it may run one frame ahead and holds further ones back.
func (sub *subscription) pace(timeNS int64) (readyNS int64) {
	readyNS = rt.Now()
	if sub.source.hub.config.Lockstep || !sub.reduced() && !sub.lossless() {
		sub.dueNS = 0
		return readyNS
	}
	interval := periodNS(sub.grant.RateHz)
	if sub.lossless() {
		readyNS = max(readyNS, sub.dueNS-interval)
	}
	sub.dueNS = max(sub.dueNS, timeNS-sub.slackNS()) + interval
	return readyNS
}

func (sub *subscription) pop() queued {
	item := sub.queue[0]
	sub.queue, sub.queuedBytes = slices.Delete(sub.queue, 0, 1), sub.queuedBytes-len(item.frame.payload)
	return item
}

func (sub *subscription) dropQueue() {
	sub.dropped += uint64(len(sub.queue))
	sub.clearQueue()
}

func (sub *subscription) clearQueue() {
	for _, item := range sub.queue {
		item.frame.release()
	}
	clear(sub.queue)
	sub.queue, sub.queuedBytes = sub.queue[:0], 0
}
