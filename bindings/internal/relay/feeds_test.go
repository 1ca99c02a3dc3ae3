package relay

import (
	"context"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

// stalledOutlet never gets past Ready, or else never past Write.
type stalledOutlet struct{ ready bool }

func (o stalledOutlet) Ready(ctx context.Context) error {
	if !o.ready {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (stalledOutlet) Write(ctx context.Context, _ *wire.Frame) error { <-ctx.Done(); return ctx.Err() }
func (stalledOutlet) Close()                                         {}

func TestStalledAgentCannotPileUpSendersBySubscribingAgain(t *testing.T) {
	for _, outlet := range []stalledOutlet{{ready: false}, {ready: true}} {
		host := bindingtest.NewHost()
		if _, err := host.Attach("", bindingtest.Token); err != nil {
			t.Fatal(err)
		}
		world := <-host.Attachments
		defer world.Close(nil)
		go PumpFeeds(world, wire.DefaultMaxFrameBytes, func(context.Context, bindings.Channel) (Outlet, error) { return outlet, nil })
		var feeds []*bindingtest.Feed
		for id := range uint16(20) {
			feed := world.Subscribe(bindings.Channel{ID: 1 + id, Name: "camera"})
			feed.Publish(wire.Frame{})
			feeds = append(feeds, feed)
		}
		bindingtest.Eventually(t, "all to be closed but the newest feed and one in mid-frame", func() bool {
			feeds = slices.DeleteFunc(feeds, func(feed *bindingtest.Feed) bool { _, _, closed := feed.Progress(); return closed })
			return len(feeds) <= 2
		})
		if world.Cause() != nil {
			t.Error("the attachment ended with", world.Cause())
		}
	}
}
