package motion

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/awp-edge/awp-edge/internal/packed"
)

const snapshotVersion = 1

type snapshot struct {
	Version int
	Posed   bool
	Missed  int
	Groups  [Groups]memory
	States  [Groups]packed.State
}

// Reset forgets all motion and waiting reports, and holds pose. Epochs and the e-stop stay. It allocates.
func (c *Controller) Reset(pose []float64) {
	c.taken, c.missed = c.queued, 0
	for i := range c.groups {
		g := &c.groups[i]
		c.forget(g)
		g.state.Status, g.state.SetpointSeq = 0, 0
	}
	c.place(pose)
	clear(c.command.Velocity)
	c.measure(pose, c.command.Velocity)
	for i := range c.groups {
		c.publish(&c.groups[i])
	}
}

// Snapshot returns the state of all motion, without the waiting reports and the e-stop. It allocates.
func (c *Controller) Snapshot() []byte {
	s := snapshot{Version: snapshotVersion, Posed: c.posed, Missed: c.missed}
	for i := range c.groups {
		s.Groups[i], s.States[i] = c.groups[i].memory, c.groups[i].state
	}
	var out bytes.Buffer
	if err := gob.NewEncoder(&out).Encode(&s); err != nil {
		panic(err) // only a field of a type that gob cannot encode
	}
	return out.Bytes()
}

// Restore returns to a Snapshot of a controller with the same Config. It never releases the e-stop.
func (c *Controller) Restore(data []byte) error {
	var s snapshot
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&s); err != nil {
		return fmt.Errorf("reading a motion snapshot: %w", err)
	}
	for i := range c.groups {
		if s.Version != snapshotVersion || len(s.Groups[i].Axes) != len(c.groups[i].Axes) {
			return errors.New("the motion snapshot is of another version or another arm")
		}
	}
	c.taken, c.posed, c.missed = c.queued, s.Posed, s.Missed
	for i := range c.groups {
		g := &c.groups[i]
		g.memory, g.state = s.Groups[i], s.States[i]
		for _, x := range g.Axes[min(len(g.Contacts), len(g.Axes)):] { // older snapshots have none
			g.Contacts = append(g.Contacts, contact{Told: x.P, Stood: x.P})
		}
		if c.eStopped || c.shuttingDown {
			c.halt(g, EStop, g.ProgressNS)
		}
	}
	return nil
}
