package fanout

import (
	"context"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/wire"
)

// feed is a subscription's stay on one connection. It has ended once sub.feed is another.
type feed struct {
	sub        *subscription
	attachment *attachment // nil for inline
	binding    string
	channel    bindings.Channel
	wake       chan struct{}
	end        func()
	tap        *tap // set by Direct

	routing struct { // under Hub.routing
		lent          *frame
		lentNS        int64
		writing       bool // inline has taken a frame that is not yet ahead of later messages
		offeredDirect bool
	}
}

var _ topic.DirectFeed = (*feed)(nil)

func newFeed(sub *subscription, binding string) *feed {
	config := &sub.source.config
	return &feed{
		sub: sub, binding: binding, wake: make(chan struct{}, 1),
		channel: bindings.Channel{ID: sub.grant.ID, Name: config.Name, Class: config.Class, MaxPayloadBytes: config.MaxPayloadBytes},
	}
}

// Channel implements bindings.Feed.
func (f *feed) Channel() bindings.Channel { return f.channel }

// Next implements bindings.Feed.
func (f *feed) Next(ctx context.Context, out *wire.Frame) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		taken, wait, err := f.take(out)
		if err != nil {
			return err
		}
		if taken != nil {
			f.audit(taken, out)
			return nil
		}
		var paced <-chan time.Time
		if wait > 0 {
			paced = time.After(wait)
		}
		select {
		case <-f.wake:
		case <-paced:
		case <-ctx.Done():
		}
	}
}

// take lends the next frame, or says how long the rate holds it back.
func (f *feed) take(out *wire.Frame) (*frame, time.Duration, error) {
	sub, hub := f.sub, f.sub.source.hub
	hub.routing.Lock()
	defer hub.routing.Unlock()
	f.giveBack()
	if sub.feed != f {
		return nil, 0, bindings.ErrClosed
	}
	if len(sub.queue) == 0 {
		return nil, 0, nil
	}
	now := rt.Now()
	if wait := sub.queue[0].readyNS - now; wait > 0 {
		return nil, time.Duration(wait), nil
	}
	item := sub.pop()
	f.routing.lent, f.routing.lentNS, f.routing.writing = item.frame, now, f.attachment == nil
	origin := sub.session.originNS
	*out = wire.Frame{ChannelID: f.channel.ID, Flags: wire.Keyframe, Seq: item.seq, MonoTimeNS: item.timeNS - origin, Payload: item.frame.payload}
	if sub.resync {
		out.Flags, sub.resync = out.Flags|wire.Resync, false
	}
	if hub.config.Lockstep {
		out.Has, out.Tick, out.SimTimeNS = wire.HasTick|wire.HasSimTime, item.frame.tick.Number, item.frame.tick.SimTimeNS
		sub.meter.count(0)
	} else {
		out.Has, out.SendTimeNS = wire.HasSendTime, max(now, item.timeNS)-origin
		sub.meter.count(out.SendTimeNS - out.MonoTimeNS)
	}
	if len(sub.queue) == 0 {
		sub.recover()
		hub.noteProgress()
	}
	return item.frame.hold(), 0, nil
}

// audit gives up the count that take added for it, which guards against a Close meanwhile.
func (f *feed) audit(taken *frame, sent *wire.Frame) {
	defer taken.release()
	digest := taken.digestFor(f.sub.source.hub.config.Audit)
	f.sub.session.log.Frame(max(sent.MonoTimeNS, sent.SendTimeNS), audit.FromWorld,
		audit.Frame{Header: *sent, Channel: f.channel.Name, Binding: f.binding, Digest: digest})
}

// written follows an inline frame onto its connection.
func (f *feed) written(*wire.Frame) {
	hub := f.sub.source.hub
	hub.routing.Lock()
	defer hub.routing.Unlock()
	f.routing.writing = false
	hub.noteProgress()
}

func (f *feed) giveBack() {
	f.routing.lent.release()
	f.routing.lent = nil
}

// Close implements bindings.Feed.
func (f *feed) Close() {
	hub := f.sub.source.hub
	hub.routing.Lock()
	defer hub.routing.Unlock()
	f.giveBack()
	if f.sub.feed == f {
		f.sub.lose()
	}
	if f.tap != nil {
		f.tap.end()
	}
}
