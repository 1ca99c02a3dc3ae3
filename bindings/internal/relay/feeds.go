// Package relay is what the network bindings share: the world's pump from feeds to a
// connection, its dispatch of command frames, and the agent's end of a connection.
package relay

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// Outlet carries one observation channel, for one goroutine.
type Outlet interface {
	// Ready waits until a frame could leave at once. The frame is chosen afterwards.
	Ready(ctx context.Context) error
	// Write does not keep the payload.
	Write(ctx context.Context, frame *wire.Frame) error
	Close()
}

// OpenOutlet prepares a connection for a channel.
type OpenOutlet func(ctx context.Context, channel bindings.Channel) (Outlet, error)

// PumpFeeds sends each of an attachment's feeds from a goroutine of its own. The first failure
// closes the attachment. It returns when the attachment has ended and every feed is closed, so
// the caller must then interrupt any Write that does not heed its context.
func PumpFeeds(attachment bindings.Attachment, maxFrameBytes int, open OpenOutlet) {
	var senders sync.WaitGroup
	defer senders.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// A sender that waits for a stalled peer does not see its feed end, so its successor stops it.
	supersede := map[uint16]context.CancelFunc{}
	for {
		feed, err := attachment.NextFeed(ctx)
		if err != nil {
			return
		}
		id := feed.Channel().ID
		if stop := supersede[id]; stop != nil {
			stop()
		}
		var current context.Context
		current, supersede[id] = context.WithCancel(ctx)
		senders.Go(func() {
			defer feed.Close()
			if err := pump(ctx, current, feed, maxFrameBytes, open); ctx.Err() == nil && !errors.Is(err, bindings.ErrClosed) && !errors.Is(err, current.Err()) {
				attachment.Close(fmt.Errorf("channel %s: %w", feed.Channel().Name, err))
			}
		})
	}
}

// pump waits only while it is current, but finishes a frame that it has begun.
func pump(ctx, current context.Context, feed bindings.Feed, maxFrameBytes int, open OpenOutlet) error {
	outlet, err := open(current, feed.Channel())
	if err != nil {
		return err
	}
	defer outlet.Close()
	var frame wire.Frame
	for {
		if err := outlet.Ready(current); err != nil {
			return err
		}
		if err := feed.Next(ctx, &frame); err != nil {
			return err
		}
		if frame.EncodedLen() > maxFrameBytes {
			return bindings.ErrFrameTooLarge
		}
		if err := outlet.Write(ctx, &frame); err != nil {
			return err
		}
	}
}
