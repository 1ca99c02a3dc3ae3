package bench

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/bindings"
	shmbinding "github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// A stand-in is the least world that the public clients will read a channel from. Its frames take the route
// between the servo or a camera and a policy, in which the gateway has no part once a channel is open.

var standInChannel = bindings.Channel{ID: 1, Name: "frames", Class: wire.LatestWins}

const (
	standInManifest = `{"protocol_version": %q, "world": {"name": "bench", "version": "1", "vendor": "awp-edge"}, "time_models": ["streaming"],
	"embodiments": [{"id": "none", "kind": "manipulator", "action_types": ["stop"], "channels": ["frames"]}],
	"observation_channels": [{"id": "frames", "modality": "tensor/raw", "rate_hz": 1000, "loss_class": "latest-wins", "schema": {"dtype": "uint8", "shape": [1]}}],
	"action_schemas": [{"type": "stop", "params_schema": {}, "duration": "instant", "preemption": "replace"}],
	"safety_policy": {"envelopes": [], "safe_state": {"behavior": "hold", "watchdog_ms": 60000}}}`
	standInReady = `{"session_id": "bench", "session_token": "a-token-that-nobody-checks", "reconnect_window_ms": 0, "heartbeat_interval_ms": 60000,
	"granted": {"channels": [{"channel": "frames", "rate_hz": 1000, "channel_id": 1}], "action_types": [], "admin": [], "envelopes": []},
	"stream_endpoints": [{"binding": "shm", "url": %q}, {"binding": "inline"}]}`
)

type standIn struct {
	writer *topic.Writer
	socket url.URL
}

// serveFrames starts a stand-in, and leaves its URL in the file at place.
func serveFrames(place string, geometry topic.Geometry, onClose func(func())) (send func(uint64) error, err error) {
	w := standIn{socket: url.URL{Scheme: "unix", Path: place + ".sock"}}
	if w.writer, err = topic.New(standInChannel.Name, geometry); err != nil {
		return nil, err
	}
	onClose(func() { _ = w.writer.Close() })
	frames, err := shmbinding.Listen(w.socket.Path, w)
	if err != nil {
		return nil, err
	}
	onClose(func() { _ = frames.Close() })
	control, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	onClose(func() { _ = control.Close() })
	go func() { _ = http.Serve(control, w) }()
	return publisher(w.writer), errors.Join(os.WriteFile(place+".new", []byte("ws://"+control.Addr().String()), 0o600), os.Rename(place+".new", place))
}

func (w standIn) Attach(string, string) (bindings.Attachment, error) {
	attachment := observerWorld{&directWorld{feeds: make(chan bindings.Feed, 1)}}
	attachment.feeds <- directFeed{standInChannel, w.writer}
	return attachment, nil
}

type observerWorld struct{ *directWorld }

func (observerWorld) Sinks() []bindings.Sink { return nil }

func (w standIn) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	conn, err := websocket.Accept(response, request, &websocket.AcceptOptions{Subprotocols: []string{"awp"}})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck
	for err == nil {
		var text []byte
		var call struct {
			ID     json.RawMessage
			Method string
			Params wire.Ping
		}
		if _, text, err = conn.Read(request.Context()); err == nil && json.Unmarshal(text, &call) == nil && call.ID != nil {
			answer := fmt.Appendf(nil, `{"jsonrpc": "2.0", "id": %s, "result": %s}`, call.ID, w.answer(call.Method, call.Params))
			err = conn.Write(request.Context(), websocket.MessageText, answer)
		}
	}
}

func (w standIn) answer(method string, ping wire.Ping) string {
	switch method {
	case wire.MethodInitialize:
		return fmt.Sprintf(standInManifest, wire.ProtocolVersion)
	case wire.MethodSessionOpen:
		return fmt.Sprintf(standInReady, w.socket.String())
	case wire.MethodPing:
		return fmt.Sprintf(`{"origin_ns": %d, "receive_ns": %d, "transmit_ns": %[2]d}`, ping.OriginNS, rt.Now())
	}
	return "{}"
}

// readFrames reads the stand-in at place as a Go policy does.
func readFrames(ctx context.Context, place, waiting string, onClose func(func())) (receive func() (uint64, error), err error) {
	address, err := os.ReadFile(place)
	for ; err != nil && ctx.Err() == nil; address, err = os.ReadFile(place) { // until it listens, or patience runs out
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	session, err := client.Connect(ctx, client.Options{
		URL: string(address), Token: "none", StateDir: place, Observer: true, Binding: "shm", Subscribe: []string{standInChannel.Name},
		Log: new(zerolog.Nop()),
	})
	if err != nil {
		return nil, err
	}
	frame := new(client.Frame)
	onClose(func() { frame.Release(); _ = session.Close() })
	channel, err := session.Channel(ctx, standInChannel.Name)
	if err != nil {
		return nil, err
	}
	if channel.Timed = waiting == "timed"; waiting == "spin" {
		channel.Spin = time.Hour
	}
	return func() (uint64, error) {
		if err := channel.Read(ctx, frame); err != nil {
			return 0, err
		}
		return binary.LittleEndian.Uint64(frame.Payload), nil
	}, nil
}
