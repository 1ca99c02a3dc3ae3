package fanout

import (
	"fmt"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/wire"
)

// maxStrays bounds a session's records of stray frames, which any observer can send. The log counts further ones as lost.
const maxStrays = 1000

// CommandConfig declares a command channel.
type CommandConfig struct {
	Name            string
	Class           wire.LossClass
	MaxPayloadBytes int
	// Put takes a frame, already audited, on its connection's goroutine or the control thread.
	// It never blocks and does not keep the payload. An error ends a stream connection.
	Put func(session *Session, frame *wire.Frame) error
	// AddWriter, if set, lets the consumer read an agent's slot itself. It runs on the
	// binding's goroutine. Report each frame so read with Session.AuditCommand.
	AddWriter func(session *Session, port topic.Port) (remove func(), err error)
}

// AddCommand declares a command channel.
func (h *Hub) AddCommand(config CommandConfig) { h.commands[config.Name] = &config }

// command is one command channel of one session.
type command struct {
	session *Session
	config  *CommandConfig
	routing struct { // under Hub.routing
		id      uint16
		granted bool
		binding string // of the last frame
		direct  bool
		// moved is set once a stream connection has carried it. It then stays off the control channel (AWP-TRN-012).
		moved   bool
		dropped uint64
		meter   meter
	}
}

func (c *command) channel() bindings.Channel {
	return bindings.Channel{ID: c.routing.id, Name: c.config.Name, Class: c.config.Class, MaxPayloadBytes: c.config.MaxPayloadBytes}
}

func (c *command) grant() Grant { return Grant{ID: c.routing.id, Name: c.config.Name} }

// grantCommand reports whether the grant names a command channel.
func (s *Session) grantCommand(grant Grant) bool {
	config := s.hub.commands[grant.Name]
	if config == nil {
		return false
	}
	c := s.routing.commands[grant.Name]
	if c == nil {
		c = &command{session: s, config: config}
		s.routing.commands[grant.Name], c.routing.binding = c, Inline
	}
	c.routing.id, c.routing.granted = grant.ID, true
	return true
}

func (s *Session) command(name string) *command {
	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	return s.routing.commands[name]
}

// Command takes an inline frame on the named command channel, and returns what its Put does.
func (s *Session) Command(name string, frame *wire.Frame) error {
	c := s.command(name)
	if c == nil {
		return fmt.Errorf("the session has no command channel %q", name)
	}
	return c.put(Inline, nil, frame)
}

// AuditCommand records a frame that the consumer read from the agent's slot at a monotonic time,
// with an optional verdict. Call it within 50 ms, even if the session has closed since.
func (s *Session) AuditCommand(name string, frame *wire.Frame, readNS int64, verdict string) {
	s.hub.routing.Lock()
	c := s.routing.commands[name]
	if c == nil {
		s.hub.routing.Unlock()
		return
	}
	record := audit.Frame{Header: *frame, Channel: name, Binding: c.routing.binding, Verdict: verdict}
	record.Header.ChannelID = c.routing.id
	c.routing.meter.count(readNS - s.originNS - frame.MonoTimeNS)
	s.hub.routing.Unlock()
	record.Digest = s.hub.config.Audit.Digest(frame.Payload)
	s.log.Frame(readNS-s.originNS, audit.FromAgent, record)
}

// Stray audits a frame on a channel id that takes none (AWP-AUD-001).
func (s *Session) Stray(binding string, frame *wire.Frame) {
	if s.strays.Add(1) > maxStrays {
		s.log.Lost(1)
		return
	}
	s.log.Frame(s.hub.NowNS()-s.originNS, audit.FromAgent,
		audit.Frame{Header: *frame, Binding: binding, Verdict: "not_granted", Digest: s.hub.config.Audit.Digest(frame.Payload)})
}

// AuditLost records that as many frames may have been read from the agent's slot unseen.
func (s *Session) AuditLost(frames uint64) { s.log.Lost(frames) }

func (c *command) put(binding string, via *attachment, frame *wire.Frame) error {
	s := c.session
	record := audit.Frame{Header: *frame, Channel: c.config.Name, Binding: binding}
	var err error

	s.hub.routing.Lock()
	now := s.clockNS()
	switch {
	case s.routing.closedNS != 0 || via != nil && via.routing.ended:
		record.Verdict, err = "closed", bindings.ErrClosed
	case len(frame.Payload) > c.config.MaxPayloadBytes:
		record.Verdict = "too_large"
		err = fmt.Errorf("%w: channel %s takes %d bytes", bindings.ErrFrameTooLarge, c.config.Name, c.config.MaxPayloadBytes)
	case !c.routing.granted:
		record.Verdict = "not_granted"
	case via == nil && c.routing.moved:
		record.Verdict = "moved"
	default:
		c.routing.binding, c.routing.direct = binding, false
		c.routing.meter.count(now - frame.MonoTimeNS)
	}
	if record.Verdict != "" {
		c.routing.dropped++
	}
	s.hub.routing.Unlock()

	record.Digest = s.hub.config.Audit.Digest(frame.Payload)
	s.log.Frame(now, audit.FromAgent, record)
	if record.Verdict != "" {
		return err
	}
	return c.config.Put(s, frame)
}

// sink is a command channel on one stream connection.
type sink struct {
	command    *command
	attachment *attachment
	channel    bindings.Channel
}

var _ topic.DirectSink = (*sink)(nil)

func (k *sink) Channel() bindings.Channel { return k.channel }

func (k *sink) Put(frame *wire.Frame) error {
	return k.command.put(k.attachment.binding, k.attachment, frame)
}

func (k *sink) AddWriter(port topic.Port) (remove func(), ok bool, err error) {
	c := k.command
	if c.config.AddWriter == nil {
		return nil, false, nil
	}
	c.session.hub.routing.Lock()
	c.routing.binding, c.routing.direct = k.attachment.binding, true
	c.session.hub.routing.Unlock()
	remove, err = c.config.AddWriter(c.session, port)
	return remove, err == nil, err
}
