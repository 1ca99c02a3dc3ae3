package gateway

import (
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// renewalsPerLease lets the control thread be late by most of a lease before an arm stops.
const renewalsPerLease = 5

// peers joins the control thread's connections to the machine. It is a control.Handler and a world.Peers.
type peers struct {
	*Gateway
	conns         map[world.ConnID]*control.Conn
	nextRenewalNS int64
}

func (p *peers) Connected(conn *control.Conn, nowNS int64) {
	p.conns[world.ConnID(conn.ID)] = conn
	p.machine.Connect(nowNS, world.ConnID(conn.ID), world.Role(conn.Role))
}

func (p *peers) Message(conn *control.Conn, message []byte, nowNS int64) {
	p.machine.Receive(nowNS, world.ConnID(conn.ID), message)
}

func (p *peers) Closed(conn *control.Conn, cause error, nowNS int64) {
	p.machine.Disconnect(nowNS, world.ConnID(conn.ID))
	delete(p.conns, world.ConnID(conn.ID))
	if cause != nil {
		p.journal.add(p.Log.Info().Str("peer", conn.Address).Err(cause), "control connection lost")
	}
}

func (p *peers) Timer(nowNS int64) int64 {
	if nowNS >= p.machine.NextDeadline() {
		p.machine.Timers(nowNS)
	}
	if nowNS >= p.nextRenewalNS {
		if !p.ControlAlive() {
			p.thawedNS = nowNS
		}
		lease := int64(p.Robot.Safety.Lease)
		p.executor.Renew(nowNS + lease)
		p.nextRenewalNS = nowNS + lease/renewalsPerLease
		p.controlDueNS.Store(p.nextRenewalNS)
	}
	if p.machine.Stopped() {
		p.markStopped()
	}
	return min(p.machine.NextDeadline(), p.nextRenewalNS)
}

func (p *peers) Send(conn world.ConnID, message []byte) { p.conns[conn].Send(message) }

func (p *peers) Close(conn world.ConnID, code int, reason string) { p.conns[conn].Close(code, reason) }

func (p *peers) Now() int64 { return rt.Now() }
