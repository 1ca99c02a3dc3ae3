package gateway

import (
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// renewalsPerLease lets the control thread be late by most of a lease before an arm stops.
const renewalsPerLease = 5

// handler gives the machine the control thread's connections and time. It implements control.Handler.
type handler struct {
	*controlState
	nextRenewalNS int64
	// markStopped is called once the machine has shut down.
	markStopped func()
}

func (h *handler) Connected(conn *control.Conn, nowNS int64) {
	h.conns[world.ConnID(conn.ID)] = conn
	h.machine.Connect(nowNS, world.ConnID(conn.ID), world.Role(conn.Role))
}

func (h *handler) Message(conn *control.Conn, message []byte, nowNS int64) {
	h.machine.Receive(nowNS, world.ConnID(conn.ID), message)
}

func (h *handler) Closed(conn *control.Conn, cause error, nowNS int64) {
	h.machine.Disconnect(nowNS, world.ConnID(conn.ID))
	delete(h.conns, world.ConnID(conn.ID))
	if cause != nil {
		h.journal.add(h.log.Info().Str("peer", conn.Address).Err(cause), "control connection lost")
	}
}

func (h *handler) Timer(nowNS int64) int64 {
	if nowNS >= h.machine.NextDeadline() {
		h.machine.Timers(nowNS)
	}
	if nowNS >= h.nextRenewalNS {
		if !h.pulse.alive() {
			h.thawedNS = nowNS
		}
		lease := int64(h.robot.Safety.Lease)
		h.executor.Renew(nowNS + lease)
		h.nextRenewalNS = nowNS + lease/renewalsPerLease
		h.pulse.dueNS.Store(h.nextRenewalNS)
	}
	if h.machine.Stopped() {
		h.markStopped()
	}
	return min(h.machine.NextDeadline(), h.nextRenewalNS)
}

// peers are the open connections. It implements world.Peers.
type peers map[world.ConnID]*control.Conn

func (p peers) Send(conn world.ConnID, message []byte) { p[conn].Send(message) }

func (p peers) Close(conn world.ConnID, code int, reason string) { p[conn].Close(code, reason) }

func (p peers) Now() int64 { return rt.Now() }
