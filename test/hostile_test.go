package test

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var streamDialers = map[string]bindings.Dialer{"shm": shm.Dial, "webrtc": webrtc.Dial, "ws": ws.Dial}

func TestSetpointsMoveNothingOutsideTheirAction(t *testing.T) {
	for name, dial := range streamDialers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
			panel := instance.Panel("arm_01")
			agent := instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01"})
			conn := rig.Must(dial(ctx, agent.Endpoint(name), bindings.DialOptions{SessionToken: agent.Ready.SessionToken}))(t)
			defer conn.Close()
			channel := bindings.Channel{ID: agent.ChannelID("servo_arm_packed"), Class: wire.LatestWins}
			sender := rig.Must(conn.Sender(ctx, channel))(t)

			rest := rig.AwaitRest(t, panel).Position
			target := slices.Clone(rest[:7])
			target[0]++
			frame := wire.Frame{ChannelID: channel.ID, Flags: wire.Keyframe, Payload: packed.AppendFloats(nil, target)}
			send := func() {
				var pong wire.PingResult
				rig.Check(t, agent.Call(wire.MethodPing, wire.Ping{}, &pong))
				frame.Seq, frame.MonoTimeNS = frame.Seq+1, pong.TransmitNS
				rig.Check(t, sender.Send(ctx, &frame))
			}
			await := func(id string, state wire.ActionState) {
				rig.Eventually(t, id+" to be "+string(state), func() bool {
					var status wire.ActionStatus
					rig.Check(t, agent.Call(wire.MethodActionStatus, wire.ActionRef{ActionID: id}, &status))
					return status.State == state
				})
			}
			begin := func(id string) {
				rig.Check(t, agent.Call(wire.MethodSubmit, wire.Submit{ActionID: id, Type: "servo_packed", Params: json.RawMessage(`{"control":"position"}`)}, nil))
				await(id, wire.Executing)
			}

			cursor := panel.Written()
			send()
			begin("first")
			rig.StaysAt(t, panel, cursor, rest)

			send() // the same setpoint does move the arm now
			rig.AwaitCruise(t, panel)
			rig.Check(t, agent.Call(wire.MethodCancel, wire.ActionRef{ActionID: "first"}, nil))
			await("first", wire.Cancelled)

			rest, cursor = rig.AwaitRest(t, panel).Position, panel.Written()
			send()
			rig.StaysAt(t, panel, cursor, rest)
			begin("second")
			rig.StaysAt(t, panel, cursor, rest)
		})
	}
}

func TestBadPeersLoseOnlyTheirOwnConnection(t *testing.T) {
	t.Parallel()
	ctx, instance := rig.Context(t), rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant})
	panel, policy := instance.Panel("arm_01"), instance.StartPolicy()
	rig.AwaitCruise(t, panel)
	cursor := panel.Written()
	peer := instance.Raw(wire.SessionOpen{Mode: wire.Streaming})

	if _, response, err := rig.Dial(t, instance.URL, "wrong"); response == nil || response.StatusCode != http.StatusUnauthorized {
		t.Errorf("a wrong token on the control channel gave %v", err)
	}
	for name, dial := range streamDialers {
		if _, err := dial(ctx, peer.Endpoint(name), bindings.DialOptions{SessionToken: "a-wrong-session-token"}); !errors.Is(err, bindings.ErrUnauthorized) {
			t.Errorf("a wrong token on %s gave %v", name, err)
		}
	}

	stream, _, err := rig.Dial(t, peer.Endpoint("ws").URL, peer.Ready.SessionToken)
	rig.Check(t, err)
	rig.Check(t, stream.Write(ctx, websocket.MessageBinary, []byte("AWPF, but then no frame at all")))
	var closed websocket.CloseError
	if _, _, err := stream.Read(ctx); !errors.As(err, &closed) || closed.Code != websocket.StatusProtocolError || closed.Reason != "AWP_MALFORMED" {
		t.Errorf("a malformed frame gave %v", err)
	}

	socket := rig.Must(net.Dial("unixpacket", instance.Dir.FrameSocket()))(t)
	defer socket.Close()
	rig.Must(socket.Write([]byte("no greeting of the shm binding")))(t)
	if answer, _ := io.ReadAll(socket); len(answer) == 0 {
		t.Error("garbage on the shm socket got no error")
	}

	rig.Check(t, peer.Write(ctx, websocket.MessageText, []byte(`{"jsonrpc":`)))
	for {
		if _, answer, err := peer.Read(ctx); err != nil {
			t.Fatalf("broken JSON got no error, only %v", err)
		} else if strings.Contains(string(answer), "-32700") {
			break
		}
	}

	last := rig.AwaitCruise(t, panel)
	rig.AwaitWrite(t, panel, cursor, "the writes meanwhile", func(w sim.Write) bool {
		if rig.Speed(w) < 0.99*rig.CruiseRadps {
			t.Fatalf("the good policy's arm slowed to %v", w.Velocity)
		}
		return w.TimeNS >= last.TimeNS
	})
	if policy.Exited() || policy.Output.String() != "" {
		t.Errorf("the good policy noticed: %s", &policy.Output)
	}
}
