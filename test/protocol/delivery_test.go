// Package protocol tests, through the real binary, the rules that the official suite does not look at.
package protocol

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings/grpc"
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func start(t *testing.T, mode wire.TimeModel, tables string) *rig.Instance {
	t.Parallel()
	return rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + tables, Args: []string{"--mode", string(mode)}})
}

func reading(names ...string) (all []wire.Subscription) {
	for _, name := range names {
		all = append(all, wire.Subscription{Channel: name})
	}
	return all
}

func refusal(t *testing.T, err error, want wire.Code) *wire.Error {
	t.Helper()
	got, _ := errors.AsType[*wire.Error](err)
	if got == nil || got.Code != want {
		t.Fatalf("got %v, want %v", err, want)
	}
	return got
}

// inlineFrame decodes a control message that is a frame.
func inlineFrame(text []byte) (frame wire.Frame, ok bool) {
	var message wire.Message
	ok = json.Unmarshal(text, &message) == nil && message.Method == "obs.frame" && wire.DecodeInlineFrame(message.Params, &frame) == nil
	return frame, ok
}

func nextInline(t *testing.T, raw *rig.Raw, id uint16) wire.Frame {
	t.Helper()
	for ctx := rig.Context(t); ; {
		_, text, err := raw.Read(ctx)
		rig.Check(t, err)
		if frame, ok := inlineFrame(text); ok && frame.ChannelID == id {
			return frame
		}
	}
}

func TestSlowSubscriptionToStateStaysFresh(t *testing.T) {
	raw := start(t, wire.Streaming, "").Raw(wire.SessionOpen{
		Mode: wire.Streaming, Embodiment: "gripper_01", Subscribe: []wire.Subscription{{Channel: "gripper_state", RateHz: 1}},
	})
	rig.Check(t, raw.Call(wire.MethodSubmit, wire.Submit{
		ActionID: "a", Type: "follow_trajectory.gripper_01", Params: json.RawMessage(`{"points":[{"t_s":8,"positions_rad":[0.02]}]}`),
	}, nil))
	for range 6 {
		frame := nextInline(t, raw, raw.ChannelID("gripper_state"))
		if age := time.Duration(frame.SendTimeNS - frame.MonoTimeNS); age > 2*time.Second {
			t.Fatalf("frame %d is %v old", frame.Seq, age)
		}
	}
}

func TestTickFailsRatherThanLoseAFrame(t *testing.T) {
	raw := start(t, wire.Lockstep, "").Raw(wire.SessionOpen{Mode: wire.Lockstep, Embodiment: "arm_01", Subscribe: reading("proprio")})
	stream, _, err := rig.Dial(t, raw.Endpoint("ws").URL, raw.Ready.SessionToken)
	rig.Check(t, err)
	reached := *refusal(t, raw.Call("world.tick", map[string]any{"expected_tick": 0, "count": 1000}, nil), wire.CodeBusy).Data.Tick
	_ = refusal(t, raw.Call("world.tick", map[string]any{"expected_tick": reached}, nil), wire.CodeBusy)
	for want := uint64(1); want <= reached; {
		_, data, err := stream.Read(rig.Context(t))
		rig.Check(t, err)
		var frame wire.Frame
		if rig.Check(t, wire.DecodeFrame(data, &frame)); frame.Tick == want {
			want++
		} else if frame.Tick > 0 {
			t.Fatalf("got tick %d, want %d", frame.Tick, want)
		}
	}
	rig.Check(t, raw.Call("world.tick", map[string]any{"expected_tick": reached}, nil))
}

func TestClientTicksOnPastChannelsThatItsProgramNeverReads(t *testing.T) {
	instance := start(t, wire.Lockstep, "")
	for _, binding := range []string{"shm", "ws"} {
		session := instance.Connect(client.Options{Embodiments: []string{"arm_01"}, Binding: binding, Subscribe: []string{"proprio", "arm_state"}})
		rig.Must(session.Tick(rig.Context(t), 2000))(t)
		rig.Check(t, session.Close())
	}
}

func TestFailedHandshakeLeavesTheStreamAlone(t *testing.T) {
	raw := start(t, wire.Streaming, "").Raw(wire.SessionOpen{Mode: wire.Streaming, Subscribe: reading("proprio")})
	for _, url := range []string{raw.Endpoint("ws").URL, raw.Endpoint("webrtc").Signaling} {
		request := rig.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(url, "ws", "http", 1), nil))(t)
		request.Header = http.Header{
			"Authorization": {"Bearer " + raw.Ready.SessionToken}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"8"},
		}
		response := rig.Must(http.DefaultClient.Do(request))(t)
		if _ = response.Body.Close(); response.StatusCode != http.StatusBadRequest {
			t.Fatal(response.Status)
		}
		rig.Check(t, raw.Call(wire.MethodPing, wire.Ping{}, nil))
		for range 3 {
			nextInline(t, raw, raw.ChannelID("proprio"))
		}
	}
}

func TestNewSubscriptionIsNotOnAnEndpointThatListedTheOldOne(t *testing.T) {
	raw := start(t, wire.Streaming, "[network.binding.ws]\nchannels = [\"proprio\"]\n").Raw(wire.SessionOpen{Mode: wire.Streaming, Subscribe: reading("proprio")})
	_, _, err := rig.Dial(t, raw.Endpoint("ws").URL, raw.Ready.SessionToken)
	rig.Check(t, err)
	var result wire.SubscribeResult
	rig.Check(t, raw.Call("obs.unsubscribe", wire.Unsubscribe{Channels: []string{"proprio"}}, nil))
	rig.Check(t, raw.Call("obs.subscribe", wire.Subscribe{Channels: reading("proprio")}, &result))
	nextInline(t, raw, result.Granted[0].ChannelID)
}

// freeze opens a session, reads nothing for a while, and counts the frames from that time.
func freeze(t *testing.T, send func([]byte) error, receive func() ([]byte, error)) {
	rig.Check(t, send([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocol_versions":["0.1"],`+
		`"agent":{"name":"a","version":"0","vendor":"test"},"consumes_modalities":["proprio/json"]}}`)))
	rig.Check(t, send([]byte(`{"jsonrpc":"2.0","id":2,"method":"session.open","params":{"mode":"streaming","subscribe":[{"channel":"proprio"}]}}`)))
	next := func() wire.Frame {
		for {
			if frame, ok := inlineFrame(rig.Must(receive())(t)); ok {
				return frame
			}
		}
	}
	next()
	last := next()
	time.Sleep(2 * time.Second)
	old := 0
	for next().MonoTimeNS < last.MonoTimeNS+int64(time.Second) {
		old++
	}
	if old > 2 {
		t.Errorf("%d old frames", old)
	}
}

func TestFrozenAgentFindsFewOldFramesOnGRPCControl(t *testing.T) {
	instance := start(t, wire.Streaming, "")
	conn := rig.Must(grpc.DialControl(rig.Context(t), strings.Replace(instance.URL, "ws", "grpc", 1), instance.Token(), nil))(t)
	defer conn.Close()
	freeze(t, conn.Send, conn.Receive)
}

func TestFrozenAgentFindsFewOldFramesOnStdio(t *testing.T) {
	t.Parallel()
	cmd := (&rig.Instance{}).Command(rig.Binary(t), "run", "--stdio", "--listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "AWP_EDGE_STATE_DIR="+testenv.StateDir(t))
	in := rig.Must(cmd.StdinPipe())(t)
	out := bufio.NewReader(rig.Must(cmd.StdoutPipe())(t))
	rig.Spawn(t, cmd)
	freeze(t, func(message []byte) error {
		_, err := fmt.Fprintf(in, "%s\n", message)
		return err
	}, func() ([]byte, error) { return out.ReadBytes('\n') })
}

func TestEveryChannelOfAnEmbodimentMayBeAskedFor(t *testing.T) {
	for _, mode := range []wire.TimeModel{wire.Streaming, wire.Lockstep} {
		t.Run(string(mode), func(t *testing.T) {
			instance := start(t, mode, "")
			var manifest wire.Manifest
			observer := instance.Raw(wire.SessionOpen{Mode: mode})
			rig.Check(t, observer.Call("world.manifest", struct{}{}, &manifest))
			for _, e := range manifest.Embodiments {
				instance.Raw(wire.SessionOpen{Mode: mode, Embodiment: e.ID, Subscribe: reading(e.Channels...)})
			}
			for _, command := range manifest.CommandChannels {
				_ = refusal(t, observer.Call("obs.subscribe", wire.Subscribe{Channels: reading(command.ID)}, nil), wire.CodeForbidden)
			}
		})
	}
}

func TestTransferLeavesWhatTheOldHolderReads(t *testing.T) {
	instance := start(t, wire.Streaming, "")
	old := instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiments: []string{"arm_01", "gripper_01"}, Subscribe: reading("proprio")})
	var offer wire.TransferResult
	rig.Check(t, old.Call("session.transfer", struct{}{}, &offer))
	instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01", Takeover: true, TransferToken: offer.TransferToken})
	var result wire.SubscribeResult
	rig.Check(t, old.Call("obs.subscribe", wire.Subscribe{Channels: reading("arm_state")}, &result))
	if !slices.Contains(result.Granted, old.Ready.Granted.Channels[0]) {
		t.Fatalf("%+v", result.Granted)
	}
	nextInline(t, old, old.ChannelID("proprio"))
}
