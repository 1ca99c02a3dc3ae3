package fanout

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// checker is every connection of one session. It holds each feed to the rules of order.
type checker struct {
	t       *testing.T
	senders *sync.WaitGroup
	frames  *atomic.Int64
	seen    sync.Map
}

func (c *checker) SendFeed(ctx context.Context, feed bindings.Feed, _ func(*wire.Frame)) error {
	defer feed.Close()
	var last, f wire.Frame
	for feed.Next(ctx, &f) == nil {
		_, repeated := c.seen.LoadOrStore([2]uint64{uint64(f.ChannelID), f.Seq}, nil)
		gap := f.Seq != last.Seq+1 && f.Flags&wire.Resync == 0 && feed.Channel().Class == wire.Reliable
		shade := f.Payload[0]
		time.Sleep(time.Duration(f.Seq%3) * 100 * time.Microsecond)
		if repeated || gap || f.Seq <= last.Seq || f.MonoTimeNS < last.MonoTimeNS || f.SendTimeNS < f.MonoTimeNS || f.Payload[len(f.Payload)-1] != shade {
			c.t.Errorf("channel %d: seq %d flags %b at %d, after seq %d at %d", f.ChannelID, f.Seq, f.Flags, f.MonoTimeNS, last.Seq, last.MonoTimeNS)
		}
		last = f
		c.frames.Add(1)
	}
	return nil
}

func (c *checker) serve(ctx context.Context, stream bindings.Attachment) {
	for feed, err := stream.NextFeed(ctx); err == nil; feed, err = stream.NextFeed(ctx) {
		c.senders.Go(func() { _ = c.SendFeed(ctx, feed, nil) })
	}
}

func TestSeededChurnKeepsOrderAndReturnsEveryPin(t *testing.T) {
	r := newRig(t, false)
	p := r.pooled(1)
	events := r.AddSource(SourceConfig{Name: "events", Class: wire.Reliable, MaxPayloadBytes: 1})
	grants := []Grant{channelC, {ID: 2, Name: "events"}}
	var senders, agents sync.WaitGroup
	var frames atomic.Int64
	for seed := range uint64(4) {
		agents.Go(func() {
			random, id, c := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint(seed), &checker{t: t, senders: &senders, frames: &frames}
			s := r.Open(SessionConfig{ID: id, ClockOriginNS: rt.Now(), Inline: c, Log: r.config.Audit.Begin(id, nil)})
			defer s.Close()
			var stream bindings.Attachment
			for step := 0; step < 400 || frames.Load() < 1000; step++ {
				switch grant := grants[random.IntN(2)]; random.IntN(9) {
				case 0, 1, 2:
					grant.RateHz = float64(random.IntN(2) * 20)
					check(s.Grant(grant))
				case 3:
					s.Revoke(grant.Name)
				case 4:
					s.Suspend()
				case 5:
					s.Endpoints(id, grants)
					s.Resume(c)
				case 6:
					if attached, err := r.Attach("ws", id); err == nil {
						stream = attached
						senders.Go(func() { c.serve(r.ctx, attached) })
					}
				case 7:
					if stream != nil {
						stream.Close(nil)
					}
				case 8:
					s.Measure(new(wire.Telemetry))
					r.Stats()
				}
				time.Sleep(200 * time.Microsecond)
			}
		})
	}
	var over atomic.Bool
	go func() { agents.Wait(); over.Store(true) }()
	for shade := byte(0); !over.Load(); shade++ {
		commit(p, shade)
		publish(events, "x")
		time.Sleep(100 * time.Microsecond)
	}
	senders.Wait()
	eventually(t, "only the latest frame is pinned", func() bool {
		pinned := 0
		for _, reader := range p.writer.Readers() {
			pinned += reader.Pinned
		}
		return pinned <= 1
	})
}
