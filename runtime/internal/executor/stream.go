package executor

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// streamGate says whose setpoints a lane takes. Only the control thread opens and closes it.
type streamGate struct {
	running atomic.Pointer[stream]
}

type streamKey struct{ sessionID, channel string }

type stream struct {
	streamKey
	Stream
}

// Stream is a running one's epoch and kind of command.
type Stream struct {
	Epoch   uint64
	Control motion.Control
}

func keyOf(action *world.Action) streamKey {
	return streamKey{action.SessionID, action.Schema.CommandChannel}
}

func (g *streamGate) open(action *world.Action, running Stream) {
	g.running.Store(&stream{keyOf(action), running})
}

func (g *streamGate) close() { g.running.Store(nil) }

func (g *streamGate) isOpen() bool { return g.running.Load() != nil }

// StreamEpoch describes the action that takes a session's setpoints on a channel,
// if one is running. Any goroutine may call it.
func (e *Executor) StreamEpoch(embodiment, sessionID, channel string) (_ Stream, ok bool) {
	running := e.lanes[embodiment].stream.running.Load()
	if running == nil || running.streamKey != (streamKey{sessionID, channel}) {
		return Stream{}, false
	}
	return running.Stream, true
}

// StreamSource is how a servo knows the slots that a session writes on a channel. It is the same
// on every connection, so a streaming action outlasts a reconnection (AWP-TRN-010).
func StreamSource(sessionID, channel string) uint64 {
	digest := sha256.Sum256([]byte(sessionID + " " + channel))
	return binary.LittleEndian.Uint64(digest[:])
}
