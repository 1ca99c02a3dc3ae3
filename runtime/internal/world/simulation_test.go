package world

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

var seeds = flag.Uint64("seeds", 60, "how many seeds TestSimulation runs in each time model")

// TestSimulation runs several agents against a robot that reports late, over connections that
// are lost with messages in flight, with duplicates, e-stops, faults and timeouts. The judge
// checks each effect as it happens, and the robot after each step.
func TestSimulation(t *testing.T) {
	table := loadLifecycle(t)
	seen := map[string]bool{}
	for _, mode := range []wire.TimeModel{wire.Streaming, wire.Lockstep} {
		for seed := range *seeds {
			s := &simulator{rand: rand.New(rand.NewPCG(seed, 0)), lockstep: mode == wire.Lockstep, mode: mode}
			s.judge = newJudge(table, seen, func(format string, args ...any) {
				t.Helper()
				t.Fatalf("%s, seed %d, step %d: %s", mode, seed, s.steps, fmt.Sprintf(format, args...))
			})
			s.now, s.m = startNS, newMachine(t, mode, s)
			s.run(1500)
		}
	}
	for _, edge := range table.Transitions {
		if name := edge.From + ">" + edge.To; !seen[name] && name != "submitted>rejected" {
			t.Errorf("no seed reached the transition %s", name)
		}
	}
}

type simulator struct {
	*judge
	m        *Machine
	rand     *rand.Rand
	mode     wire.TimeModel
	lockstep bool
	steps    int
	agents   []*agent
	lastConn ConnID
	reports  []func() // from the robot, in order
	verdicts []func() // from planners, in any order
	offer    string   // the newest transfer token
	approval string   // the newest approval id
	snapshot string
}

// agent is a client that believes only what it has read.
type agent struct {
	role    Role
	conn    ConnID
	inbox   [][]byte
	token   string
	bodies  []string
	lastSeq uint64
	actions int
	last    []byte // its last submission
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *simulator) run(steps int) {
	s.agents = []*agent{{role: Agent}, {role: Agent}, {role: Operator}, {role: Observer}}
	for s.steps = range steps {
		switch n := s.rand.IntN(100); {
		case n < 55:
			s.act(pick(s.rand, s.agents[0], s.agents[0], s.agents[1], pick(s.rand, s.agents...)))
		case n < 80:
			s.deliverReport()
		case n < 86:
			s.moveRobot()
		case n < 87:
			s.disturb()
		default:
			pause := pick(s.rand, time.Millisecond, 5*time.Millisecond, 20*time.Millisecond, 110*time.Millisecond)
			if s.rand.IntN(25) == 0 {
				pause = pick(s.rand, 600*time.Millisecond, 2100*time.Millisecond, 16*time.Second)
			}
			runTimersUntil(s.m, &s.now, s.now+int64(pause))
		}
		s.checkRobot(s.lockstep)
	}
	s.m.Shutdown(s.now)
	for len(s.reports) > 0 {
		s.deliverReport()
	}
	if !s.m.Stopped() || len(s.m.live) > 0 || len(s.logs) > 0 || len(s.moving) > 0 {
		s.fail("after the shutdown: %d actions, %d sessions, %d motions", len(s.m.live), len(s.logs), len(s.moving))
	}
}

func (s *simulator) call(a *agent, method, format string, args ...any) {
	s.send(a, requestText(s.steps, method, fmt.Sprintf(format, args...)))
}

func (s *simulator) send(a *agent, text []byte) {
	s.m.Receive(s.now, a.conn, text)
}

func (s *simulator) act(a *agent) {
	if s.rand.IntN(4) > 0 {
		s.read(a)
	}
	switch n := s.rand.IntN(100); {
	case a.conn == 0 || n < 1: // the world may not learn of the old connection's loss
		s.reconnect(a)
	case n < 3:
		s.m.Disconnect(s.now, a.conn)
		a.conn, a.inbox = 0, nil
	case a.token == "":
		s.open(a)
	case n < 40:
		s.submit(a)
	case n < 45 && a.last != nil:
		s.send(a, a.last)
	case n < 55:
		s.call(a, wire.MethodCancel, `{"action_id":"a%d"}`, a.actions-s.rand.IntN(3))
	case n < 60:
		s.call(a, wire.MethodPing, `{"origin_ns":0,"last_status_seq":%d}`, a.lastSeq)
	case n < 62:
		s.call(a, wire.MethodSessionClose, `{}`)
	case n < 64:
		s.call(a, wire.MethodSessionTransfer, `{}`)
	case n < 67:
		s.call(a, pick(s.rand, wire.MethodReset, wire.MethodSnapshot, wire.MethodRestore), `{"snapshot_token":%q}`, s.snapshot)
	case n < 77 && s.agents[2].conn != 0:
		s.read(s.agents[2])
		s.call(s.agents[2], wire.MethodApprovalRespond, `{"approval_id":%q,"decision":%q}`, s.approval, pick(s.rand, "approve", "approve", "deny"))
	case s.lockstep:
		s.call(a, wire.MethodTick, `{"expected_tick":%d,"count":%d}`, s.m.Moment().Tick, 1+s.rand.IntN(3))
	}
}

func (s *simulator) reconnect(a *agent) {
	s.lastConn++
	a.conn, a.inbox = s.lastConn, nil
	s.m.Connect(s.now, a.conn, a.role)
	s.call(a, wire.MethodInitialize, hello)
	if a.token != "" {
		s.call(a, wire.MethodSessionResume, `{"session_token":%q,"last_status_seq":%d}`, a.token, a.lastSeq)
	}
	s.read(a)
}

func (s *simulator) open(a *agent) {
	a.bodies = pick(s.rand, []string{"arm"}, []string{"arm"}, []string{"gripper"}, []string{"arm", "gripper"}, nil)
	binding := ""
	switch {
	case a.role != Agent:
		a.bodies = nil
	case len(a.bodies) == 2:
		binding = `,"embodiments":["arm","gripper"]`
	case len(a.bodies) == 1:
		binding = fmt.Sprintf(`,"embodiment":%q,"takeover":%v,"transfer_token":%q`, a.bodies[0], s.rand.IntN(2) == 0, s.offer)
	}
	s.call(a, wire.MethodSessionOpen, `{"mode":%q,"admin":["reset","snapshot","restore"],"subscribe":[{"channel":"arm_state"}]%s}`, s.mode, binding)
	s.read(a)
}

func (s *simulator) submit(a *agent) {
	a.actions++
	kind := pick(s.rand,
		`"type":"move","preempt":"replace"`, `"type":"move","preempt":"queue"`, `"type":"move","preempt":"blend"`,
		`"type":"move","preempt":"reject"`, `"type":"park"`, `"type":"park","preempt":"replace"`, `"type":"stop"`, `"type":"servo"`)
	embodiment := "arm"
	if slices.Contains(a.bodies, "gripper") && s.rand.IntN(len(a.bodies)) == 0 {
		kind, embodiment = `"type":"grip","preempt":"queue"`, "gripper"
	}
	bound := ""
	if session := s.m.connByID[a.conn]; session != nil && session.session != nil {
		now := s.m.sessionClock(session.session)
		bound = pick(s.rand, "", "", `,"deadline_ms":30`, fmt.Sprintf(`,"basis_ts_mono_ns":%d`, now), fmt.Sprintf(`,"valid_until_ns":%d`, now+20e6))
	}
	a.last = requestText(s.steps, wire.MethodSubmit, fmt.Sprintf(`{"action_id":"a%d","embodiment_id":%q,"params":{},%s%s}`, a.actions, embodiment, kind, bound))
	s.send(a, a.last)
}

// read takes an agent's messages, and holds them to an unbroken sequence across its connections.
func (s *simulator) read(a *agent) {
	for _, text := range a.inbox {
		msg, body := parseSent(text, s.fail)
		switch {
		case msg.Error != nil && (msg.Error.Code == wire.CodeSessionUnknown || msg.Error.Data.Detail == "the session has closed; open a new one"):
			a.token = ""
		case msg.Error != nil && msg.Error.Code == wire.CodeSessionExpired && len(a.inbox) == 2: // a resumption while closing
			a.token = ""
		case body.SessionToken != "" && body.SessionToken != a.token:
			a.token, a.lastSeq = body.SessionToken, 0
		case body.StatusSeq > a.lastSeq+1, msg.Method != "" && body.StatusSeq != 0 && body.StatusSeq <= a.lastSeq:
			s.fail("an agent at status_seq %d read %s", a.lastSeq, text)
		case body.State == "closed":
			a.token = ""
		case body.TransferToken != "":
			s.offer = body.TransferToken
		case body.SnapshotToken != "":
			s.snapshot = body.SnapshotToken
		case msg.Method == wire.MethodApprovalRequested:
			s.approval = body.ApprovalID
		}
		a.lastSeq = max(a.lastSeq, body.StatusSeq)
	}
	a.inbox = nil
}

func (s *simulator) Send(conn ConnID, text []byte) {
	for _, a := range s.agents {
		if a.conn == conn {
			a.inbox = append(a.inbox, slices.Clone(text))
		}
	}
}

func (s *simulator) Close(conn ConnID, _ int, _ string) {
	for _, a := range s.agents {
		if a.conn == conn {
			a.conn, a.inbox = 0, nil
		}
	}
}

func (s *simulator) later(report func()) { s.reports = append(s.reports, report) }

func (s *simulator) deliverReport() {
	if n := len(s.verdicts); n > 0 && s.rand.IntN(2) == 0 {
		i := s.rand.IntN(n)
		verdict := s.verdicts[i]
		s.verdicts = slices.Delete(s.verdicts, i, i+1)
		verdict()
	} else if len(s.reports) > 0 {
		report := s.reports[0]
		s.reports = s.reports[1:]
		report()
	}
}

func (s *simulator) moveRobot() {
	embodiment := pick(s.rand, "arm", "gripper")
	a := s.moving[embodiment]
	if a == nil {
		return
	}
	if s.rand.IntN(2) == 0 {
		s.later(func() { s.m.Progressed(s.now, a.Key, Progress{Fraction: s.rand.Float64()}) })
		return
	}
	delete(s.moving, embodiment)
	reason := pick(s.rand, "", "", "", wire.ReasonWatchdog, wire.ReasonEnvelope, wire.ReasonStaleIntent)
	s.later(func() { s.m.Ended(s.now, a.Key, Outcome{Reason: reason}) })
	s.later(func() { s.m.AtRest(s.now, a.Key) })
}

func (s *simulator) disturb() {
	switch s.rand.IntN(5) {
	case 0:
		s.m.Fault(s.now, "fault", "arm")
	case 1:
		s.m.EnvelopeViolated(s.now, "arm", "pushed")
	case 2:
		s.m.Hold(s.now, "stale")
		s.later(func() { s.m.Unhold(s.now, "stale") })
	case 3:
		s.EngageEStop("")
		s.m.EStopEngaged(s.now, "driver", "fault")
	default:
		s.call(pick(s.rand, s.agents...), wire.MethodEStop, `{}`)
	}
}

func (s *simulator) EngageEStop(string) {
	clear(s.moving)
	s.estopped = true
	s.later(func() {
		s.estopped = false
		s.m.EStopReleased(s.now)
	})
}

func (s *simulator) Check(a *Action) (Verdict, bool) {
	var verdict Verdict
	if s.rand.IntN(12) == 0 {
		verdict.Refusal = wire.Errorf(wire.CodeEnvelopeExceeded, "no")
	}
	deferred := s.rand.IntN(4) == 0
	if deferred {
		s.verdicts = append(s.verdicts, func() { s.m.Checked(s.now, a.Key, verdict) })
	}
	return verdict, deferred
}

func (s *simulator) Start(a *Action) {
	s.judge.Start(a)
	if s.rand.IntN(4) == 0 {
		s.m.Started(s.now, a.Key) // from within the effect
	} else {
		s.later(func() { s.m.Started(s.now, a.Key) })
	}
}

func (s *simulator) Abort(a *Action) {
	s.judge.Abort(a)
	s.later(func() { s.m.AtRest(s.now, a.Key) })
}

func (s *simulator) Advance(Moment) { s.later(func() { s.m.Done(s.now, nil) }) }

func (s *simulator) Reset(Reset) {
	if len(s.moving) > 0 {
		s.fail("a reset while the robot moves")
	}
	s.later(func() { s.m.Done(s.now, nil) })
}
