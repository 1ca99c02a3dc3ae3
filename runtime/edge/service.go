package edge

import (
	"context"

	"github.com/awp-edge/awp-edge/runtime/internal/gateway"
	"github.com/awp-edge/awp-edge/runtime/internal/sdnotify"
)

// notifySystemd reports readiness, and feeds the watchdog while the control thread lives.
func notifySystemd(world *gateway.Gateway) (stopping func()) {
	send := func(state string) {
		if err := sdnotify.Send(state); err != nil {
			world.Log.Warn().Err(err).Msg("systemd was not notified")
		}
	}
	send("READY=1\nSTATUS=Serving " + world.URL())
	ctx, cancel := context.WithCancel(context.Background())
	go sdnotify.FeedWatchdog(ctx, world.ControlAlive)
	return func() {
		cancel()
		send("STOPPING=1")
	}
}
