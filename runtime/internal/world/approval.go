package world

import (
	"cmp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/awp-edge/awp-edge/internal/exactjson"
	"github.com/awp-edge/awp-edge/wire"
)

// standing is an approval that covers a session's later submissions.
type standing struct {
	approvalID string
	actionType string
	predicate  *jsonschema.Schema // nil for any params
	expiresNS  int64              // session clock
}

// standingApproval is the id of the approval that covers an action, if any.
func (m *Machine) standingApproval(a *action) string {
	s := a.session
	s.standing = slices.DeleteFunc(s.standing, func(g standing) bool { return g.expiresNS < m.sessionClock(s) })
	for _, g := range s.standing {
		var params any
		if g.actionType == a.Schema.Type && exactjson.Unmarshal(a.Params, &params) == nil &&
			(g.predicate == nil || g.predicate.Validate(params) == nil) {
			return g.approvalID
		}
	}
	return ""
}

func (a *action) approvalRequest() wire.ApprovalRequest {
	return wire.ApprovalRequest{
		ApprovalID: a.approvalID, ActionID: a.ID, Type: a.Schema.Type, Params: a.Params,
		Requester: wire.Requester{Session: a.SessionID, Embodiment: a.Embodiment},
		Task:      a.session.task, ExpiresAtNS: a.approveByNS - a.ClockOriginNS,
	}
}

func (m *Machine) requestApproval(a *action) {
	a.approvalID = m.newID("ap_")
	a.approveByNS = m.clock() + span(cmp.Or(m.manifest.SafetyPolicy.ApprovalTimeoutMS, defaultApprovalTimeoutMS))
	if !m.lockstep {
		m.wakeAt(a.approveByNS)
	}
	text := notification(wire.MethodApprovalRequested, a.approvalRequest())
	m.audit(a.session, FromWorld, text)
	for _, c := range m.connections {
		if c.role == Operator && c.agent != nil {
			m.gateway.Send(c.id, text)
		}
	}
}

func (m *Machine) undecided() []*action {
	var all []*action
	for _, l := range m.lanes {
		all = append(all, l.undecided...)
	}
	return all
}

func (m *Machine) pendingApprovals() []wire.ApprovalRequest {
	pending := []wire.ApprovalRequest{}
	for _, a := range m.undecided() {
		pending = append(pending, a.approvalRequest())
	}
	return pending
}

func (m *Machine) expireApprovals() {
	for _, a := range m.undecided() {
		if m.clock() >= a.approveByNS {
			m.reject(a, wire.ReasonApprovalTimeout, "no operator decided in time")
		} else if !m.lockstep {
			m.wakeAt(a.approveByNS)
		}
	}
}

func (m *Machine) decide(r call) *wire.Error {
	if r.conn.role != Operator {
		return refuse(wire.CodeForbidden, "only an operator decides approvals")
	}
	var response wire.ApprovalResponse
	if refusal := decode(r.params, &response); refusal != nil {
		return refusal
	}
	if response.Decision != "approve" && response.Decision != "deny" {
		return refuse(wire.CodeInvalidParams, "decision is approve or deny")
	}
	undecided := m.undecided()
	i := slices.IndexFunc(undecided, func(a *action) bool { return a.approvalID == response.ApprovalID })
	if i < 0 {
		return refuse(wire.CodeParamsInvalid, "the approval is unknown or decided already")
	}
	a := undecided[i]
	if response.Standing != nil {
		if refusal := m.addStanding(a, &response); refusal != nil {
			return refusal
		}
	}
	m.audit(a.session, FromApprover, r.text)
	m.reply(r.request, empty)
	if response.Decision == "deny" {
		m.reject(a, wire.ReasonApprovalDenied, clip(response.Note))
	} else {
		m.approve(a)
	}
	return nil
}

// approve sends an action through the queue, whose head is checked afresh before it is accepted.
func (m *Machine) approve(a *action) {
	l := a.lane
	l.undecided = without(l.undecided, a)
	waits := l.busy()
	if a.replaces() {
		waits = l.next != nil
		l.queue = slices.Insert(l.queue, 0, a)
	} else {
		l.queue = append(l.queue, a)
	}
	if waits {
		m.report(a, wire.ActionStatus{State: wire.Queued})
	}
}

func (m *Machine) addStanding(a *action, response *wire.ApprovalResponse) *wire.Error {
	scope := response.Standing.Scope
	switch {
	case !m.manifest.SafetyPolicy.StandingApprovals:
		return refuse(wire.CodeParamsInvalid, "this world takes no standing approvals")
	case response.Decision != "approve":
		return refuse(wire.CodeParamsInvalid, "a standing approval must approve")
	case scope.Type != a.Schema.Type:
		return refuse(wire.CodeParamsInvalid, "scope.type must be %s", a.Schema.Type)
	case len(a.session.standing) >= maxStanding:
		return refuse(wire.CodeQueueFull, "the session has %d standing approvals", maxStanding)
	}
	grant := standing{approvalID: a.approvalID, actionType: scope.Type, expiresNS: response.Standing.ExpiresAtNS}
	if scope.Predicate != nil {
		compiler, err := newCompiler(scope.Predicate)
		if err == nil {
			grant.predicate, err = compiler.Compile(schemaURL)
		}
		if err != nil {
			return refuse(wire.CodeParamsInvalid, "the predicate is not a self-contained JSON Schema: %v", err)
		}
	}
	a.session.standing = append(a.session.standing, grant)
	return nil
}
