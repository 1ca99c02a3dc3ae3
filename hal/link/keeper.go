package link

import (
	"sync"
	"sync/atomic"
	"time"
)

const lookEvery = 100 * time.Millisecond

// keeper makes an arm's link again once it has been removed and its controller has left it.
// It works on a goroutine of its own, so that the servo's loop only ever loads a pointer.
type keeper struct {
	// newest is the end to use, and taken the one that the loop uses. An older one is closed once they are equal.
	newest, taken atomic.Pointer[armEnd]
	// removed is set while no new controller could find the newest.
	removed atomic.Bool

	stop    chan struct{}
	stopped chan error
	// close closes every end. Only its first call does anything.
	close func() error
}

func keep(first *armEnd) *keeper {
	k := &keeper{stop: make(chan struct{}), stopped: make(chan error)}
	k.close = sync.OnceValue(func() error { close(k.stop); return <-k.stopped })
	k.newest.Store(first)
	go k.run(time.NewTicker(lookEvery), first)
	return k
}

// take gives the end to use from now on.
func (k *keeper) take() *armEnd {
	newest := k.newest.Load()
	k.taken.Store(newest)
	return newest
}

// run allocates nothing while the link is there, since the servo's collector is off.
func (k *keeper) run(ticker *time.Ticker, current *armEnd) {
	defer ticker.Stop()
	var old *armEnd
	for {
		select {
		case <-k.stop:
			if old != nil {
				_ = old.segment.Close()
			}
			k.stopped <- current.segment.Close()
			return
		case <-ticker.C:
		}
		if old != nil && k.taken.Load() == current {
			_ = old.segment.Close()
			old = nil
		}
		k.removed.Store(removed(current.segment))
		if old == nil && k.removed.Load() && !current.deviceAttached() {
			if next, err := openArmEnd(current.place); err == nil { // or else Read names the removal
				old, current = current, next
				k.newest.Store(next)
			}
		}
	}
}
