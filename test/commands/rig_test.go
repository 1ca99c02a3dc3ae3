// Package commands tests what becomes of each setpoint, through the real binary.
package commands

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/grpc"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/bindings/webtransport"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var dialers = map[string]bindings.Dialer{"shm": shm.Dial, "ws": ws.Dial, "grpc": grpc.Dial, "webrtc": webrtc.Dial, "webtransport": webtransport.Dial}

// agent numbers and stamps its frames as the test says, which no client library would.
type agent struct {
	*rig.Raw
	t       *testing.T
	panel   *sim.Panel
	rest    []float64 // of the arm's joints
	channel bindings.Channel
	conn    bindings.Conn
	sender  bindings.Sender // nil for inline
	action  string
}

func start(t *testing.T, replacements ...string) *rig.Instance {
	return rig.Start(t, rig.Options{Config: rig.Robot(t, replacements...) + rig.Tolerant})
}

// each runs a test on these bindings, each with a robot of its own.
func each(t *testing.T, names []string, test func(t *testing.T, binding string)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func join(t *testing.T, instance *rig.Instance, binding, channel string, class wire.LossClass) *agent {
	a := &agent{Raw: instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01"}), t: t, panel: instance.Panel("arm_01")}
	a.rest, a.channel = rig.AwaitRest(t, a.panel).Position[:7], bindings.Channel{ID: a.ChannelID(channel), Class: class}
	if dial := dialers[binding]; dial != nil {
		a.conn = rig.Must(dial(rig.Context(t), a.Endpoint(binding), bindings.DialOptions{SessionToken: a.Ready.SessionToken}))(t)
		t.Cleanup(func() { _ = a.conn.Close() })
		a.sender = rig.Must(a.conn.Sender(rig.Context(t), a.channel))(t)
	}
	return a
}

func (a *agent) begin(actionType, control string) {
	a.beginWith(actionType, `{"control":"`+control+`"}`)
}

func (a *agent) beginWith(actionType, params string) {
	a.action += "a"
	time.Sleep(10 * time.Millisecond) // max_action_rate_hz
	rig.Check(a.t, a.Call(wire.MethodSubmit, wire.Submit{ActionID: a.action, Type: actionType, Params: json.RawMessage(params)}, nil))
	a.await("the action to execute", func(s wire.ActionStatus) bool { return s.State == wire.Executing })
}

func (a *agent) await(what string, holds func(wire.ActionStatus) bool) (status wire.ActionStatus) {
	a.t.Helper()
	rig.Eventually(a.t, what, func() bool {
		status = wire.ActionStatus{}
		rig.Check(a.t, a.Call(wire.MethodActionStatus, wire.ActionRef{ActionID: a.action}, &status))
		if !holds(status) && status.State == wire.Failed {
			a.t.Fatalf("waiting for %s: %+v, %+v", what, status, status.Stream)
		}
		return holds(status)
	})
	return status
}

// through waits until the servo has applied that seq, and returns its counts.
func (a *agent) through(seq uint64) wire.StreamStats {
	a.t.Helper()
	return *a.await("the last setpoint", func(s wire.ActionStatus) bool { return s.Stream != nil && s.Stream.LastSeq >= seq }).Stream
}

func (a *agent) now() int64 {
	var pong wire.PingResult
	rig.Check(a.t, a.Call(wire.MethodPing, wire.Ping{}, &pong))
	return pong.TransmitNS
}

// turned is the rest pose with one joint turned.
func (a *agent) turned(joint int, by float64) []float64 {
	target := slices.Clone(a.rest)
	target[joint] += by
	return target
}

func (a *agent) send(seq uint64, issuedNS int64, values []float64) {
	a.t.Helper()
	frame := wire.Frame{ChannelID: a.channel.ID, Flags: wire.Keyframe, Seq: seq, MonoTimeNS: issuedNS, Payload: packed.AppendFloats(nil, values)}
	if a.sender != nil {
		rig.Check(a.t, a.sender.Send(a.t.Context(), &frame))
	} else {
		rig.Check(a.t, a.Write(a.t.Context(), websocket.MessageText, wire.AppendInlineFrame(nil, wire.MethodCmdFrame, &frame)))
	}
}
