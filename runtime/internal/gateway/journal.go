package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	journalEntries = 256
	// journalPatience is how long Close waits for a log that nobody reads.
	journalPatience = time.Second
)

// journal logs for the control thread, which a full pipe or a paused terminal must not stall.
type journal struct {
	entries chan journalEntry
	dropped atomic.Uint64
}

type journalEntry struct {
	event   *zerolog.Event
	message string
}

// add never blocks. The event is written later, so it must not be touched again.
func (j *journal) add(event *zerolog.Event, message string) {
	select {
	case j.entries <- journalEntry{event, message}:
	default:
		j.dropped.Add(1)
	}
}

func (g *Gateway) startJournal() error {
	g.journal.entries = make(chan journalEntry, journalEntries)
	ctx, cancel := context.WithCancel(context.Background())
	written := make(chan struct{})
	g.onClose(func() {
		cancel()
		select {
		case <-written:
		case <-time.After(journalPatience):
		}
	})
	go func() {
		defer close(written)
		for ctx.Err() == nil || len(g.journal.entries) > 0 {
			select {
			case <-ctx.Done():
			case entry := <-g.journal.entries:
				entry.event.Msg(entry.message)
			}
			if dropped := g.journal.dropped.Swap(0); dropped > 0 {
				g.Log.Warn().Uint64("lines", dropped).Msg("log lines were dropped")
			}
		}
	}()
	return nil
}
