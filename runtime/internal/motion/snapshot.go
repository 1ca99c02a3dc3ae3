package motion

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/awp-edge/awp-edge/internal/packed"
)

const snapshotVersion = 2

// snapshot is followed by the law of each active group.
type snapshot struct {
	Version  int
	Posed    bool
	Missed   int
	Memories []memory
	Readings []packed.State
	// Version 1 had these instead, for an arm and its gripper. Whatever moved then comes to rest.
	Groups *[2]struct {
		Axes  []axis
		Epoch uint64
	}
	States *[2]struct {
		Status                                 packed.Status
		SetpointSeq                            uint64
		Position, Velocity, Applied, Requested [32]float64
	}
}

// Reset forgets all motion, the pose and the waiting reports. Epochs and the e-stop stay. It allocates.
func (c *Controller) Reset() {
	c.taken, c.posed, c.missed = c.queued, false, 0
	for _, g := range c.groups {
		g.forget()
	}
}

// Snapshot returns the state of all motion, without the waiting reports and the e-stop. It allocates.
func (c *Controller) Snapshot() []byte {
	s := snapshot{Version: snapshotVersion, Posed: c.posed, Missed: c.missed}
	for _, g := range c.groups {
		s.Memories, s.Readings = append(s.Memories, g.memory), append(s.Readings, g.state)
	}
	var out bytes.Buffer
	encoder := gob.NewEncoder(&out)
	err := encoder.Encode(&s)
	for _, g := range c.groups {
		if g.active() {
			err = errors.Join(err, encoder.Encode(g.law()))
		}
	}
	if err != nil {
		panic(err) // only a field of a type that gob cannot encode
	}
	return out.Bytes()
}

var errOtherSnapshot = errors.New("the motion snapshot is of another version or another arm")

// Restore returns to a Snapshot of a controller with the same Config. It never releases the e-stop.
// If it fails, nothing has changed.
func (c *Controller) Restore(data []byte) error {
	var s snapshot
	decoder := gob.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&s); err != nil {
		return fmt.Errorf("reading a motion snapshot: %w", err)
	}
	if s.Version == 1 && s.Groups != nil && s.States != nil {
		c.upgrade(&s)
	} else if s.Version != snapshotVersion {
		return errOtherSnapshot
	}
	running := make([]law, len(c.groups))
	for i, g := range c.groups {
		if i >= min(len(s.Memories), len(s.Readings)) || len(s.Memories[i].Axes) != len(g.Axes) ||
			len(s.Memories[i].Contacts) != len(g.Axes) || int(s.Memories[i].Control) >= len(laws) {
			return errOtherSnapshot
		}
		if running[i] = laws[s.Memories[i].Control](g); running[i] != nil && s.Memories[i].active() {
			if err := decoder.Decode(running[i]); err != nil {
				return fmt.Errorf("reading a motion snapshot: %w", err)
			}
		}
	}
	c.taken, c.posed, c.missed = c.queued, s.Posed, s.Missed
	for i, g := range c.groups {
		g.memory, g.state = s.Memories[i], s.Readings[i]
		if g.laws[g.Control] = running[i]; c.eStopped || c.shuttingDown {
			c.halt(g, EStop, g.ProgressNS)
		}
	}
	return nil
}

func (c *Controller) upgrade(s *snapshot) {
	for i, live := range c.groups[:min(len(c.groups), len(s.Groups))] {
		g, old, state := *live, &s.Groups[i], &s.States[i]
		if len(old.Axes) != len(g.Axes) || len(g.Axes) > len(state.Position) {
			return
		}
		g.forget()
		g.place(state.Position[:])
		g.measure(state.Position[:], state.Velocity[:], nil)
		g.Axes, g.Epoch, g.state.Status, g.state.SetpointSeq = old.Axes, old.Epoch, state.Status, state.SetpointSeq
		copy(g.state.Applied[:], state.Applied[:])
		copy(g.state.Requested[:], state.Requested[:])
		s.Memories, s.Readings = append(s.Memories, g.memory), append(s.Readings, g.state)
	}
}
