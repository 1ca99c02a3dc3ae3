// Package fanout carries frames between the world's sources and every session's
// channels, over whichever binding each channel is on. A Hub is the bindings.Host.
//
// Sources push shared, counted frames into per-channel queues; each connection's sender
// pulls from its own. One mutex guards the routing. Nothing that can wait, and nothing whose
// time grows with a payload, runs under it, so the control thread may make any Session call.
package fanout

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/wire"
)

// Inline names the binding that carries frames on the control connection.
const Inline = "inline"

// Binding is one stream binding on offer.
type Binding struct {
	// Endpoint gives the binding's name, address and frame limit. It is asked for each
	// session, since a certificate may rotate, and must not block.
	Endpoint func() wire.StreamEndpoint
	// Channels names the channels that it may carry, or is nil for all.
	Channels []string
}

// Config is what a Hub is made from.
type Config struct {
	// Bindings are in order of preference.
	Bindings []Binding
	Audit    *audit.Log
	// Lockstep makes every channel per-tick: see BeginTick.
	Lockstep bool
	// OnEvent is called in order, from one goroutine of the hub's. It may call the hub.
	OnEvent func(Event)
	Logger  zerolog.Logger
}

// Hub routes the frames of one world. Declare every source and command channel before the first Open.
type Hub struct {
	config   Config
	sources  map[string]*Source
	commands map[string]*CommandConfig

	// routing's lock also guards each field named routing in this package, and every subscription and tap.
	routing struct {
		sync.Mutex
		// sessions holds the open ones, and closed ones whose logs still linger.
		sessions  map[*Session]struct{}
		tokens    map[tokenHash]*Session
		events    []Event
		lockstep  lockstep
		recorders []*Recorder
	}
	recording atomic.Bool

	wakeWatch, tickOwed chan struct{}
	running             context.Context
	stop                context.CancelFunc
	workers             sync.WaitGroup
}

// New starts a hub.
func New(config Config) *Hub {
	h := &Hub{
		config: config, sources: map[string]*Source{}, commands: map[string]*CommandConfig{},
		wakeWatch: make(chan struct{}, 1), tickOwed: make(chan struct{}, 1),
	}
	h.routing.sessions, h.routing.tokens, h.routing.lockstep.moment = map[*Session]struct{}{}, map[tokenHash]*Session{}, 1
	h.running, h.stop = context.WithCancel(context.Background())
	h.workers.Go(h.watch)
	return h
}

// Close ends every session and frees the sources. Stop the sensors first, and close the audit log after.
func (h *Hub) Close() {
	h.stop()
	h.workers.Wait()
	h.routing.Lock()
	for s := range h.routing.sessions {
		s.close()
		s.endLog()
	}
	for _, source := range h.sources {
		source.retain(nil)
		source.routing.probe = nil
	}
	h.routing.Unlock()
	for _, source := range h.sources {
		source.free()
	}
}

// NowNS reads the world clock.
func (h *Hub) NowNS() int64 {
	h.routing.Lock()
	defer h.routing.Unlock()
	return h.clockNS()
}

func (h *Hub) clockNS() int64 {
	if h.config.Lockstep {
		return h.routing.lockstep.tick.ClockNS
	}
	return rt.Now()
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func periodNS(rateHz float64) int64 {
	if rateHz <= 0 {
		return 0
	}
	return int64(min(float64(time.Second)/rateHz, float64(24*time.Hour)))
}
