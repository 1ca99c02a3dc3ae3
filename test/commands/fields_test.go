package commands

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func TestAFieldInAnotherCaseIsUnknown(t *testing.T) {
	t.Parallel()
	a := join(t, start(t), "inline", "servo_arm_packed", wire.LatestWins)
	a.action = "stop"
	rig.Check(t, a.Call(wire.MethodSubmit, json.RawMessage(`{"action_id":"stop","type":"stop","Type":"park","params":{}}`), nil))
	if got := a.await("a status", func(s wire.ActionStatus) bool { return s.State != wire.Executing }); got.State != wire.Completed {
		t.Errorf("the stop is %s", got.State)
	}

	a.begin("servo_packed", "position")
	frame := wire.Frame{ChannelID: a.channel.ID, Flags: wire.Keyframe, Seq: 1, MonoTimeNS: a.now(), Payload: packed.AppendFloats(nil, a.rest)}
	text := string(wire.AppendInlineFrame(nil, wire.MethodCmdFrame, &frame))
	text = fmt.Sprint(strings.TrimSuffix(text, "}}"), `,"SEQ":7},"Method":"ping"}`)
	rig.Check(t, a.Write(t.Context(), websocket.MessageText, []byte(text)))
	if got := a.through(1).LastSeq; got != 1 {
		t.Errorf("the frame's seq is %d", got)
	}
}
