package world

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

type connection struct {
	id      ConnID
	role    Role
	agent   *wire.AgentManifest // nil before initialize
	session *session
	// greeting is the initialize request and its response, for the log of a session to come.
	greeting            [2][]byte
	heardNS, nextPingNS int64
	pings               int64
	// parting is the close that follows the end of the session. Nothing is read meanwhile.
	parting *parting
	gone    bool
}

type parting struct {
	code   int
	reason string
}

// request is a call that awaits its response.
type request struct {
	conn *connection
	id   json.RawMessage
}

// call is a request as its handler gets it. Text, the whole message, is lent.
type call struct {
	request
	params json.RawMessage
	text   []byte
}

var empty = json.RawMessage("{}")

// Connect adds an authenticated control connection.
func (m *Machine) Connect(now int64, id ConnID, role Role) {
	m.input(now, func() {
		c := &connection{id: id, role: role, heardNS: m.now}
		m.connections = append(m.connections, c)
		m.connByID[id] = c
		m.wakeAt(m.now + m.silenceLimit(c))
		if m.shutdown {
			m.hangUp(c, closeGoingAway, "world_shutdown")
		}
	})
}

// Disconnect reports a connection lost. One that the machine has closed is ignored.
func (m *Machine) Disconnect(now int64, id ConnID) {
	m.input(now, func() {
		if c := m.connByID[id]; c != nil {
			m.forget(c, "connection_lost")
		}
	})
}

// Receive handles one message. It does not keep the text.
func (m *Machine) Receive(now int64, id ConnID, text []byte) {
	if len(m.inputs) > 0 {
		text = bytes.Clone(text)
	}
	m.input(now, func() {
		if c := m.connByID[id]; c != nil && c.parting == nil {
			m.receive(c, text)
		}
	})
}

func (m *Machine) receive(c *connection, text []byte) {
	c.heardNS = m.now
	msg, refusal := parse(text)
	if refusal != nil {
		if c.session != nil {
			m.audit(c.session, FromAgent, text)
		}
		// A response's id is ours, and an id beyond the integer range may not be sent back.
		if msg.Method == nil || checkShape(msg.ID) != nil {
			msg.ID = nil
		}
		m.fail(request{c, msg.ID}, refusal)
		if refusal.Code == wire.CodeIntegerRange {
			m.expel(c, refusal.Code)
		}
		return
	}
	s := c.session
	if s != nil && msg.Method != nil && *msg.Method != wire.MethodWhy {
		s.drivenNS = m.now // a pong proves a library alive, and a question may be any thread's
	}
	if s != nil && msg.Method != nil && msg.ID == nil && *msg.Method == wire.MethodCmdFrame {
		m.commandFrame(s, msg.Params, text)
		return
	}
	if s != nil {
		m.audit(s, FromAgent, text)
	}
	if msg.Method != nil && msg.ID == nil && *msg.Method == wire.MethodEStop {
		m.engageEStop(c, msg.Params) // a caller that wants no answer still wants the stop
	}
	if msg.Method == nil || msg.ID == nil {
		return // pongs and obs.report ask for nothing
	}
	r := call{request{c, msg.ID}, msg.Params, text}
	if refusal := m.dispatch(*msg.Method, r); refusal != nil {
		m.fail(r.request, refusal)
	}
}

// expel ends a connection and its session for a breach of the protocol.
func (m *Machine) expel(c *connection, code wire.Code) {
	m.part(c, "protocol_error", parting{closeProtocolError, code.String()})
}

// part closes the connection's session, if it has one, and then the connection.
func (m *Machine) part(c *connection, cause string, p parting) {
	if c.session == nil {
		m.hangUp(c, p.code, p.reason)
		return
	}
	c.parting = &p
	m.beginClose(c.session, cause)
}

func (m *Machine) hangUp(c *connection, code int, reason string) {
	m.forget(c, "connection_lost")
	m.gateway.Close(c.id, code, reason)
}

func (m *Machine) forget(c *connection, cause string) {
	c.gone = true
	delete(m.connByID, c.id)
	m.connections = without(m.connections, c)
	if s := c.session; s != nil {
		c.session = nil
		m.suspend(s, cause)
	}
}

func (m *Machine) send(c *connection, text []byte) {
	if c.gone {
		return
	}
	m.gateway.Send(c.id, text)
	if c.session != nil {
		m.audit(c.session, FromWorld, text)
	}
}

func (m *Machine) audit(s *session, from Direction, text []byte) {
	m.gateway.Audit(&s.Session, m.sessionClock(s), from, text)
}

func (m *Machine) reply(r request, result any) { m.respond(r, `,"result":`, result) }

func (m *Machine) fail(r request, refusal *wire.Error) { m.respond(r, `,"error":`, refusal) }

func (m *Machine) respond(r request, member string, value any) {
	id := r.id
	if id == nil {
		id = json.RawMessage("null")
	}
	m.scratch = append(append(m.scratch[:0], `{"jsonrpc":"2.0","id":`...), id...)
	m.scratch = append(append(append(m.scratch, member...), encode(value)...), '}')
	m.send(r.conn, m.scratch)
}

// notification returns bytes of its own, which a session may retain.
func notification(method string, params any) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0","method":"`), []byte(method), []byte(`","params":`), encode(params), []byte("}"))
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// appendNewest appends an item, and drops the oldest of a list that is at its limit.
func appendNewest[T any](list []T, item T, limit int) []T {
	if len(list) >= limit {
		list = dropOldest(list, 1)
	}
	return append(list, item)
}

// dropOldest takes constant time per item, and lets go of what the items point to.
func dropOldest[T any](list []T, count int) []T {
	clear(list[:count])
	return list[count:]
}
