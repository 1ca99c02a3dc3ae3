package world

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

var rewrite = flag.Bool("rewrite", false, "write the scripts' output back into testdata")

// TestScripts plays testdata/*.txt. A line at the margin is a comment or a command (see
// player.play), and the indented lines after it are its effects. Tokens and ids are written
// without their leading zeros.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := playScript(t, string(want))
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
				return
			}
			wantLines, gotLines := strings.Split(string(want), "\n"), strings.Split(got, "\n")
			for i := range min(len(wantLines), len(gotLines)) {
				if wantLines[i] != gotLines[i] {
					t.Fatalf("%s:%d\nwant %s\n got %s\nIf that is right, run with -rewrite.", path, i+1, wantLines[i], gotLines[i])
				}
			}
		})
	}
}

func playScript(t *testing.T, script string) string {
	p := &player{t: t, quietGateway: quietGateway{now: startNS}, names: []string{""}, keys: map[string]ActionKey{}}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		p.out.WriteString(line)
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			p.play(line)
		}
	}
	return p.out.String()
}

type player struct {
	quietGateway
	t      *testing.T
	m      *Machine
	out    strings.Builder
	names  []string // of connections, by id
	keys   map[string]ActionKey
	shown  []string // of the effects that are hidden by default: ping, session.telemetry, audit
	silent bool
	calls  int
}

var (
	zeros      = strings.Repeat("0", 15)
	shortenIDs = strings.NewReplacer("_"+zeros, "_")
	expandIDs  = strings.NewReplacer(`"st_`, `"st_`+zeros, `"tt_`, `"tt_`+zeros, `"ap_`, `"ap_`+zeros, `"snap_`, `"snap_`+zeros)
)

func (p *player) play(line string) {
	command, rest, _ := strings.Cut(line, " ")
	first, others, _ := strings.Cut(rest, " ")
	switch command {
	case "world":
		p.m = newMachine(p.t, wire.TimeModel(first), p)
		p.m.settings.RequireBasis = others == "requiring a basis"
	case "show":
		p.shown = strings.Fields(rest)
	case "quietly":
		p.silent = true
		p.play(rest)
		p.silent = false
	case "connect":
		p.names = append(p.names, first)
		p.m.Connect(p.now, p.conn(first), map[string]Role{"observer": Observer, "agent": Agent, "operator": Operator}[others])
	case "join": // connect and initialize
		p.play("connect " + rest)
		p.play("quietly " + first + " initialize " + hello)
	case "drop":
		p.m.Disconnect(p.now, p.conn(first))
	case "raw":
		p.m.Receive(p.now, p.conn(first), []byte(others))
	case "wait":
		runTimersUntil(p.m, &p.now, p.now+p.duration(first))
	case "freeze": // time passes and no timer runs
		p.now += p.duration(first)
	case "robot":
		p.playRobot(first, others)
	case "shutdown":
		p.m.Shutdown(p.now)
	case "status":
		status := p.m.Status(p.now)
		p.print("stopped=%v %s", p.m.Stopped(), encode(status.Embodiments))
		if status.LastRefusal != nil {
			p.print("last refusal %s", encode(status.LastRefusal))
		}
	default: // a connection's name, a method and its params
		p.calls++
		if others == "" {
			others = "{}"
		}
		p.m.Receive(p.now, p.conn(command), requestText(p.calls, first, expandIDs.Replace(others)))
	}
}

func (p *player) playRobot(report, rest string) {
	id, argument, _ := strings.Cut(rest, " ")
	switch key := p.keys[id]; report {
	case "allows":
		p.m.Checked(p.now, key, Verdict{})
	case "refuses":
		p.m.Checked(p.now, key, Verdict{Refusal: wire.Errorf(wire.CodeEnvelopeExceeded, "out of reach")})
	case "started":
		p.m.Started(p.now, key)
	case "progressed":
		fraction, _ := strconv.ParseFloat(argument, 64)
		p.m.Progressed(p.now, key, Progress{Fraction: fraction, Stream: wire.StreamStats{FramesApplied: 7, LastSeq: 9}})
	case "ended":
		p.m.Ended(p.now, key, Outcome{Reason: wire.Reason(argument)})
	case "rests":
		p.m.AtRest(p.now, key)
	case "estop":
		p.m.EStopEngaged(p.now, "driver", argument, id)
	case "released":
		p.m.EStopReleased(p.now)
	case "stays":
		p.m.ReleaseRefused(p.now, rest)
	case "fault":
		p.m.Fault(p.now, argument, id)
	case "breach":
		p.m.EnvelopeViolated(p.now, id, argument)
	case "hold":
		p.m.Hold(p.now, rest)
	case "unhold":
		p.m.Unhold(p.now, rest)
	case "done":
		p.m.Done(p.now, nil)
	default:
		p.t.Fatalf("the robot cannot report %q", report)
	}
}

func (p *player) conn(name string) ConnID {
	i := slices.Index(p.names, name)
	if i < 0 {
		p.t.Fatalf("no command or connection %q", name)
	}
	return ConnID(i)
}

func (p *player) duration(text string) int64 {
	d, err := time.ParseDuration(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return int64(d)
}

func (p *player) print(format string, args ...any) {
	if !p.silent {
		p.out.WriteString("  " + shortenIDs.Replace(strings.TrimSpace(fmt.Sprintf(format, args...))) + "\n")
	}
}

// summary writes an object on one line, with what identifies it first.
func summary(object json.RawMessage) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields)
	if fields["protocol_version"] != nil {
		return "the manifest"
	}
	var words []string
	for _, name := range []string{"status_seq", "action_id", "state", "event"} {
		if value, ok := fields[name]; ok {
			words = append(words, map[string]string{"status_seq": "#"}[name]+strings.Trim(string(value), `"`))
			delete(fields, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := string(fields[name]); name {
		case "ts_mono_ns":
			words = append(words, "at="+formatNS(value))
		case "received_ts_mono_ns", "stream_endpoints", "heartbeat_interval_ms", "reconnect_window_ms":
		default:
			words = append(words, name+"="+value)
		}
	}
	return strings.ReplaceAll(strings.Join(words, " "), `"`, "")
}

func formatNS(digits string) string {
	ns, _ := strconv.ParseInt(digits, 10, 64)
	return time.Duration(ns).String()
}

func (p *player) Send(conn ConnID, text []byte) {
	var msg wire.Message
	if err := json.Unmarshal(text, &msg); err != nil {
		p.t.Fatalf("sent %s: %v", text, err)
	}
	switch name := p.names[conn]; {
	case msg.Error != nil:
		wait := ""
		if msg.Error.Data.RetryAfterMS > 0 {
			wait = fmt.Sprintf("(retry after %d ms)", msg.Error.Data.RetryAfterMS)
		}
		p.print("%s <- error %v %s", name, msg.Error, wait)
	case msg.Result != nil:
		p.print("%s <- result %s", name, summary(msg.Result))
	case msg.Method != wire.MethodPing && msg.Method != wire.MethodTelemetry, slices.Contains(p.shown, msg.Method):
		p.print("%s <- %s %s", name, msg.Method, summary(msg.Params))
	}
}

func (p *player) Audit(s *Session, _ int64, from Direction, text []byte) {
	if slices.Contains(p.shown, "audit") {
		p.print("audit %s %s %.64s", s.ID, from, strings.TrimPrefix(string(text), `{"jsonrpc":"2.0",`))
	}
}

func (p *player) Check(a *Action) (Verdict, bool) {
	p.keys[a.ID] = a.Key
	if bytes.Contains(a.Params, []byte("refuse")) {
		return Verdict{Refusal: wire.Errorf(wire.CodeEnvelopeExceeded, "outside the box")}, false
	}
	deferred := bytes.Contains(a.Params, []byte("defer"))
	if deferred {
		p.print("CHECK %s", a.ID)
	}
	return Verdict{}, deferred
}

func (p *player) CommandFrame(_ *Session, ch Channel, f *wire.Frame) {
	p.print("SETPOINT %s %s", ch.Name, f.Payload)
}

func (p *player) Reset(to Reset) {
	p.print("RESET tick=%d state=%q snapshot=%v", to.Tick, to.InitialState, to.Snapshot)
}

func (p *player) Close(c ConnID, code int, why string) {
	p.print("%s CLOSED %d %s", p.names[c], code, why)
}
func (p *player) SessionSuspended(s *Session) { p.print("SUSPEND %s", s.ID) }
func (p *player) SessionResumed(s *Session)   { p.print("RESUME %s", s.ID) }
func (p *player) SessionClosed(s *Session)    { p.print("END %s", s.ID) }
func (p *player) Grant(_ *Session, ch Channel) {
	p.print("GRANT %s id=%d %g Hz", ch.Name, ch.ID, ch.RateHz)
}
func (p *player) Revoke(_ *Session, ch Channel) { p.print("REVOKE %s", ch.Name) }
func (p *player) Start(a *Action)               { p.print("START %s %s", a.ID, a.Params) }
func (p *player) Abort(a *Action)               { p.print("ABORT %s", a.ID) }
func (p *player) SafeStop(embodiment string)    { p.print("SAFE STOP %s", embodiment) }
func (p *player) EngageEStop(reason string)     { p.print("ENGAGE %s", reason) }
func (p *player) ReleaseEStop()                 { p.print("RELEASE") }
func (p *player) Advance(to Moment) {
	p.print("ADVANCE tick=%d clock=%v", to.Tick, time.Duration(to.ClockNS))
}
