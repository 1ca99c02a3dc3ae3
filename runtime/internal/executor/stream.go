package executor

import (
	"sync"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// streamGate says whose setpoints an arm takes. Only the control thread opens and closes it.
type streamGate struct {
	running atomic.Pointer[stream]
	// sources maps a streamKey to the servo's number for the slot that the agent writes directly.
	sources sync.Map
}

type streamKey struct{ sessionID, channel string }

type stream struct {
	streamKey
	epoch uint64
}

func keyOf(action *world.Action) streamKey {
	return streamKey{action.SessionID, action.Schema.CommandChannel}
}

func (g *streamGate) open(action *world.Action, epoch uint64) {
	g.running.Store(&stream{keyOf(action), epoch})
}

func (g *streamGate) close() { g.running.Store(nil) }

func (g *streamGate) source(action *world.Action) uint32 {
	value, _ := g.sources.Load(keyOf(action))
	source, _ := value.(uint32)
	return source
}

// StreamEpoch is the epoch of the action that takes a session's setpoints on a channel,
// if one is running. Any goroutine may call it.
func (e *Executor) StreamEpoch(arm int, sessionID, channel string) (epoch uint64, ok bool) {
	running := e.arms[arm].stream.running.Load()
	if running == nil || running.streamKey != (streamKey{sessionID, channel}) {
		return 0, false
	}
	return running.epoch, true
}

// AddSource has the session's later streaming actions read a slot that the servo has mapped.
// Any goroutine may call it, and remove.
func (e *Executor) AddSource(arm int, sessionID, channel string, source uint32) (remove func()) {
	sources, key := &e.arms[arm].stream.sources, streamKey{sessionID, channel}
	sources.Store(key, source)
	return func() { sources.CompareAndDelete(key, source) }
}
