package gateway

import (
	"encoding/json"
	"fmt"

	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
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
	storedStateFormat = 2
	// epochAfterAnyRun is where a replay counts on, since a restored servo remembers its epochs.
	epochAfterAnyRun = 1 << 48
)

// Adapt gives a robot the rules of motion under which the bundle was recorded.
func (p *Past) Adapt(robot *config.Robot) {
	var state storedState
	if json.Unmarshal(p.Initial, &state) != nil || state.Format != 1 {
		return
	}
	for _, arm := range robot.Arms {
		for i := range arm.Groups {
			limits := &arm.Groups[i].Limits
			limits.FirstRules = true
			for j := range limits.Joints {
				limits.Joints[j].Tolerance = 0 // arrival was judged on the command alone
			}
		}
	}
}

// recordState puts a state into a replay bundle. An empty token marks the initial one.
func (c *controlState) recordState(log *audit.Session, sessionNS int64, token string, arms snapshot) {
	if !c.robot.Audit.Payloads {
		return
	}
	state, _ := json.Marshal(storedState{storedStateFormat, c.machine.Moment().Tick, c.seed, arms}) // numbers and bytes
	log.Snapshot(sessionNS, token, token == "", state)
}

func (c *controlState) readStored(data []byte) (state storedState, err error) {
	switch err := json.Unmarshal(data, &state); {
	case err != nil:
		return state, fmt.Errorf("a snapshot in the bundle is damaged: %w", err)
	case state.Format < 1 || state.Format > storedStateFormat:
		return state, fmt.Errorf("the bundle's snapshots have format %d, which needs a later awp-edge", state.Format)
	case len(state.Arms) != len(c.steppers):
		return state, fmt.Errorf("the bundle has %d arms, and this robot has %d", len(state.Arms), len(c.steppers))
	}
	return state, nil
}

func (c *controlState) restorePast(past *Past) error {
	if past == nil {
		return nil
	}
	for token, data := range past.Snapshots {
		state, err := c.readStored(data)
		if err != nil {
			return err
		}
		c.machine.KeepSnapshot(token, state.Tick, state.Arms)
	}
	initial, err := c.readStored(past.Initial)
	if err != nil {
		return err
	}
	c.seed = initial.Seed
	c.machine.StartAt(initial.Tick)
	return c.restore(initial.Arms)
}

// ServeReplay serves the connection on which a bundle's calls are made, its approver's too.
func (g *Gateway) ServeReplay(transport control.Transport) error {
	return g.thread.Serve(transport, control.Peer{Role: auth.Operator, Address: "replay", Local: true})
}
