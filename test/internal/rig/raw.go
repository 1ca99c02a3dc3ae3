package rig

import (
	"encoding/json"
	"net/http"
	"strconv"
	"testing"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

// Raw is a control connection with none of the client library's care, for sending
// what a good agent would not. It sends no heartbeat, so use it with Tolerant.
type Raw struct {
	*websocket.Conn
	Ready wire.SessionReady

	t      testing.TB
	lastID int
}

// Dial opens a WebSocket of the protocol, control or stream.
func Dial(t testing.TB, url, token string) (*websocket.Conn, *http.Response, error) {
	conn, response, err := websocket.Dial(Context(t), url, &websocket.DialOptions{
		Subprotocols: []string{"awp"}, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
	})
	if err == nil {
		conn.SetReadLimit(-1)
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response, err
}

// Raw opens a session.
func (i *Instance) Raw(open wire.SessionOpen) *Raw {
	i.t.Helper()
	r := i.RawAs(i.Token())
	Check(i.t, r.Call(wire.MethodSessionOpen, open, &r.Ready))
	return r
}

// RawAs connects with a token, and opens no session.
func (i *Instance) RawAs(token string) *Raw {
	i.t.Helper()
	conn, _, err := Dial(i.t, i.URL, token)
	Check(i.t, err)
	r := &Raw{Conn: conn, t: i.t}
	Check(i.t, r.Call(wire.MethodInitialize, wire.AgentManifest{
		ProtocolVersions:   []string{wire.ProtocolVersion},
		Agent:              wire.Identity{Name: "raw", Version: "0", Vendor: "test"},
		ConsumesModalities: []string{"proprio/json", "text/event+json", "servo/json", "image/raw", "image/jpeg", packed.StateModality, packed.SetpointModality},
	}, nil))
	return r
}

// Call sends a request and skips all that comes before its answer. It returns the world's refusal.
func (r *Raw) Call(method string, params, result any) error {
	r.t.Helper()
	r.lastID++
	request := wire.Message{JSONRPC: "2.0", ID: []byte(strconv.Itoa(r.lastID)), Method: method, Params: Must(json.Marshal(params))(r.t)}
	ctx := Context(r.t)
	Check(r.t, r.Write(ctx, websocket.MessageText, Must(json.Marshal(request))(r.t)))
	for {
		_, data, err := r.Read(ctx)
		Check(r.t, err)
		var message wire.Message
		Check(r.t, json.Unmarshal(data, &message))
		switch {
		case message.Method != "" || string(message.ID) != string(request.ID):
		case message.Error != nil:
			return message.Error
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

// Endpoint is the session's endpoint for a binding.
func (r *Raw) Endpoint(binding string) wire.StreamEndpoint {
	r.t.Helper()
	for _, endpoint := range r.Ready.StreamEndpoints {
		if endpoint.Binding == binding {
			return endpoint
		}
	}
	r.t.Fatalf("no %s among %+v", binding, r.Ready.StreamEndpoints)
	return wire.StreamEndpoint{}
}

// ChannelID is the session's id for a granted channel.
func (r *Raw) ChannelID(name string) uint16 {
	r.t.Helper()
	for _, grant := range r.Ready.Granted.Channels {
		if grant.Channel == name {
			return grant.ChannelID
		}
	}
	r.t.Fatalf("no %s among %+v", name, r.Ready.Granted.Channels)
	return 0
}
