package world

import (
	"bytes"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// need is how far a connection must have come to call a method.
type need uint8

const (
	needNothing need = iota
	needInitialize
	needSession
	needOpenSession // one that is not closing
)

// A handler that returns nil has replied, or keeps the request to reply later.
type method struct {
	need   need
	handle func(*Machine, call) *wire.Error
}

var methods = map[string]method{
	wire.MethodInitialize:      {needNothing, (*Machine).initialize},
	wire.MethodEStop:           {needNothing, (*Machine).requestEStop},
	wire.MethodEStopRelease:    {needNothing, (*Machine).requestRelease},
	wire.MethodManifest:        {needInitialize, (*Machine).sendManifest},
	wire.MethodPing:            {needInitialize, (*Machine).ping},
	wire.MethodSessionOpen:     {needInitialize, (*Machine).openSession},
	wire.MethodSessionResume:   {needInitialize, (*Machine).resumeSession},
	wire.MethodApprovalRespond: {needInitialize, (*Machine).decide},
	wire.MethodSessionClose:    {needSession, (*Machine).closeSession},
	wire.MethodActionStatus:    {needSession, (*Machine).pullStatus},
	wire.MethodWhy:             {needSession, (*Machine).sendWhy},
	wire.MethodSessionTransfer: {needOpenSession, (*Machine).offerTransfer},
	wire.MethodSubscribe:       {needOpenSession, (*Machine).subscribe},
	wire.MethodUnsubscribe:     {needOpenSession, (*Machine).unsubscribe},
	wire.MethodSubmit:          {needOpenSession, (*Machine).submit},
	wire.MethodCancel:          {needOpenSession, (*Machine).cancel},
	wire.MethodTaskUpdate:      {needOpenSession, (*Machine).updateTask},
	wire.MethodEpisode:         {needOpenSession, (*Machine).markEpisode},
	wire.MethodTick:            {needOpenSession, (*Machine).requestTick},
	wire.MethodReset:           {needOpenSession, (*Machine).requestReset},
	wire.MethodSnapshot:        {needOpenSession, (*Machine).requestSnapshot},
	wire.MethodRestore:         {needOpenSession, (*Machine).requestRestore},
}

func (m *Machine) dispatch(name string, r call) *wire.Error {
	method, known := methods[name]
	switch c := r.conn; {
	case !known || !m.offers(name):
		return refuse(wire.CodeMethodNotFound, "%s", name)
	case method.need >= needInitialize && c.agent == nil:
		return refuse(wire.CodeInvalidRequest, "call initialize first")
	case method.need >= needSession && c.session == nil:
		return refuse(wire.CodeInvalidRequest, "this connection has no session")
	case method.need == needOpenSession && c.session.closing != "":
		return refuse(wire.CodeSessionExpired, "the session is closing")
	}
	return method.handle(m, r)
}

// offers is false for the methods of a capability that the manifest lacks.
func (m *Machine) offers(name string) bool {
	switch name {
	case wire.MethodTaskUpdate:
		return m.manifest.Capabilities.Task
	case wire.MethodSnapshot, wire.MethodRestore:
		return m.manifest.Capabilities.Snapshot
	}
	return true
}

func (m *Machine) initialize(r call) *wire.Error {
	var agent wire.AgentManifest
	if refusal := decode(r.params, &agent); refusal != nil {
		return refusal
	}
	switch c := r.conn; {
	case c.session != nil:
		return refuse(wire.CodeSessionExists, "initialize comes before the session")
	case len(agent.ProtocolVersions) == 0 || len(agent.ConsumesModalities) == 0 || agent.Agent.Name == "" || agent.MaxObsRateHz < 0:
		return refuse(wire.CodeInvalidParams, "protocol_versions, agent and consumes_modalities are required, and max_obs_rate_hz is positive")
	case !slices.Contains(agent.ProtocolVersions, wire.ProtocolVersion):
		return refuse(wire.CodeVersionUnsupported, "this world speaks %s", wire.ProtocolVersion)
	}
	agent.Agent = wire.Identity{Name: clip(agent.Agent.Name), Version: clip(agent.Agent.Version), Vendor: clip(agent.Agent.Vendor)}
	r.conn.agent = &agent
	m.reply(r.request, m.manifestJSON)
	r.conn.greeting = [2][]byte{bytes.Clone(r.text), bytes.Clone(m.scratch)}
	if r.conn.role == Operator {
		for _, pending := range m.pendingApprovals() {
			m.send(r.conn, notification(wire.MethodApprovalRequested, pending))
		}
	}
	return nil
}

func (m *Machine) sendManifest(r call) *wire.Error {
	m.reply(r.request, m.manifestJSON)
	return nil
}

func (m *Machine) ping(r call) *wire.Error {
	ping := wire.Ping{OriginNS: -1}
	if refusal := decode(r.params, &ping); refusal != nil {
		return refusal
	}
	if ping.OriginNS < 0 {
		return refuse(wire.CodeInvalidParams, "origin_ns is required and not negative")
	}
	// Without a session there is no clock to share, and uptime may be beyond the integer range.
	pong := wire.PingResult{OriginNS: ping.OriginNS}
	if s := r.conn.session; s != nil {
		s.acknowledge(ping.LastStatusSeq)
		pong.ReceiveNS = m.sessionClock(s)
		pong.TransmitNS = pong.ReceiveNS + m.elapsed()
	}
	m.reply(r.request, pong)
	return nil
}

// elapsed is how far the world clock has run since the present input arrived.
func (m *Machine) elapsed() int64 {
	if m.lockstep {
		return 0
	}
	return max(0, m.gateway.Now()-m.now)
}

func (m *Machine) updateTask(r call) *wire.Error {
	var update wire.TaskUpdate
	if refusal := decode(r.params, &update); refusal != nil {
		return refusal
	}
	if refusal := checkTask(&update.Task); refusal != nil {
		return refusal
	}
	r.conn.session.task = &update.Task
	m.reply(r.request, empty)
	return nil
}

func checkTask(task *wire.Task) *wire.Error {
	if len(task.Content) == 0 {
		return refuse(wire.CodeInvalidParams, "task.content needs at least one block")
	}
	for _, block := range task.Content {
		if block.Type != "text" {
			return refuse(wire.CodeParamsInvalid, "a task takes text blocks only, not %q", block.Type)
		}
	}
	if size := len(encode(task)); size > maxTaskBytes {
		return refuse(wire.CodeParamsInvalid, "the task has %d bytes as JSON; the limit is %d", size, maxTaskBytes)
	}
	return nil
}
