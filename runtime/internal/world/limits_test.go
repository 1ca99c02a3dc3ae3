package world

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

// bench is a machine whose connection 1 has the arm, and whose robot keeps only its last action.
type bench struct {
	quietGateway
	m       *Machine
	sent    func(text []byte)
	started ActionKey
	ids     int
}

func newBench(t testing.TB) *bench {
	b := &bench{quietGateway: quietGateway{now: startNS}, sent: func([]byte) {}}
	b.m = newMachine(t, wire.Streaming, b)
	b.join(1)
	if refusal := b.call(1, wire.MethodSessionOpen, `{"mode":"streaming","embodiment":"arm"}`); refusal != nil {
		t.Fatal(refusal)
	}
	return b
}

func (b *bench) Send(_ ConnID, text []byte) { b.sent(text) }
func (b *bench) Start(a *Action)            { b.started = a.Key }

func (b *bench) Check(a *Action) (Verdict, bool) {
	return Verdict{}, bytes.Contains(a.Params, []byte("defer"))
}

func (b *bench) join(conn ConnID) {
	b.m.Connect(b.now, conn, Agent)
	b.m.Receive(b.now, conn, requestText(0, wire.MethodInitialize, hello))
}

// call returns the error that a request is answered with, if any.
func (b *bench) call(conn ConnID, method, params string) (refusal *wire.Error) {
	b.sent = func(text []byte) {
		var msg wire.Message
		if json.Unmarshal(text, &msg) == nil && msg.Error != nil {
			refusal = msg.Error
		}
	}
	b.m.Receive(b.now, conn, requestText(0, method, params))
	b.sent = func([]byte) {}
	return refusal
}

func (b *bench) submission(kind, params string) string {
	b.ids++
	return fmt.Sprintf(`{"action_id":"a%d","type":%q,"params":%s}`, b.ids, kind, params)
}

func (b *bench) runAction() {
	b.m.Receive(b.now, 1, requestText(0, wire.MethodSubmit, b.submission("stop", "{}")))
	b.m.Ended(b.now, b.started, Outcome{})
}

func wantCode(t *testing.T, refusal *wire.Error, want wire.Code) {
	t.Helper()
	if refusal == nil && want != 0 || refusal != nil && refusal.Code != want {
		t.Fatalf("got %v, want %v", refusal, want)
	}
}

func TestMessageLimits(t *testing.T) {
	b := newBench(t)
	ping := func(extra string) *wire.Error {
		return b.call(1, wire.MethodPing, `{"origin_ns":0,"x-test.v":`+extra+`}`)
	}
	wantCode(t, ping(`"`+strings.Repeat("x", MaxMessageBytes-100)+`"`), 0)
	wantCode(t, ping(`"`+strings.Repeat("x", MaxMessageBytes)+`"`), wire.CodeMalformed)
	wantCode(t, ping(`[`+strings.Repeat("0,", maxJSONValues-10)+`0]`), 0)
	wantCode(t, ping(`[`+strings.Repeat("0,", maxJSONValues)+`0]`), wire.CodeMalformed)
	wantCode(t, ping("\"\xff\""), wire.CodeParseError)
	if refusal := b.call(1, strings.Repeat("é", 5000), `{}`); len(refusal.Data.Detail) > maxDetailBytes+3 {
		t.Errorf("the error quotes %d bytes", len(refusal.Data.Detail))
	}
	wantCode(t, ping(`-9007199254740992`), wire.CodeIntegerRange)
}

func TestObserversCannotCrowdOutAnAgent(t *testing.T) {
	b := newBench(t)
	conn := ConnID(2)
	for ; conn <= ConnID(MaxSessions-len(b.m.bodies)); conn++ {
		b.join(conn)
		wantCode(t, b.call(conn, wire.MethodSessionOpen, `{"mode":"streaming"}`), 0)
	}
	b.join(conn)
	wantCode(t, b.call(conn, wire.MethodSessionOpen, `{"mode":"streaming"}`), wire.CodeBusy)
	wantCode(t, b.call(conn, wire.MethodSessionOpen, `{"mode":"streaming","embodiment":"gripper"}`), 0)
}

func TestStopAndCancelPassABusyPlanner(t *testing.T) {
	b := newBench(t)
	for range maxUnchecked {
		wantCode(t, b.call(1, wire.MethodSubmit, b.submission("move", `{"check":"defer"}`)), 0)
	}
	wantCode(t, b.call(1, wire.MethodSubmit, b.submission("move", `{}`)), wire.CodeBusy)
	wantCode(t, b.call(1, wire.MethodSubmit, b.submission("stop", `{}`)), 0)
	if len(b.m.live) != 1 || b.m.live[b.started] == nil {
		t.Fatalf("%d actions are live, want only the stop", len(b.m.live))
	}
}

func TestRecordAndRetentionLimits(t *testing.T) {
	b := newBench(t)
	for range maxActionRecords - 1 {
		b.runAction()
	}
	wantCode(t, b.call(1, wire.MethodSubmit, b.submission("move", `{}`)), 0)
	last := fmt.Sprintf(`{"action_id":"a%d"}`, b.ids)
	wantCode(t, b.call(1, wire.MethodSubmit, b.submission("move", `{}`)), wire.CodeQueueFull)
	wantCode(t, b.call(1, wire.MethodCancel, last), 0)

	s := b.m.sessions[0]
	b.join(2)
	resume := func(seq uint64) *wire.Error {
		return b.call(2, wire.MethodSessionResume, fmt.Sprintf(`{"session_token":%q,"last_status_seq":%d}`, s.Token, seq))
	}
	wantCode(t, resume(s.seq-MaxRetained-1), wire.CodeSessionExpired)
	wantCode(t, resume(s.seq-MaxRetained), wire.CodeSessionExpired) // replacing the connection adds one
	wantCode(t, resume(s.seq-MaxRetained+1), 0)

	runTimersUntil(b.m, &b.now, b.now+int64(3001*time.Millisecond))
	wantCode(t, b.call(2, wire.MethodSubmit, b.submission("move", `{}`)), 0)
}

func TestMemoryIsFlatInALongSession(t *testing.T) {
	b := newBench(t)
	heapAfter := func(actions int) int64 {
		for range actions { // by an agent that never acknowledges
			b.runAction()
			runTimersUntil(b.m, &b.now, b.now+int64(1900*time.Millisecond))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	early := heapAfter(5000)
	if grown := heapAfter(45_000) - early; grown > 256<<10 { // about a day
		t.Errorf("the heap grew by %d bytes", grown)
	}
	if len(b.m.sessions) != 1 || b.started != 50_000 {
		t.Errorf("the session did not last: %d actions ran", b.started)
	}
}

func BenchmarkSubmit(b *testing.B) {
	const point = `{"t_s":0.123,"positions_rad":[0.12345678,0.23456789,0.3456789,-1.4567891,0.5678912,1.6789123,0.7891234]}`
	for name, params := range map[string]string{
		"move":         `{"q_rad":[0.1,0.2,0.3,0.4,0.5,0.6,0.7]}`,
		"chunk of 50":  `{"points":[` + strings.Repeat(point+",", 49) + point + `]}`,
		"chunk of 256": `{"points":[` + strings.Repeat(point+",", 255) + point + `]}`,
	} {
		b.Run(name, func(b *testing.B) {
			world := newBench(b)
			b.ReportAllocs()
			for b.Loop() {
				world.now += int64(time.Millisecond)
				world.m.Receive(world.now, 1, requestText(1, wire.MethodSubmit, world.submission("move", params)))
			}
			if int(world.started) != world.ids {
				b.Fatal("a submission was refused")
			}
		})
	}
}

func FuzzReceive(f *testing.F) {
	for name := range methods {
		f.Add(requestText(1, name, `{}`))
	}
	f.Add(requestText(1, wire.MethodSubmit, `{"action_id":"\"","type":"move","params":{"q_rad":[1e3]},"deadline_ms":9007199254740991}`))
	f.Add(requestText(1, wire.MethodSubscribe, `{"channels":[{"channel":"arm_state","rate_hz":1e-300}]}`))
	f.Add([]byte(`{"jsonrpc":"2.0","method":"cmd.frame","params":{"channel_id":1,"seq":1,"ts_mono_ns":0,"flags":0,"payload_b64":""}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":null,"error":{"code":1}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		b := newBench(t)
		responses := 0
		b.sent = func(text []byte) {
			var msg wire.Message
			if err := json.Unmarshal(text, &msg); err != nil || checkShape(text) != nil {
				t.Fatalf("sent %s: %v", text, err)
			}
			if msg.Method == "" {
				responses++
			}
		}
		b.m.Receive(b.now, 1, text)
		runTimersUntil(b.m, &b.now, b.now+int64(20*time.Second))
		if responses > 1 || len(b.m.sessions) > 0 {
			t.Fatalf("%d responses; %d sessions outlived their silent agent", responses, len(b.m.sessions))
		}
	})
}

func TestATaskCannotOverflowAnOperatorsConnection(t *testing.T) {
	b := newBench(t)
	update := func(characters int) *wire.Error { // each takes six bytes on its way out
		return b.call(1, wire.MethodTaskUpdate, `{"task":{"content":[{"type":"text","text":"`+strings.Repeat("<", characters)+`"}]}}`)
	}
	if refusal := update(5000); refusal != nil {
		t.Error(refusal)
	}
	if refusal := update(6000); refusal == nil || refusal.Code != wire.CodeParamsInvalid {
		t.Errorf("a task beyond the limit got %v", refusal)
	}
}

func TestASessionEndsBeforeItsClockLeavesTheIntegerRange(t *testing.T) {
	b := newBench(t)
	wantCode(t, b.call(1, wire.MethodSubmit, b.submission("move", `{}`)), 0)
	s := b.m.sessions[0]
	s.ClockOriginNS -= maxSessionClockNS - int64(time.Second)
	if runTimersUntil(b.m, &b.now, b.now+int64(950*time.Millisecond)); s.closing != "" {
		t.Fatal("the session closed early")
	}
	runTimersUntil(b.m, &b.now, b.now+int64(950*time.Millisecond))
	if a := b.m.live[b.started]; a == nil || a.cancellation != wire.ReasonSessionClosed {
		t.Fatalf("the move is not braking for the close: %+v", a)
	}
	if b.m.AtRest(b.now, b.started); s.state != wire.SessionStateClosed || b.m.sessionClock(s) > wire.MaxInteger {
		t.Fatalf("at %d ns the session is %s", b.m.sessionClock(s), s.state)
	}
	wantCode(t, b.call(1, wire.MethodSessionOpen, `{"mode":"streaming","embodiment":"arm"}`), 0)
}
