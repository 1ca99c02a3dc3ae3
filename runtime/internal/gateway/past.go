package gateway

import (
	"encoding/json"
	"fmt"

	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
)

// Past is what a replay bundle holds of a lockstep world's states.
type Past struct {
	Initial []byte
	// Snapshots are those that the session restored, by their tokens as the log has them.
	Snapshots map[string][]byte
}

// storedState is a snapshot in a replay bundle. Each arm's part has a version of its own.
type storedState struct {
	Format int      `json:"format"`
	Tick   uint64   `json:"tick"`
	Seed   uint64   `json:"seed"`
	Arms   snapshot `json:"arms"`
}

const (
	storedStateFormat = 1
	// epochAfterAnyRun is where a replay counts on, since a restored servo remembers its epochs.
	epochAfterAnyRun = 1 << 48
)

// recordState puts a state into a replay bundle. An empty token marks the initial one.
func (g *Gateway) recordState(log *audit.Session, sessionNS int64, token string, arms snapshot) {
	if !g.Robot.Audit.Payloads {
		return
	}
	state, _ := json.Marshal(storedState{storedStateFormat, g.machine.Moment().Tick, g.seed, arms}) // numbers and bytes
	log.Snapshot(sessionNS, token, token == "", state)
}

func (g *Gateway) readStored(data []byte) (state storedState, err error) {
	switch err := json.Unmarshal(data, &state); {
	case err != nil:
		return state, fmt.Errorf("a snapshot in the bundle is damaged: %w", err)
	case state.Format != storedStateFormat:
		return state, fmt.Errorf("the bundle's snapshots have format %d, which needs a later awp-edge", state.Format)
	case len(state.Arms) != len(g.steppers):
		return state, fmt.Errorf("the bundle has %d arms, and this robot has %d", len(state.Arms), len(g.steppers))
	}
	return state, nil
}

func (g *Gateway) restorePast() error {
	if g.Past == nil {
		return nil
	}
	for token, data := range g.Past.Snapshots {
		state, err := g.readStored(data)
		if err != nil {
			return err
		}
		g.machine.KeepSnapshot(token, state.Tick, state.Arms)
	}
	initial, err := g.readStored(g.Past.Initial)
	if err != nil {
		return err
	}
	g.seed = initial.Seed
	g.machine.StartAt(initial.Tick)
	return g.restore(initial.Arms)
}

// ServeReplay serves the connection on which a bundle's calls are made, its approver's too.
func (g *Gateway) ServeReplay(transport control.Transport) error {
	return g.thread.Serve(transport, control.Peer{Role: auth.Operator, Address: "replay", Local: true})
}
