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

// Outlet carries one channel, for one goroutine at a time.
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
	// Each subscription has a new id. Going by name bounds what an agent can make the world hold.
	lanes := map[string]*lane{}
	var senders sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	for {
		feed, err := attachment.NextFeed(ctx)
		if err != nil {
			break
		}
		name := feed.Channel().Name
		if lanes[name] == nil {
			lanes[name] = &lane{open: open, turn: make(chan struct{}, 1), supersede: func() {}}
		}
		l := lanes[name]
		l.supersede()
		var current context.Context
		current, l.supersede = context.WithCancel(ctx)
		senders.Go(func() {
			defer feed.Close()
			if err := l.pump(ctx, current, feed, maxFrameBytes); ctx.Err() == nil && !errors.Is(err, bindings.ErrClosed) && !errors.Is(err, current.Err()) {
				attachment.Close(fmt.Errorf("channel %s: %w", name, err))
			}
		})
	}
	cancel()
	senders.Wait()
	for _, l := range lanes {
		if l.outlet != nil {
			l.outlet.Close()
		}
	}
}

// lane is one channel's outlet, which its successive feeds use in turn.
type lane struct {
	open   OpenOutlet
	turn   chan struct{} // held while outlet is opened or used
	outlet Outlet
	// supersede stops the newest feed's sender, which does not see its feed end while it waits for a stalled peer.
	supersede context.CancelFunc
}

// pump waits only while it is current, but finishes a frame that it has begun.
func (l *lane) pump(ctx, current context.Context, feed bindings.Feed, maxFrameBytes int) (err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-current.Done():
		return current.Err()
	}
	if l.outlet == nil {
		if l.outlet, err = l.open(current, feed.Channel()); err != nil {
			return err
		}
	}
	var frame wire.Frame
	for {
		if err := l.outlet.Ready(current); err != nil {
			return err
		}
		if err := feed.Next(current, &frame); err != nil {
			return err
		}
		if frame.EncodedLen() > maxFrameBytes {
			return bindings.ErrFrameTooLarge
		}
		if err := l.outlet.Write(ctx, &frame); err != nil {
			return err
		}
	}
}
