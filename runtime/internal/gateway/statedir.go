package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

// lookAtDirEvery bounds how long an arm moves out of the e-stop's reach. A look at the
// paths, unlike inotify, also sees a parent that was moved and a mount that hides them.
const lookAtDirEvery = 20 * time.Millisecond

func (g *Gateway) claimDir() (err error) {
	if g.claim, err = g.Dir.Claim(g.Robot.Network.AgentGroup); err != nil {
		return err
	}
	g.onClose(g.claim.Release)
	if g.tokens, err = loadTokens(g.claim); err != nil {
		return err
	}
	if g.credentials, err = auth.NewCredentials(g.tokens); err != nil {
		return err
	}
	return storeTokens(g.claim, g.tokens)
}

// Failed gives the reason if the world cannot go on. The e-stop is engaged then, and Close is due.
func (g *Gateway) Failed() <-chan error { return g.failed }

// watchDir ends the world once an e-stop would no longer reach it, or another instance could start
// in its place. It makes nothing again: the place may be that instance's already.
func (g *Gateway) watchDir() error {
	vital := []statedir.Entry{g.claim.Lock}
	for arm := range g.Robot.Arms {
		socket, err := statedir.Note(g.Dir.EStopSocket(arm))
		if err != nil {
			return fmt.Errorf("e-stop socket: %w", err)
		}
		vital = append(vital, socket)
	}
	g.background(func(ctx context.Context) {
		ticker := time.NewTicker(lookAtDirEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			for _, entry := range vital {
				if err := entry.Check(); err != nil {
					err = fmt.Errorf("the runtime has lost its state directory, through which `awp-edge estop` reaches it: %w", err)
					g.post(func(c *controlState) { c.engageEStop(err.Error()) })
					g.failed <- err
					return
				}
			}
		}
	})
	return nil
}
