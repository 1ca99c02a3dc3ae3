package relay

import (
	"context"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

type stalledOutlet struct{ Outlet }

func (stalledOutlet) Ready(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
func (stalledOutlet) Close()                          {}

func TestStalledAgentCannotPileUpSendersBySubscribingAgain(t *testing.T) {
	host := bindingtest.NewHost()
	if _, err := host.Attach("", bindingtest.Token); err != nil {
		t.Fatal(err)
	}
	world := <-host.Attachments
	defer world.Close(nil)
	go PumpFeeds(world, wire.DefaultMaxFrameBytes, func(context.Context, bindings.Channel) (Outlet, error) { return stalledOutlet{}, nil })
	old := world.Subscribe(bindings.Channel{ID: 1})
	old.End()
	world.Subscribe(old.Channel())
	bindingtest.Eventually(t, "the old feed to be closed", func() bool { _, _, closed := old.Progress(); return closed })
	if world.Cause() != nil {
		t.Error("the attachment ended with", world.Cause())
	}
}
