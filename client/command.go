package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// commandChannel outlives the streams that use it, since its seq rises for the whole session.
type commandChannel struct {
	info  bindings.Channel
	route atomic.Pointer[commandRoute] // nil for inline

	mu     sync.Mutex
	frame  wire.Frame
	buffer []byte
}

type commandRoute struct {
	sender bindings.Sender
	stream *streamConn
}

func (c *commandChannel) move(ctx context.Context, stream *streamConn) error {
	if !stream.carries(c.info) {
		return nil
	}
	sender, err := stream.conn.Sender(ctx, c.info)
	if err != nil {
		return fmt.Errorf("%s: channel %s: %w", stream.name(), c.info.Name, err)
	}
	c.route.Store(&commandRoute{sender, stream})
	return nil
}

// Stream is a streaming action, which follows setpoints until it is cancelled
// or they stop coming.
type Stream struct {
	*Action
	command *commandChannel
	dropped atomic.Uint64
}

// Stream submits a streaming action and returns when it executes.
// Send the first setpoint within the action type's watchdog_ms.
func (s *Session) Stream(ctx context.Context, request Request) (*Stream, error) {
	streams, err := s.streams(ctx, []Request{request})
	if err != nil {
		return nil, err
	}
	return streams[0], nil
}

func (s *Session) commandOf(ctx context.Context, request Request) (*commandChannel, error) {
	declared, err := s.findActionType(request.Type)
	if err != nil {
		return nil, err
	}
	if _, err := s.performer(request); err != nil {
		return nil, err
	}
	// Over shm, an action follows only the slot that existed when it began.
	var command *commandChannel
	var stream *streamConn
	if err := s.until(ctx, func() bool {
		command, stream = s.commands[declared.CommandChannel], s.stream
		return s.link.ctx.Err() == nil && !s.attaching
	}); err != nil {
		return nil, err
	}
	if command == nil {
		return nil, fmt.Errorf("%s has no command channel in this session", request.Type)
	}
	if s.options.Binding != "" && stream != nil && !stream.carries(command.info) {
		return nil, fmt.Errorf("the world does not carry channel %s on %s", command.info.Name, stream.name())
	}
	return command, nil
}

// streams starts streaming actions together. All the results have the one Action.
func (s *Session) streams(ctx context.Context, requests []Request) (started []*Stream, err error) {
	for _, request := range requests {
		command, err := s.commandOf(ctx, request)
		if err != nil {
			return nil, err
		}
		started = append(started, &Stream{command: command})
	}
	action, err := s.submitTogether(ctx, requests)
	if err != nil {
		return nil, err
	}
	s.activity.waiting.Add(1)
	defer s.activity.waiting.Add(-1)
	starting := func(a *Action) bool { return a.status.State != wire.Executing && !isClosed(a.done) }
	if err := s.until(ctx, func() bool { return !slices.ContainsFunc(action.members(), starting) }); err != nil {
		action.abandon()
		return nil, err
	}
	for _, stream := range started {
		stream.Action = action
	}
	if err := started[0].ended(); err != nil {
		return nil, err
	}
	return started, nil
}

// ErrStopped reports a setpoint for a stream that the policy has cancelled.
var ErrStopped = errors.New("the stream was stopped")

func (t *Stream) ended() error {
	switch {
	case t.withdrawn.Load():
		return ErrStopped
	case t.parts != nil && slices.ContainsFunc(t.parts, func(part *Action) bool { return part.withdrawn.Load() || isClosed(part.done) }):
		return cmp.Or(t.cause(), ErrStopped)
	case !isClosed(t.done):
		return nil
	case t.err == nil:
		return ErrStopped
	}
	return t.err
}

// Send sends one setpoint, and does not keep the payload. Once the action has
// ended, the error says why. Over shm it allocates nothing, and blocks only on a full reliable channel.
func (t *Stream) Send(payload []byte) error {
	if err := t.ended(); err != nil {
		return err
	}
	s, c := t.session, t.command
	s.KeepAlive()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frame = wire.Frame{ChannelID: c.info.ID, Flags: wire.Keyframe, Seq: c.frame.Seq + 1, MonoTimeNS: s.Now(), Payload: payload}
	if route := c.route.Load(); route != nil {
		err := route.sender.Send(s.ctx, &c.frame)
		if err == nil || !errors.Is(err, bindings.ErrClosed) && !isClosed(route.stream.conn.Done()) {
			return err
		}
	} else if l := s.linkNow(); l.ctx.Err() == nil && oneOf(s.options.Binding, "", inline) && !s.attachingNow() {
		c.buffer = wire.AppendInlineFrame(c.buffer[:0], wire.MethodCmdFrame, &c.frame)
		l.write(c.buffer)
		return nil
	}
	if t.dropped.Add(1); c.info.Class == wire.Reliable {
		return fmt.Errorf("channel %s is reconnecting, and the frame was not sent", c.info.Name)
	}
	return nil
}

// attachingNow is true between two stream connections, when the world ignores inline commands.
func (s *Session) attachingNow() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attaching
}

// lastSeq is of the last frame sent on a command channel, or 0.
func (s *Session) lastSeq(channel string) uint64 {
	s.mu.Lock()
	command := s.commands[channel]
	s.mu.Unlock()
	if command == nil {
		return 0
	}
	return (&Stream{command: command}).Seq()
}

// Seq is the sequence number of the last setpoint sent.
func (t *Stream) Seq() uint64 {
	t.command.mu.Lock()
	defer t.command.mu.Unlock()
	return t.command.frame.Seq
}

// Dropped counts the setpoints that were not sent because a connection was down.
// The world's watchdog ends the action if that lasts.
func (t *Stream) Dropped() uint64 { return t.dropped.Load() }

// Binding names what carries the setpoints at the moment.
func (t *Stream) Binding() string {
	if route := t.command.route.Load(); route != nil {
		return route.stream.name()
	}
	return inline
}
