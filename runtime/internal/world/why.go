package world

import (
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/internal/advice"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/wire"
)

// setbackMatters is how long a setback is offered as the reason for standing still.
const setbackMatters = int64(30 * time.Second)

// setback is a request that was refused, or an action that ended short of its goal.
type setback struct {
	status.Refusal
	action string           // its type, or else the method
	ending wire.ActionState // empty for a refusal
	atNS   int64
	// key is of the newest action that it concerns. One that was submitted before is no sign that it is over.
	key ActionKey
}

func (s *setback) text() string {
	cause, remedy := advice.For(s.Why, s.Detail)
	outcome := " was refused"
	if s.ending == wire.Failed {
		outcome = " failed"
	}
	return advice.Join("; ", cause+", so "+s.action+outcome, remedy)
}

// noteRefusal keeps a refusal as the world's last, and as the reason of the bodies that it concerns.
func (m *Machine) noteRefusal(s *session, method, actionType string, refusal *wire.Error, bodies ...*body) {
	m.lastSetback = &setback{
		Refusal: status.Refusal{Session: s.ID, What: method, Why: refusal.Message, Detail: refusal.Data.Detail},
		action:  method, atNS: m.now, key: m.lastKey,
	}
	if m.types[actionType] != nil {
		m.lastSetback.action = actionType
	}
	for _, b := range bodies {
		b.setback = m.lastSetback
	}
}

// addressees are those of the session's bodies that a submission may have meant.
func (s *session) addressees(p *submission) []*body {
	return slices.DeleteFunc(slices.Clone(s.bodies), func(b *body) bool {
		if p.EmbodimentID != "" {
			return b.ID != p.EmbodimentID
		}
		return len(s.bodies) > 1 && b.laneOf[p.Type] == nil
	})
}

// noteStatus keeps a body's setback in step with the status that one of its actions has just reached.
func (m *Machine) noteStatus(a *action) {
	b, state := a.lane.body, a.status.State
	ended := func() *setback {
		return &setback{
			Refusal: status.Refusal{Session: a.SessionID, What: a.Schema.Type, Why: string(a.status.Reason), Detail: a.status.Detail},
			action:  a.Schema.Type, ending: state, atNS: m.now, key: a.Key,
		}
	}
	switch {
	case state == wire.Failed || state == wire.Rejected:
		m.lastSetback = ended()
		b.setback = m.lastSetback
	case a.status.Reason == wire.ReasonCancelledByAgent && state == wire.Cancelled && b.standingSetback(m.now) == nil:
		b.setback = ended() // a policy that was refused cancels the rest as it gives up, and the refusal is the cause
	case (state == wire.Executing || state == wire.Completed) && b.setback != nil && a.Key > b.setback.key:
		b.setback = nil
	}
}

func (b *body) standingSetback(now int64) *setback {
	if b.setback == nil || now-b.setback.atNS > setbackMatters {
		return nil
	}
	return b.setback
}

func (m *Machine) whyHeld() string {
	return m.holds[0] + "; remove the cause, which `awp-edge status` and the console give with its name"
}

// whyIdle names the cause that must be removed first. It is empty while an action runs.
func (m *Machine) whyIdle(b *body, now int64) string {
	inLane := func(match func(*lane) bool) bool {
		return slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.body == b && match(l) })
	}
	idle := "its session has no action running"
	switch {
	case b.estop != nil:
		return "the e-stop is engaged: " + b.estop.reason
	case len(m.holds) > 0:
		return m.whyHeld()
	case b.holder == nil:
		idle = "no session has bound it"
	case m.lockstep && !m.sim.working && inLane((*lane).busy):
		return "the world waits for world.tick"
	case inLane((*lane).busy):
		return ""
	case inLane(func(l *lane) bool { return len(l.undecided) > 0 }):
		return "an action awaits an operator's approval; approve or deny it in the console"
	case b.holder.conn == nil:
		return "its session has lost its connection"
	case b.holder.safeState:
		idle = "it is in the safe state until a new action starts"
	}
	switch setback := b.standingSetback(now); {
	case setback == nil:
		return idle
	case setback.ending == wire.Cancelled:
		return idle + "; the policy cancelled " + setback.action
	default:
		return setback.text() + " (" + idle + ")"
	}
}

// sendWhy tells an observer of every body, as GET /status would with the same credential.
func (m *Machine) sendWhy(r call) *wire.Error {
	world := m.Status(m.now)
	if s := r.conn.session; len(s.bodies) > 0 {
		world.Embodiments = slices.DeleteFunc(world.Embodiments, func(e status.Embodiment) bool { return e.Session != s.ID })
	}
	document := status.Document{Control: status.Control{Answering: true}, World: world, Arms: m.gateway.Arms()}
	document.Complete()
	m.reply(r.request, wire.WhyResult{Why: document.Answers})
	return nil
}
