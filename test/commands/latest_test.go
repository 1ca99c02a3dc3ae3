package commands

import (
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// On these, a sender that is told that the channel is reliable delivers every frame of a latest-wins one.
var relayed = []string{"inline", "ws", "grpc", "webrtc", "webtransport"}

func TestAnOlderSetpointIsIgnored(t *testing.T) {
	each(t, relayed, func(t *testing.T, binding string) {
		a := join(t, start(t), binding, "servo_arm_packed", wire.Reliable)
		a.begin("servo_packed", "position")
		cursor := a.panel.Written()
		for seq := uint64(2); seq <= 20; seq += 2 {
			now := a.now()
			a.send(seq, now, a.rest)
			if binding == "webrtc" { // its latest-wins channels keep no order
				a.through(seq)
			}
			a.send(seq-1, now, a.turned(0, 0.5))
		}
		a.send(21, a.now(), a.rest)
		a.through(21)
		rig.StaysAt(t, a.panel, cursor, append(a.rest, rig.AwaitRest(t, a.panel).Position[7]))
	})
}

func TestEverySetpointOutsideTheEnvelopeIsCounted(t *testing.T) {
	each(t, relayed, func(t *testing.T, binding string) {
		for _, onViolation := range []string{`"reject"`, `"clamp"`} {
			a := join(t, start(t, `"reject"`, onViolation), binding, "servo_arm_packed", wire.Reliable)
			a.begin("servo_packed", "position")
			now := a.now()
			for seq := uint64(1); seq < 200; seq += 2 {
				a.send(seq, now, a.turned(0, 50))
				a.send(seq+1, now, a.rest)
			}
			if got := a.through(200).ClampedCount; got != 100 {
				t.Errorf("under %s, %d of 100 were counted", onViolation, got)
			}
		}
	})
}
