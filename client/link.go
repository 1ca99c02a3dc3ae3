package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/wire"
)

var (
	errLinkLost     = errors.New("the control connection was lost")
	errGoodbye      = errors.New("the session was closed in good order")
	errIntegerRange = errors.New("an integer is beyond the protocol's limit of 2^53-1")
)

// link is JSON-RPC on one control connection. A session outlives its links.
type link struct {
	transport transport
	notified  func(method string, params json.RawMessage) error
	heardNS   atomic.Int64 // agent clock at the last message
	pinging   sync.Mutex   // keeps origin_ns rising on the wire

	ctx    context.Context // ends with the connection; its cause says why
	cancel context.CancelCauseFunc
	closed sync.Once

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]*reply
}

// reply is the answer to one request.
type reply struct {
	// take, if set, runs on the reader before any later message, even when nobody waits any more.
	take   func(result json.RawMessage) error
	ready  chan struct{}
	result json.RawMessage
	err    error
}

func newLink(t transport, notified func(string, json.RawMessage) error) *link {
	l := &link{transport: t, notified: notified, pending: map[uint64]*reply{}}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	go l.readAll()
	return l
}

// drop closes the connection, and returns once it is closed.
func (l *link) drop(cause error) {
	l.closed.Do(func() {
		if errors.Is(cause, errIntegerRange) { // AWP-CTL-009
			l.start(wire.MethodSessionClose, nil, nil)
		}
		l.transport.close(cause)
		l.cancel(fmt.Errorf("%w: %w", errLinkLost, cause))
	})
}

func (l *link) send(message wire.Message, params any) (err error) {
	message.JSONRPC = "2.0"
	if message.Method != "" {
		if params == nil {
			params = struct{}{}
		}
		if message.Params, err = json.Marshal(params); err != nil {
			return err
		}
	}
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if hasOversizedInteger(data) {
		return errors.New("an integer in the params is beyond the protocol's limit of 2^53-1")
	}
	l.write(data)
	return nil
}

// write leaves a failure to the reader, which first takes what has arrived.
func (l *link) write(data []byte) { _ = l.transport.write(data) }

func (l *link) notify(method string, params any) error {
	return l.send(wire.Message{Method: method}, params)
}

func (l *link) start(method string, params any, take func(json.RawMessage) error) *reply {
	r := &reply{take: take, ready: make(chan struct{})}
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.pending[id] = r
	l.mu.Unlock()
	if err := l.send(wire.Message{ID: strconv.AppendUint(nil, id, 10), Method: method}, params); err != nil && l.claim(id) != nil {
		r.err = err
		close(r.ready)
	}
	return r
}

func (l *link) claim(id uint64) *reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.pending[id]
	delete(l.pending, id)
	return r
}

func (l *link) await(ctx context.Context, r *reply) (json.RawMessage, error) {
	select {
	case <-r.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-l.ctx.Done():
		if !isClosed(r.ready) {
			return nil, context.Cause(l.ctx)
		}
	}
	return r.result, r.err
}

func (l *link) call(ctx context.Context, method string, params any, take func(json.RawMessage) error) (json.RawMessage, error) {
	return l.await(ctx, l.start(method, params, take))
}

// taking adapts a function of a decoded result to reply.take.
func taking[T any](take func(*T) error) func(json.RawMessage) error {
	return func(data json.RawMessage) error {
		var value T
		if err := json.Unmarshal(data, &value); err != nil {
			return fmt.Errorf("the world sent a malformed message: %w", err)
		}
		return take(&value)
	}
}

func (l *link) readAll() {
	for {
		data, err := l.transport.read()
		if err == nil {
			err = l.receive(data)
		}
		if err != nil {
			l.drop(err)
			return
		}
	}
}

func (l *link) receive(data []byte) error {
	now := agentNow()
	l.heardNS.Store(now)
	var message wire.Message
	if err := json.Unmarshal(data, &message); err != nil {
		return fmt.Errorf("the world sent a malformed message: %w", err)
	}
	isRequest := message.Method != "" && message.ID != nil
	switch {
	case hasOversizedInteger(data):
		if isRequest {
			_ = l.send(wire.Message{ID: message.ID, Error: wire.Errorf(wire.CodeIntegerRange, "%v", errIntegerRange)}, nil)
		}
		return errIntegerRange
	case isRequest:
		return l.send(answer(&message, now), nil)
	case message.Method != "":
		return l.notified(message.Method, message.Params)
	}
	id, _ := strconv.ParseUint(string(message.ID), 10, 64)
	r := l.claim(id)
	if r == nil {
		if message.Error != nil { // of a message that the world could not read, so its sender would wait for ever
			return message.Error
		}
		return nil
	}
	if r.result = message.Result; message.Error != nil {
		r.err = message.Error
	} else if r.take != nil {
		r.err = r.take(message.Result)
	}
	close(r.ready)
	return nil
}

func answer(request *wire.Message, receivedNS int64) wire.Message {
	response := wire.Message{ID: request.ID}
	var ping wire.Ping
	switch {
	case request.Method != wire.MethodPing:
		response.Error = wire.Errorf(wire.CodeMethodNotFound, "an agent answers only ping")
	case json.Unmarshal(request.Params, &ping) != nil:
		response.Error = wire.Errorf(wire.CodeInvalidParams, "origin_ns must be an integer")
	default:
		response.Result, _ = json.Marshal(wire.PingResult{OriginNS: ping.OriginNS, ReceiveNS: receivedNS, TransmitNS: agentNow()})
	}
	return response
}

// hasOversizedInteger looks through valid JSON for an integer beyond wire.MaxInteger.
func hasOversizedInteger(data []byte) bool {
	isDigit := func(i int) bool { return i < len(data) && '0' <= data[i] && data[i] <= '9' }
	for i := 0; i < len(data); i++ {
		if data[i] == '"' {
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			continue
		}
		if !isDigit(i) {
			continue
		}
		start, whole := i, true
		for ; isDigit(i) || i < len(data) && oneOf(data[i], '.', 'e', 'E', '+', '-'); i++ {
			whole = whole && isDigit(i)
		}
		if whole && i-start >= 16 {
			if value, err := strconv.ParseUint(string(data[start:i]), 10, 64); err != nil || value > wire.MaxInteger {
				return true
			}
		}
	}
	return false
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
