package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/grpc"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/bindings/webtransport"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/wire"
)

const inline = "inline"

type streamBinding struct {
	dial bindings.Dialer
	// mapped means that frames lie in shared memory, so nothing sees them before the policy does.
	mapped bool
}

// streamBindings has every stream binding that this client speaks.
var streamBindings = map[string]streamBinding{
	"shm":          {dial: shm.Dial, mapped: true},
	"webrtc":       {dial: webrtc.Dial},
	"webtransport": {dial: webtransport.Dial},
	"grpc":         {dial: grpc.Dial},
	"ws":           {dial: ws.Dial},
}

// streamConn is the session's one stream connection. Nil stands for inline.
type streamConn struct {
	conn     bindings.Conn
	binding  streamBinding
	endpoint wire.StreamEndpoint
}

func (c *streamConn) name() string {
	if c == nil {
		return inline
	}
	return c.endpoint.Binding
}

func (c *streamConn) carries(channel bindings.Channel) bool {
	return c != nil && (c.endpoint.Channels == nil || slices.Contains(c.endpoint.Channels, channel.ID))
}

// Binding names the session's way of carrying frames at the moment. A channel that
// the world does not offer on it stays inline; Channel.Binding tells.
func (s *Session) Binding() string { return s.streamNow().name() }

func (s *Session) streamNow() *streamConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stream
}

// dialTimeout bounds the try of one endpoint, so that a blocked port costs no more.
const dialTimeout = 5 * time.Second

// attach moves the channels to the first of the world's endpoints that works.
// It fails only if that is not the binding insisted on.
func (s *Session) attach(ctx context.Context) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.attaching = false
		s.announceLocked()
	}()
	insisted := s.options.Binding
	var offered []string
	var failures error
	for _, endpoint := range s.readyNow().StreamEndpoints {
		offered = append(offered, endpoint.Binding)
		binding, known := streamBindings[endpoint.Binding]
		if !known || !oneOf(insisted, "", endpoint.Binding) {
			continue
		}
		err := s.attachTo(ctx, &streamConn{binding: binding, endpoint: endpoint})
		if failures = errors.Join(failures, err); err == nil {
			break
		}
	}
	switch actual := s.Binding(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case oneOf(insisted, "", actual):
		if failures != nil {
			s.log.Warn().Str("because", failures.Error()).Msgf("frames fall back to %s", actual)
		}
		return nil
	case failures == nil:
		return fmt.Errorf("binding %s is required, but the world offers only %v", insisted, offered)
	}
	return fmt.Errorf("binding %s is required: %w", insisted, failures)
}

func (s *Session) attachTo(ctx context.Context, stream *streamConn) (err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	options := bindings.DialOptions{SessionToken: s.readyNow().SessionToken, TLS: s.options.TLS}
	if !s.lockstep {
		options.OnArrival = func(frame *wire.Frame) {
			if channel := s.channelByID(frame.ChannelID); channel != nil {
				channel.delivery.add(frame, agentNow(), &s.clock)
			}
		}
	}
	endpoint, ours := stream.endpoint, false
	if stream.binding.mapped {
		endpoint.URL, ours = s.address.frameSocket(endpoint.URL)
	}
	s.routing.Lock()
	defer s.routing.Unlock()
	if stream.conn, err = stream.binding.dial(ctx, endpoint, options); err != nil {
		return fmt.Errorf("%s: %w", stream.name(), err)
	}
	if ours {
		s.sharesDirectory.Store(true)
	}
	if local, ok := stream.conn.(interface{ ClockOriginNS() int64 }); ok && !s.lockstep {
		s.clock.setOrigin(local.ClockOriginNS())
	}
	s.mu.Lock()
	s.stream = stream
	channels, commands := slices.Collect(maps.Values(s.channels)), slices.Collect(maps.Values(s.commands))
	s.mu.Unlock()
	for _, channel := range channels {
		err = errors.Join(err, s.move(ctx, stream, channel))
	}
	for _, command := range commands {
		err = errors.Join(err, command.move(ctx, stream))
	}
	if err != nil {
		s.detach(stream)
	}
	return err
}

// moveLate moves a channel that was subscribed after the stream was attached.
func (s *Session) moveLate(ctx context.Context, channel *Channel) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	s.routing.Lock()
	defer s.routing.Unlock()
	stream := s.streamNow()
	if stream == nil || channel.route.Load().stream == stream {
		return nil
	}
	if err := s.move(ctx, stream, channel); err != nil && !isClosed(stream.conn.Done()) {
		return err
	}
	return nil // or the next stream takes it
}

func (s *Session) move(ctx context.Context, stream *streamConn, channel *Channel) error {
	if !stream.carries(channel.info) {
		if s.options.Binding != "" {
			return fmt.Errorf("the world does not carry channel %s on %s", channel.info.Name, stream.name())
		}
		s.log.Info().Msgf("channel %s stays inline, since the world does not carry it on %s", channel.info.Name, stream.name())
		return nil
	}
	receiver, err := stream.conn.Receiver(ctx, channel.info)
	if err != nil {
		return fmt.Errorf("%s: channel %s: %w", stream.name(), channel.info.Name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &route{receiver: receiver, stream: stream}
	if old := channel.route.Load(); s.lockstep {
		// Tick has to see frames that the policy has not read yet.
		next.receiver, next.inbox = old.receiver, old.inbox
		go pump(s.ctx, receiver, channel)
	}
	channel.moveLocked(next)
	return nil
}

func pump(ctx context.Context, from bindings.Receiver, to *Channel) {
	var received bindings.Received
	defer received.Release()
	for from.Receive(ctx, 0, &received) == nil {
		to.deliver(&received.Frame)
	}
}

// detach closes the stream and listens inline again. The caller holds routing.
func (s *Session) detach(stream *streamConn) {
	s.mu.Lock()
	s.stream, s.attaching = nil, true
	for _, channel := range s.channels {
		if old := channel.route.Load(); old.stream == stream && s.lockstep {
			channel.moveLocked(&route{receiver: old.receiver, inbox: old.inbox})
		} else if old.stream == stream {
			channel.moveLocked(channel.inlineRoute())
		}
	}
	for _, command := range s.commands {
		command.route.Store(nil)
	}
	s.mu.Unlock()
	_ = stream.conn.Close()
}

// keepAttached reconnects lost streams (AWP-TRN-010), and returns when the link is lost.
func (s *Session) keepAttached(l *link) {
	for {
		stream := s.streamNow()
		if stream == nil {
			<-l.ctx.Done()
			return
		}
		select {
		case <-stream.conn.Done():
		case <-l.ctx.Done():
		}
		lost := stream.conn.Err()
		s.routing.Lock()
		s.detach(stream)
		s.routing.Unlock()
		if errors.Is(lost, wire.ErrFrameIntegerRange) {
			l.drop(errIntegerRange)
		}
		// The pause lets the control channel say first if the whole session is over.
		if !sleep(l.ctx, reattachPause) || s.closing.Load() {
			<-l.ctx.Done()
			return
		}
		s.log.Warn().Err(lost).Msgf("the %s stream was lost; reconnecting", stream.name())
		if err := s.attach(l.ctx); err != nil || s.streamNow() == nil {
			// A world sends inline again only after a resumption.
			l.drop(fmt.Errorf("no stream could be reconnected: %w", errors.Join(lost, err)))
		}
	}
}

const reattachPause = 20 * time.Millisecond
