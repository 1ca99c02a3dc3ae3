package world

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/awp-edge/awp-edge/wire"
)

// submission is wire.Submit with its params parsed. Encoding it again gives one text for all
// submissions that the protocol calls identical.
type submission struct {
	ActionID     string          `json:"action_id"`
	Type         string          `json:"type"`
	Params       any             `json:"params,omitempty"`
	EmbodimentID string          `json:"embodiment_id,omitempty"`
	Preempt      wire.Preemption `json:"preempt,omitempty"`
	DeadlineMS   *int64          `json:"deadline_ms,omitempty"`
	BasisNS      *int64          `json:"basis_ts_mono_ns,omitempty"`
	ValidUntilNS *int64          `json:"valid_until_ns,omitempty"`
}

func (p *submission) checkForm() *wire.Error {
	_, isObject := p.Params.(map[string]any)
	switch {
	case p.ActionID == "" || utf8.RuneCountInString(p.ActionID) > maxNameBytes:
		return refuse(wire.CodeInvalidParams, "action_id must have 1 to %d characters", maxNameBytes)
	case p.Type == "" || !isObject:
		return refuse(wire.CodeInvalidParams, "type and the object params are required")
	case p.DeadlineMS != nil && *p.DeadlineMS < 1:
		return refuse(wire.CodeInvalidParams, "deadline_ms must be positive")
	case p.BasisNS != nil && *p.BasisNS < 0, p.ValidUntilNS != nil && *p.ValidUntilNS < 0:
		return refuse(wire.CodeInvalidParams, "a time on the session clock is not negative")
	}
	return nil
}

// canonical returns the params with sorted, unique keys, so that the gateway cannot read
// anything but what was validated, and a digest of the whole submission.
func (p submission) canonical() (json.RawMessage, [sha256.Size]byte) {
	params := encode(p.Params)
	p.Params = nil
	return params, sha256.Sum256(append(encode(p), params...))
}

func (m *Machine) submit(r call) *wire.Error {
	var p submission
	refusal := m.trySubmit(r, &p)
	if s := r.conn.session; refusal != nil {
		m.noteRefusal(s, wire.MethodSubmit, p.Type, refusal, s.addressees(&p)...)
	}
	return refusal
}

func (m *Machine) trySubmit(r call, p *submission) *wire.Error {
	s := r.conn.session
	if refusal := decode(r.params, p); refusal != nil {
		return refusal
	}
	if refusal := p.checkForm(); refusal != nil {
		return refusal
	}
	m.expireRecords(s)
	params, fingerprint := p.canonical()
	if known := s.records[p.ActionID]; known != nil {
		return m.resubmit(r.request, known, fingerprint)
	}
	a, refusal := m.newAction(s, p)
	if refusal != nil {
		return refusal
	}
	a.Params, a.fingerprint, a.submitters = params, fingerprint, []request{r.request}
	if refusal := m.admissible(a, p); refusal != nil {
		return refusal
	}
	a.Waits = a.Preempt == wire.PreemptQueue && (a.lane.busy() || len(a.lane.arriving) > 0)
	if m.check(a); a.Verdict.Refusal != nil {
		return a.Verdict.Refusal
	}
	b := a.lane.body
	b.nextAdmissionNS = m.clock() + b.admissionGapNS
	s.records[a.ID], m.live[a.Key] = a.record, a
	s.open = append(s.open, a)
	a.lane.arriving = append(a.lane.arriving, a) // settling admits it
	return nil
}

func (m *Machine) resubmit(r request, known *record, fingerprint [sha256.Size]byte) *wire.Error {
	switch {
	case known.fingerprint != fingerprint:
		return refuse(wire.CodeActionIDConflict, "this action_id was submitted with other content")
	case known.status.State != "":
		m.reply(r, known.submitResult())
	case len(known.action.submitters) >= maxWaiters:
		return refuse(wire.CodeBusy, "this submission is still being checked")
	default:
		known.action.submitters = append(known.action.submitters, r)
	}
	return nil
}

func (r *record) submitResult() wire.SubmitResult {
	return wire.SubmitResult{
		ActionID: r.status.ActionID, State: r.status.State, StatusSeq: r.status.StatusSeq,
		ReceivedNS: r.receivedNS, MonoTimeNS: r.status.MonoTimeNS, Reason: r.status.Reason,
	}
}

// expireRecords forgets actions a reconnect window after their end, or after the resumption
// that may have told of it.
func (m *Machine) expireRecords(s *session) {
	for len(s.ended) > 0 && m.now-max(s.ended[0].endedNS, s.resumedNS) > int64(m.settings.ReconnectWindow) {
		delete(s.records, s.ended[0].status.ActionID)
		s.ended = dropOldest(s.ended, 1)
	}
}

// newAction checks a submission against the session's grants.
func (m *Machine) newAction(s *session, p *submission) (*action, *wire.Error) {
	switch {
	case len(s.bodies) == 0:
		return nil, refuse(wire.CodeForbidden, "an observer session cannot act")
	case !slices.Contains(s.actionTypes, p.Type):
		return nil, refuse(wire.CodeForbidden, "the action type %q is not granted", p.Type)
	case p.EmbodimentID == "" && len(s.bodies) > 1:
		return nil, refuse(wire.CodeInvalidParams, "embodiment_id is required in a session with several embodiments")
	}
	b := m.body(cmp.Or(p.EmbodimentID, s.bodies[0].ID))
	if b == nil || b.holder != s {
		return nil, refuse(wire.CodeForbidden, "the embodiment %q is not bound", p.EmbodimentID)
	}
	if b.laneOf[p.Type] == nil {
		return nil, refuse(wire.CodeForbidden, "%s has no action %s", b.ID, p.Type)
	}
	schema := m.types[p.Type].ActionSchema
	m.lastKey++
	a := &action{
		Action: Action{
			Key: m.lastKey, ID: p.ActionID, SessionID: s.ID, Embodiment: b.ID, Schema: schema,
			Preempt: cmp.Or(p.Preempt, schema.Preemption[0]), ClockOriginNS: s.ClockOriginNS, ReceivedNS: m.clock(),
		},
		record: &record{receivedNS: m.sessionClock(s)}, session: s, lane: b.laneOf[p.Type],
		deadlineNS: Never, validUntilNS: Never,
	}
	a.action = a
	if p.BasisNS != nil {
		a.HasBasis, a.BasisNS = true, s.ClockOriginNS+*p.BasisNS
	}
	if m.lockstep { // where deadlines and validity are advisory
		return a, nil
	}
	if p.ValidUntilNS != nil {
		a.validUntilNS = s.ClockOriginNS + *p.ValidUntilNS
	}
	if schema.MaxDurationMS > 0 {
		a.deadlineNS = m.now + span(schema.MaxDurationMS)
	}
	if p.DeadlineMS != nil {
		a.deadlineNS = min(a.deadlineNS, m.now+span(*p.DeadlineMS))
	}
	return a, nil
}

// admissible makes the checks that need no knowledge of the robot, the cheap ones first.
func (m *Machine) admissible(a *action, p *submission) *wire.Error {
	b := a.lane.body
	switch {
	case b.estop != nil:
		return refuse(wire.CodeEStopActive, "the e-stop of %s is engaged: %s", b.ID, b.estop.reason)
	case len(m.holds) > 0:
		return refuse(wire.CodeBusy, "nothing may move: %s", m.whyHeld())
	case m.sim.resetting():
		return refuse(wire.CodeBusy, "the world is resetting")
	case m.clock() < b.nextAdmissionNS:
		refusal := refuse(wire.CodeEnvelopeExceeded, "submissions to %s exceed max_action_rate_hz; submit less often, or stream setpoints", b.ID)
		refusal.Data.Retryable, refusal.Data.RetryAfterMS = true, wholeMS(b.nextAdmissionNS-m.clock())
		return refusal
	case len(a.session.records) >= maxActionRecords:
		return refuse(wire.CodeQueueFull, "the session has had %d actions within one reconnect window", maxActionRecords)
	case !slices.Contains(a.Schema.Preemption, a.Preempt):
		return refuse(wire.CodeParamsInvalid, "preempt must be one of %v", a.Schema.Preemption)
	case len(a.lane.arriving) >= maxUnchecked && a.Schema.Duration != wire.DurationInstant:
		return refuse(wire.CodeBusy, "%d earlier submissions are still being checked", maxUnchecked)
	}
	if err := m.types[p.Type].params.Validate(p.Params); err != nil {
		return refuse(wire.CodeParamsInvalid, "%s", firstViolation(err))
	}
	if why := m.staleness(a); why != "" {
		return refuse(wire.CodeStaleIntent, "%s", why)
	}
	return a.lane.hasRoom(a)
}

// staleness says why an intent may not begin now, or nothing.
func (m *Machine) staleness(a *action) string {
	maxAge := span(m.manifest.SafetyPolicy.MaxBasisAgeMS)
	switch {
	case m.lockstep:
	case m.now >= a.validUntilNS:
		return "valid_until_ns has passed"
	case !a.HasBasis && m.settings.RequireBasis:
		return "this robot requires basis_ts_mono_ns; give the ts_mono_ns of the newest frame that the action relies on"
	case !a.HasBasis || maxAge == 0:
	case m.now-a.BasisNS > maxAge:
		return "the basis observation is older than max_basis_age_ms"
	case a.BasisNS-m.now > maxAge:
		return "basis_ts_mono_ns is in the future, so it is not on the session clock"
	}
	return ""
}

func (m *Machine) check(a *action) {
	verdict, deferred := m.gateway.Check(&a.Action)
	if a.checking, a.checked = deferred, !deferred; !deferred {
		a.Verdict = verdict
		return
	}
	a.checkByNS = m.wakeAt(m.now + checkTimeoutNS)
}

// Checked brings the verdict that Check deferred.
func (m *Machine) Checked(now int64, key ActionKey, verdict Verdict) {
	m.input(now, func() {
		if a := m.live[key]; a != nil && a.checking {
			m.takeVerdict(a, verdict)
		}
	})
}

func (m *Machine) takeVerdict(a *action, verdict Verdict) {
	a.checking, a.checked, a.Verdict = false, true, verdict
	if verdict.Refusal != nil && a.status.State == "" {
		m.turnAway(a, verdict.Refusal)
	}
}

// turnAway refuses a submission that was waiting for its answer.
func (m *Machine) turnAway(a *action, refusal *wire.Error) {
	m.discard(a)
	m.noteRefusal(a.session, wire.MethodSubmit, a.Schema.Type, refusal, a.lane.body)
	m.lastSetback.key = a.Key // later ones were submitted while it waited
	for _, r := range a.submitters {
		m.fail(r, refusal)
	}
}

// answer admits a submission in a state.
func (m *Machine) answer(a *action, state wire.ActionState, approvalID string) {
	s := a.session
	s.retain(m.stamp(a, wire.ActionStatus{State: state}))
	result := a.submitResult()
	result.ApprovalID = approvalID
	for _, r := range a.submitters {
		m.reply(r, result)
	}
	a.submitters = nil
	m.wakeAt(min(a.deadlineNS, a.validUntilNS))
	m.measureAdmission(a)
	m.activate(s)
}

// admitInPassing answers a submission that is cancelled while it waits for its verdict,
// so that a stop never waits for a planner.
func (m *Machine) admitInPassing(a *action) {
	if a.status.State == "" {
		m.answer(a, wire.Queued, "")
	}
}
