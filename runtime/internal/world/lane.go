package world

import (
	"cmp"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// lane is one concurrency group of one embodiment. An action moves down its fields, skipping some.
type lane struct {
	body      *body
	arriving  []*action // not yet answered, in order of submission
	undecided []*action // awaiting an operator
	queue     []*action
	next      *action // accepted; it waits for an advance, or for running to come to rest
	running   *action // started
}

func (l *lane) busy() bool { return l.running != nil || l.next != nil || len(l.queue) > 0 }

func (l *lane) remove(a *action) {
	l.arriving, l.undecided, l.queue = without(l.arriving, a), without(l.undecided, a), without(l.queue, a)
	if l.next == a {
		l.next = nil
	}
	if l.running == a {
		l.running = nil
	}
}

// waiting lists the admitted actions that have not started.
func (l *lane) waiting() []*action {
	waiting := slices.Concat(l.queue, l.undecided)
	if l.next != nil {
		waiting = slices.Insert(waiting, 0, l.next)
	}
	return waiting
}

func (l *lane) hasRoom(a *action) *wire.Error {
	limit := cmp.Or(a.Schema.MaxQueue, defaultMaxQueue)
	switch {
	case a.Preempt == wire.PreemptReject && (l.busy() || len(l.undecided) > 0):
		return refuse(wire.CodeBusy, "%s was busy with another action; wait for that to end, or replace it", l.body.ID)
	case a.Preempt == wire.PreemptQueue && len(l.queue)+len(l.undecided) >= limit:
		return refuse(wire.CodeQueueFull, "%d actions are waiting already", limit)
	}
	return nil
}

// pump moves a lane's actions on as far as they can go.
func (m *Machine) pump(l *lane) {
	for m.startNext(l) || m.promote(l) || m.admitArrival(l) {
	}
}

// admitArrival answers submissions in their order. One that replaces does not wait for
// the verdicts before it: it supersedes those submissions, which could else overtake it.
func (m *Machine) admitArrival(l *lane) bool {
	i := slices.IndexFunc(l.arriving, func(a *action) bool {
		return a.checked && (a == l.arriving[0] || a.replaces())
	})
	if i < 0 {
		return false
	}
	a := l.arriving[i]
	if refusal := l.hasRoom(a); refusal != nil {
		m.turnAway(a, refusal)
		return true
	}
	if a.replaces() {
		for _, older := range append(l.waiting(), l.arriving[:i]...) {
			m.withdraw(older, wire.ReasonSuperseded, "")
		}
	}
	l.arriving = without(l.arriving, a)
	approvalID := m.standingApproval(a)
	switch {
	case a.Schema.RequiresApproval && approvalID == "":
		a.checked, l.undecided = false, append(l.undecided, a)
		m.answer(a, wire.PendingApproval, "")
		m.requestApproval(a)
	case a.Waits, a.Preempt == wire.PreemptQueue && l.busy():
		a.checked, l.queue = false, append(l.queue, a)
		m.answer(a, wire.Queued, approvalID)
	default:
		l.next = a
		m.answer(a, wire.Accepted, approvalID)
	}
	return true
}

// promote accepts the head of the queue, checked afresh, once the lane is free for it.
func (m *Machine) promote(l *lane) bool {
	if len(l.queue) == 0 || l.next != nil {
		return false
	}
	a := l.queue[0]
	if a.checking || l.running != nil && !a.replaces() {
		return false
	}
	if why := m.staleness(a); why != "" {
		m.reject(a, wire.ReasonStaleIntent, why)
		return true
	}
	switch {
	case !a.checked:
		a.Waits = false
		m.check(a)
	case a.Verdict.Refusal != nil:
		m.reject(a, wire.ReasonEnvelope, a.Verdict.Refusal.Data.Detail)
	default:
		l.queue, l.next = without(l.queue, a), a
		m.report(a, wire.ActionStatus{State: wire.Accepted})
	}
	return true
}

// startNext starts the accepted action, unless an abort must finish first.
func (m *Machine) startNext(l *lane) bool {
	a, old := l.next, l.running
	if a == nil || m.lockstep && !m.sim.starting || old != nil && old.aborting() {
		return false
	}
	if why := m.staleness(a); why != "" {
		m.reject(a, wire.ReasonStaleIntent, why)
		return true
	}
	m.gateway.Start(&a.Action)
	if old != nil {
		m.confirm(old)
		m.report(old, wire.ActionStatus{
			State: wire.Preempted, Blended: a.Preempt == wire.PreemptBlend, AbortedAtProgress: new(old.progress.Fraction),
		})
	}
	l.next, l.running, a.started = nil, a, true
	if m.lockstep {
		m.confirm(a)
	}
	return true
}
