package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// transfer is a holder's offer of any one of its embodiments.
type transfer struct {
	token     string
	expiresNS int64
}

func (m *Machine) offerTransfer(r call) *wire.Error {
	s := r.conn.session
	offer := wire.Transfer{ExpiresInMS: defaultTransferMS}
	switch refusal := decode(r.params, &offer); {
	case refusal != nil:
		return refusal
	case offer.ExpiresInMS < 1000:
		return refuse(wire.CodeInvalidParams, "expires_in_ms is at least 1000")
	case len(s.bodies) == 0:
		return refuse(wire.CodeForbidden, "the session has no embodiment to transfer")
	}
	s.transfers = slices.DeleteFunc(s.transfers, func(t transfer) bool { return t.expiresNS < m.now })
	if len(s.transfers) >= maxWaiters {
		return refuse(wire.CodeBusy, "the session has %d unused transfer tokens", maxWaiters)
	}
	token := "tt_" + m.settings.Random()
	s.transfers = append(s.transfers, transfer{token, m.now + span(offer.ExpiresInMS)})
	m.reply(r.request, wire.TransferResult{TransferToken: token, ExpiresInMS: offer.ExpiresInMS})
	return nil
}

func (m *Machine) findTransfer(holder *session, token string) int {
	return slices.IndexFunc(holder.transfers, func(t transfer) bool {
		return sameSecret(t.token, token) && m.now <= t.expiresNS
	})
}

// takeOver takes an embodiment from its holder, which keeps any others or goes on as an observer.
func (m *Machine) takeOver(b *body, token string) {
	s := b.holder
	used := m.findTransfer(s, token)
	s.transfers = slices.Delete(s.transfers, used, used+1)
	for _, a := range slices.Clone(s.open) {
		switch {
		case a.lane.body != b:
		case !a.started:
			m.withdraw(a, wire.ReasonTransferred, "")
		case !a.aborting():
			m.gateway.Abort(&a.Action)
			m.interrupt(a, wire.Preempted, wire.ReasonTransferred, "")
		}
	}
	s.bodies, s.Embodiments = without(s.bodies, b), without(slices.Clone(s.Embodiments), b.ID)
	s.actionTypes = slices.DeleteFunc(s.actionTypes, func(name string) bool {
		return !slices.ContainsFunc(s.bodies, func(kept *body) bool { return kept.laneOf[name] != nil })
	})
	m.revokeWhere(s, func(ch Channel) bool {
		return ch.Command && !slices.ContainsFunc(s.actionTypes, func(name string) bool { return m.types[name].CommandChannel == ch.Name })
	})
	m.event(s, wire.EventEmbodimentTransferred, map[string]any{"embodiment": b.ID})
	if len(s.bodies) == 0 {
		m.dropTickCall(s, refuse(wire.CodeTickNotAuthorized, "the embodiment was transferred"))
	}
}
