package world

import (
	"cmp"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// simulation is lockstep's clock, and the resets and snapshots of either time model.
type simulation struct {
	tick    uint64
	clockNS int64
	// starting is true at the start of an advance, the only time when a staged action may start.
	starting bool
	// working is true from an Advance or Reset until Done. If jobs[0] is begun, it is the Reset.
	working   bool
	jobs      []*job
	snapshots map[string]snapshot
}

// job is a reset, restore or snapshot. Jobs run in order, between advances.
type job struct {
	request
	sessionID string
	reset     *Reset // nil for a snapshot
	begun     bool   // the sessions are told and their actions aborted
}

type snapshot struct {
	tick  uint64
	state any
}

func (s *simulation) resetting() bool { return len(s.jobs) > 0 && s.jobs[0].begun }

// Moment is the present of a lockstep world.
func (m *Machine) Moment() Moment { return m.moment(m.sim.tick) }

// StartAt sets the tick of a world that goes on from a saved state. Call it before any input.
func (m *Machine) StartAt(tick uint64) { m.sim.tick = tick }

// KeepSnapshot makes a state from another run restorable by its token. Call it before any input.
func (m *Machine) KeepSnapshot(token string, tick uint64, state any) {
	m.sim.snapshots[token] = snapshot{tick, state}
}

func (m *Machine) moment(tick uint64) Moment {
	return Moment{Tick: tick, SimTimeNS: int64(tick) * int64(m.settings.Tick), ClockNS: m.clock()}
}

func (m *Machine) requestTick(r call) *wire.Error {
	s := r.conn.session
	params := struct {
		ExpectedTick *uint64 `json:"expected_tick"`
		Count        int     `json:"count"`
	}{Count: 1}
	switch refusal := decode(r.params, &params); {
	case !m.lockstep:
		return refuse(wire.CodeTimeModelUnsupported, "world.tick is for lockstep")
	case refusal != nil:
		return refusal
	case params.ExpectedTick == nil || params.Count < 1 || params.Count > maxTickCount:
		return refuse(wire.CodeInvalidParams, "expected_tick is required, and count is 1 to %d", maxTickCount)
	case len(s.bodies) == 0:
		return refuse(wire.CodeTickNotAuthorized, "an observer session cannot tick")
	case s.ticksLeft > 0:
		return refuse(wire.CodeBusy, "this session's last world.tick is pending")
	case *params.ExpectedTick != m.sim.tick:
		return m.tickMismatch(m.sim.tick)
	}
	s.tickCall, s.ticksLeft = r.request, params.Count
	return nil
}

func (m *Machine) tickMismatch(tick uint64) *wire.Error {
	refusal := refuse(wire.CodeTickMismatch, "the world is at tick %d", tick)
	refusal.Data.Tick = &tick
	return refusal
}

func (m *Machine) dropTickCall(s *session, refusal *wire.Error) {
	if s.ticksLeft > 0 {
		s.ticksLeft, s.ticking = 0, false
		m.fail(s.tickCall, refusal)
	}
}

func (m *Machine) runSimulation() {
	for !m.sim.working && len(m.sim.jobs) > 0 {
		j := m.sim.jobs[0]
		if j.reset != nil {
			m.runReset(j)
			return
		}
		m.sim.jobs = dropOldest(m.sim.jobs, 1)
		m.takeSnapshot(j.request)
	}
	if m.lockstep && !m.sim.working {
		if m.refuseCloggedTicks(); m.barrierOpen() {
			m.advance()
		}
	}
}

// refuseCloggedTicks ends a call whose next advance would cost its own session a frame (AWP-DAT-002).
func (m *Machine) refuseCloggedTicks() {
	for _, s := range m.sessions {
		if s.ticksLeft == 0 {
			continue
		}
		if channel := m.gateway.Clogged(&s.Session); channel != "" {
			refusal := refuse(wire.CodeBusy, "the world stays at tick %d until the frames of %s are read", m.sim.tick, channel)
			refusal.Data.Tick = m.tick()
			m.dropTickCall(s, refusal)
		}
	}
}

// barrierOpen is true once every session with an embodiment has asked to advance. Verdicts
// must be in too, or the speed of a planner would decide on which tick an action starts.
func (m *Machine) barrierOpen() bool {
	asked := false
	for _, s := range m.sessions {
		if len(s.bodies) > 0 && s.ticksLeft == 0 || slices.ContainsFunc(s.open, func(a *action) bool { return a.checking }) {
			return false
		}
		asked = asked || s.ticksLeft > 0
	}
	return asked
}

func (m *Machine) advance() {
	m.sim.tick++
	m.sim.clockNS += int64(m.settings.Tick)
	for _, s := range m.sessions {
		s.ticking = s.ticksLeft > 0
	}
	m.expireApprovals()
	m.sim.starting = true
	for _, l := range m.lanes {
		m.startNext(l)
	}
	m.sim.starting, m.sim.working = false, true
	m.gateway.Advance(m.Moment())
}

// Done ends an Advance or a Reset. An error goes to whoever asked for it.
func (m *Machine) Done(now int64, err error) {
	m.input(now, func() {
		if !m.sim.working {
			return
		}
		m.sim.working = false
		if m.sim.resetting() {
			m.finishReset(err)
		} else {
			m.finishAdvance(err)
		}
	})
}

func (m *Machine) finishAdvance(err error) {
	for _, l := range m.lanes {
		if a := l.running; a != nil && !a.aborting() && a.status.MonoTimeNS != m.sessionClock(a.session) {
			m.reportProgress(a)
		}
	}
	for _, s := range m.sessions {
		switch {
		case !s.ticking:
		case err != nil:
			m.dropTickCall(s, refuse(wire.CodeInternalError, "%v", err))
		default:
			s.ticking = false
			if s.ticksLeft--; s.ticksLeft == 0 {
				m.reply(s.tickCall, wire.TickResult{Tick: m.sim.tick})
			}
		}
	}
}

func (m *Machine) addJob(r call, reset *Reset) *wire.Error {
	s := r.conn.session
	if len(m.sim.jobs) >= MaxSessions {
		return refuse(wire.CodeBusy, "too many resets and snapshots are waiting")
	}
	m.sim.jobs = append(m.sim.jobs, &job{request: r.request, sessionID: s.ID, reset: reset})
	return nil
}

func checkAdmin(r call, operation string, params any) *wire.Error {
	if !slices.Contains(r.conn.session.admin, operation) {
		return refuse(wire.CodeForbidden, "the session was not granted %q in admin", operation)
	}
	return decode(r.params, params)
}

func (m *Machine) requestReset(r call) *wire.Error {
	var params wire.Reset
	if refusal := checkAdmin(r, wire.AdminReset, &params); refusal != nil {
		return refusal
	}
	initial := cmp.Or(params.InitialState, m.manifest.InitialStates[0])
	switch {
	case !slices.Contains(m.manifest.InitialStates, initial):
		return refuse(wire.CodeParamsInvalid, "initial_state must be one of %v", m.manifest.InitialStates)
	case params.Seed != nil && !m.manifest.Capabilities.Seed:
		return refuse(wire.CodeParamsInvalid, "this world takes no seed")
	}
	return m.addJob(r, &Reset{InitialState: initial, Seed: params.Seed})
}

func (m *Machine) requestRestore(r call) *wire.Error {
	var params wire.Snapshot
	if refusal := checkAdmin(r, wire.AdminRestore, &params); refusal != nil {
		return refusal
	}
	saved, known := m.sim.snapshots[params.SnapshotToken]
	if !known {
		return refuse(wire.CodeParamsInvalid, "the snapshot token is unknown")
	}
	return m.addJob(r, &Reset{Moment: Moment{Tick: saved.tick}, Snapshot: saved.state, SessionID: r.conn.session.ID, SnapshotToken: params.SnapshotToken})
}

func (m *Machine) requestSnapshot(r call) *wire.Error {
	if refusal := checkAdmin(r, wire.AdminSnapshot, &struct{}{}); refusal != nil {
		return refusal
	}
	return m.addJob(r, nil)
}

func (m *Machine) takeSnapshot(r request) {
	if len(m.sim.snapshots) >= maxSnapshots {
		refusal := refuse(wire.CodeQueueFull, "the world holds its limit of %d snapshots", maxSnapshots)
		refusal.Data.Retryable = false
		m.fail(r, refusal)
		return
	}
	state, err := m.gateway.Snapshot()
	if err != nil {
		m.fail(r, refuse(wire.CodeInternalError, "%v", err))
		return
	}
	token := "snap_" + m.settings.Random()
	m.sim.snapshots[token] = snapshot{m.sim.tick, state}
	m.reply(r, wire.Snapshot{SnapshotToken: token})
}

// runReset warns every session and aborts its actions, then resets once all have ended.
func (m *Machine) runReset(j *job) {
	if !j.begun {
		j.begun = true
		detail := map[string]any{"initiator": j.sessionID, "kind": "restore"}
		if j.reset.InitialState != "" {
			detail["kind"], detail["initial_state"] = "reset", j.reset.InitialState
		}
		m.broadcast(wire.EventWorldResetting, detail)
		for _, s := range m.sessions {
			m.abortAll(s, wire.ReasonWorldReset)
		}
	}
	if len(m.live) > 0 {
		return
	}
	for _, s := range m.sessions {
		m.dropTickCall(s, m.tickMismatch(j.reset.Tick))
	}
	for _, b := range m.bodies {
		b.nextAdmissionNS = 0 // what came before must not change what follows
	}
	m.sim.tick, m.sim.working = j.reset.Tick, true
	j.reset.Moment = m.Moment()
	m.gateway.Reset(*j.reset)
}

func (m *Machine) finishReset(err error) {
	r := m.sim.jobs[0].request
	m.sim.jobs = dropOldest(m.sim.jobs, 1)
	switch {
	case err != nil:
		m.fail(r, refuse(wire.CodeInternalError, "%v", err))
	case m.lockstep:
		m.reply(r, wire.TickResult{Tick: m.sim.tick})
	default:
		m.reply(r, empty)
	}
}
