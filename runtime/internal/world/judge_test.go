package world

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/wire"
)

// lifecycle is the specification's transition table.
type lifecycle struct {
	Transitions []struct {
		From, To string
		Reasons  []wire.Reason
	}
}

func loadLifecycle(t *testing.T) (table lifecycle) {
	venv := filepath.Dir(filepath.Dir(testenv.Python(t, "awp-conformance")))
	paths, _ := filepath.Glob(filepath.Join(venv, "lib/*/site-packages/awp_conformance/_spec/lifecycle.json"))
	if len(paths) == 0 {
		t.Fatal("awp-conformance has no lifecycle table")
	}
	text, err := os.ReadFile(paths[0])
	if err == nil {
		err = json.Unmarshal(text, &table)
	}
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func (l lifecycle) allows(from, to wire.ActionState, reason wire.Reason) bool {
	for _, edge := range l.Transitions {
		if edge.From == string(from) && edge.To == string(to) {
			return reason == "" || slices.Contains(edge.Reasons, reason)
		}
	}
	return from == wire.Executing && to == wire.Executing
}

// sent is the fields of any params or result that the tests follow.
type sent struct {
	StatusSeq     uint64           `json:"status_seq"`
	MonoTimeNS    int64            `json:"ts_mono_ns"`
	ActionID      string           `json:"action_id"`
	State         wire.ActionState `json:"state"`
	Reason        wire.Reason      `json:"reason"`
	SessionToken  string           `json:"session_token"`
	TransferToken string           `json:"transfer_token"`
	SnapshotToken string           `json:"snapshot_token"`
	ApprovalID    string           `json:"approval_id"`
}

func parseSent(text []byte, fail func(string, ...any)) (wire.Message, sent) {
	var msg struct {
		wire.Message
		Params *sent `json:"params"`
		Result *sent `json:"result"`
	}
	body := &sent{}
	msg.Params, msg.Result = body, body
	if err := json.Unmarshal(text, &msg); err != nil {
		fail("sent %s: %v", text, err)
	}
	return msg.Message, *body
}

// judge follows every session through its audit log, and the robot through its orders.
// It shares no state with the machine.
type judge struct {
	quietGateway
	table    lifecycle
	seen     map[string]bool // transitions
	fail     func(format string, args ...any)
	logs     map[string]*sessionLog
	moving   map[string]*Action // by embodiment; braking is not moving
	estopped bool
}

type sessionLog struct {
	seq     uint64
	stampNS int64
	heardNS int64
	actions map[string]*actionLog
}

type actionLog struct {
	state   wire.ActionState
	endedNS int64
	started bool
}

func newJudge(table lifecycle, seen map[string]bool, fail func(string, ...any)) *judge {
	return &judge{table: table, seen: seen, fail: fail, logs: map[string]*sessionLog{}, moving: map[string]*Action{}}
}

func (j *judge) SessionOpened(s *Session) error {
	j.logs[s.ID] = &sessionLog{actions: map[string]*actionLog{}}
	return nil
}

func (j *judge) SessionClosed(s *Session) {
	for id, a := range j.logs[s.ID].actions {
		if !a.state.Terminal() {
			j.fail("%s closed with %s %s", s.ID, id, a.state)
		}
	}
	delete(j.logs, s.ID)
}

func (j *judge) Audit(s *Session, _ int64, from Direction, text []byte) {
	log := j.logs[s.ID]
	if from == FromAgent {
		log.heardNS = j.now
	}
	if from != FromWorld || len(text) > 2000 {
		return
	}
	_, body := parseSent(text, j.fail)
	if body.StatusSeq <= log.seq { // not numbered, replayed, or the answer to a repeat
		return
	}
	if body.StatusSeq != log.seq+1 || body.MonoTimeNS != 0 && body.MonoTimeNS < log.stampNS {
		j.fail("after status_seq %d at %d came %s", log.seq, log.stampNS, text)
	}
	log.seq, log.stampNS = body.StatusSeq, max(log.stampNS, body.MonoTimeNS)
	if body.ActionID != "" {
		j.transition(log, body)
	}
}

func (j *judge) transition(log *sessionLog, status sent) {
	a := log.actions[status.ActionID]
	// An id that the world may have forgotten can name a new action.
	if a == nil || a.state.Terminal() && j.now-a.endedNS > 3e9 {
		a = &actionLog{state: "submitted"}
		log.actions[status.ActionID] = a
	}
	if !j.table.allows(a.state, status.State, status.Reason) {
		j.fail("%s went from %s to %s (%s)", status.ActionID, a.state, status.State, status.Reason)
	}
	if a.started && a.state == wire.Accepted && status.State == wire.Cancelled {
		j.fail("%s was started, and then cancelled as if it had no effects", status.ActionID)
	}
	j.seen[string(a.state)+">"+string(status.State)] = true
	a.state, a.endedNS = status.State, j.now
}

func (j *judge) Start(a *Action) {
	logged := j.logs[a.SessionID].actions[a.ID]
	if logged == nil || logged.state != wire.Accepted || logged.started || j.estopped {
		j.fail("started %s as %+v, with the e-stop %v", a.ID, logged, j.estopped)
	}
	logged.started = true
	j.moving[a.Embodiment] = a
}

func (j *judge) Abort(a *Action) {
	if other := j.moving[a.Embodiment]; other != nil && other != a {
		j.fail("aborting %s would stop %s", a.ID, other.ID)
	}
	delete(j.moving, a.Embodiment)
}

func (j *judge) SafeStop(embodiment string) { delete(j.moving, embodiment) }

// checkRobot holds that nothing but braking moves without a live action and a live agent.
func (j *judge) checkRobot(lockstep bool) {
	for embodiment, a := range j.moving {
		log := j.logs[a.SessionID]
		if log == nil {
			j.fail("%s moves for the closed session %s", embodiment, a.SessionID)
			return
		}
		if state := log.actions[a.ID].state; state != wire.Accepted && state != wire.Executing {
			j.fail("%s moves for %s, which is %s", embodiment, a.ID, state)
		}
		if !lockstep && j.now-log.heardNS >= 2e9 {
			j.fail("%s moves past the watchdog", embodiment)
		}
	}
}
