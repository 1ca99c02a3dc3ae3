package replay

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/awp-edge/awp-edge/wire"
)

// agent makes the recorded calls, one at a time. It is the control.Transport of the replaying world.
type agent struct {
	toWorld   chan []byte
	responses chan *wire.Message
	closed    chan struct{}
	close     func()
	calls     int

	// Send alone uses these until the connection has ended.
	channels map[uint16]string
	frames   map[frame]bool
	history  history
}

func newAgent() *agent {
	a := &agent{
		toWorld: make(chan []byte), responses: make(chan *wire.Message, 1), closed: make(chan struct{}),
		channels: map[uint16]string{}, frames: map[frame]bool{}, history: history{},
	}
	a.close = sync.OnceFunc(func() { close(a.closed) })
	return a
}

func (a *agent) Receive() ([]byte, error) {
	select {
	case message := <-a.toWorld:
		return message, nil
	case <-a.closed:
		return nil, io.EOF
	}
}

func (a *agent) Close() error {
	a.close()
	return nil
}

// Send takes a message from the world.
func (a *agent) Send(text []byte) error {
	message := new(wire.Message)
	if err := json.Unmarshal(text, message); err != nil {
		return err
	}
	a.history.add(message)
	switch message.Method {
	case wire.MethodObsFrame:
		var f wire.Frame
		if err := wire.DecodeInlineFrame(message.Params, &f); err != nil {
			return err
		}
		sum := sha256.Sum256(f.Payload)
		a.frames[frame{a.channels[f.ChannelID], f.Tick, f.MonoTimeNS, hex.EncodeToString(sum[:])}] = true
	case wire.MethodPing:
		return a.tell(wire.Message{ID: message.ID, Result: json.RawMessage(`{"origin_ns":0,"receive_ns":0,"transmit_ns":0}`)})
	case "":
		a.learnChannels(message.Result)
		a.responses <- message
	}
	return nil
}

func (a *agent) learnChannels(result json.RawMessage) {
	var ready wire.SessionReady
	var subscribed wire.SubscribeResult
	// A result is at most one of the two.
	_, _ = json.Unmarshal(result, &ready), json.Unmarshal(result, &subscribed)
	for _, grant := range append(ready.Granted.Channels, subscribed.Granted...) {
		a.channels[grant.ChannelID] = grant.Channel
	}
}

var errHungUp = errors.New("the world closed the connection")

func (a *agent) tell(message wire.Message) error {
	message.JSONRPC = "2.0"
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	select {
	case a.toWorld <- text:
		return nil
	case <-a.closed:
		return errHungUp
	}
}

func (a *agent) call(ctx context.Context, method string, params json.RawMessage) (*wire.Message, error) {
	a.calls++
	if err := a.tell(wire.Message{ID: json.RawMessage(strconv.Itoa(a.calls)), Method: method, Params: params}); err != nil {
		return nil, err
	}
	select {
	case response := <-a.responses:
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-a.closed:
		if len(a.responses) > 0 {
			return <-a.responses, nil
		}
		return nil, errHungUp
	}
}
