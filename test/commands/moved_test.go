package commands

import (
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func TestInlineSetpointsAreIgnoredOnceTheChannelHasMoved(t *testing.T) {
	each(t, []string{"shm", "ws", "grpc", "webrtc", "webtransport"}, func(t *testing.T, binding string) {
		a := join(t, start(t), binding, "servo_arm_packed", wire.LatestWins)
		still, cursor := rig.AwaitRest(t, a.panel).Position, a.panel.Written()
		a.begin("servo_packed", "position")
		a.send(1, a.now(), a.rest)
		a.through(1)
		a.sender = nil
		for seq := uint64(2); seq <= 3; seq++ {
			a.send(seq, a.now(), a.turned(0, 0.5))
			a.now()
			rig.StaysAt(t, a.panel, cursor, still)
			_ = a.conn.Close()
			rig.StaysAt(t, a.panel, cursor, still)
		}
	})
}
