package world

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/wire"
)

// testManifest is an arm and a gripper. A move's "check" tells the test gateway what to answer.
const testManifest = `{
"protocol_version": "0.1", "world": {"name": "test", "version": "1", "vendor": "test"},
"capabilities": {"task": true, "command_channels": true}, "initial_states": ["rest"],
"embodiments": [
 {"id": "arm", "kind": "manipulator", "multi_bind_group": "robot",
  "action_types": ["move", "stop", "park", "servo"], "channels": ["proprio", "arm_state", "setpoints"]},
 {"id": "gripper", "kind": "gripper", "multi_bind_group": "robot", "action_types": ["grip"], "channels": ["camera"]}],
"observation_channels": [
 {"id": "proprio", "modality": "proprio/json", "rate_hz": 100, "loss_class": "latest-wins", "schema": {}},
 {"id": "arm_state", "modality": "text/event+json", "rate_hz": 10, "loss_class": "reliable", "schema": {}},
 {"id": "camera", "modality": "image/jpeg", "rate_hz": 30, "loss_class": "latest-wins", "schema": {}}],
"command_channels": [{"id": "setpoints", "modality": "servo/json", "rate_hz": 1000, "loss_class": "latest-wins", "schema": {}}],
"action_schemas": [
 {"type": "move", "params_schema": {"$ref": "#/$defs/move"}, "duration": "extended", "concurrency_group": "motion",
  "preemption": ["replace", "queue", "blend", "reject"], "max_queue": 2, "max_abort_ms": 500, "max_duration_ms": 5000},
 {"type": "stop", "params_schema": {}, "duration": "instant", "preemption": "replace", "concurrency_group": "motion"},
 {"type": "park", "params_schema": {}, "duration": "extended", "preemption": ["queue", "replace"],
  "concurrency_group": "motion", "requires_approval": true},
 {"type": "servo", "params_schema": {}, "duration": "streaming", "preemption": "replace",
  "concurrency_group": "motion", "command_channel": "setpoints", "watchdog_ms": 100},
 {"type": "grip", "params_schema": {}, "duration": "extended", "preemption": ["replace", "queue"]}],
"safety_policy": {
 "envelopes": [{"embodiment": "gripper", "max_action_rate_hz": 10, "on_violation": "reject"}],
 "safe_state": {"behavior": "safe_stop", "watchdog_ms": 2000},
 "max_basis_age_ms": 500, "approval_timeout_ms": 1000, "standing_approvals": true},
"$defs": {"move": {"type": "object", "additionalProperties": false, "properties": {
 "q_rad": {"type": "array", "items": {"type": "number"}, "maxItems": 7}, "check": {"enum": ["refuse", "defer"]},
 "points": {"type": "array", "items": {"type": "object", "additionalProperties": false, "properties": {
  "t_s": {"type": "number", "minimum": 0}, "positions_rad": {"type": "array", "items": {"type": "number"}}}}}}}}
}`

const (
	startNS = int64(time.Hour)
	hello   = `{"protocol_versions":["0.1"],"agent":{"name":"test","version":"1","vendor":"test"},` +
		`"consumes_modalities":["proprio/json","text/event+json"]}`
)

func newMachine(t testing.TB, mode wire.TimeModel, gateway Gateway) *Machine {
	t.Helper()
	manifest := &wire.Manifest{TimeModels: []wire.TimeModel{mode}}
	if err := json.Unmarshal([]byte(testManifest), manifest); err != nil {
		t.Fatal(err)
	}
	if mode == wire.Lockstep {
		manifest.TickAuthority = "barrier"
		manifest.Capabilities.Seed, manifest.Capabilities.Snapshot = true, true
		for i := range manifest.ObservationChannels {
			manifest.ObservationChannels[i].RateHz = 0
		}
	}
	draws := 0
	m, err := New(manifest, Settings{
		Heartbeat: 5 * time.Second, ReconnectWindow: 3 * time.Second, Tick: 250 * time.Millisecond,
		Random: func() string { draws++; return fmt.Sprintf("%016d", draws) },
	}, gateway)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func requestText(id int, method, params string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

// runTimersUntil wakes the machine only when it asks to be, so a forgotten deadline shows.
func runTimersUntil(m *Machine, now *int64, until int64) {
	for m.NextDeadline() <= until {
		*now = max(*now, m.NextDeadline())
		m.Timers(*now)
	}
	*now = until
}

// quietGateway does nothing. Tests override what they look at.
type quietGateway struct{ now int64 }

func (*quietGateway) Send(ConnID, []byte)                         {}
func (*quietGateway) Close(ConnID, int, string)                   {}
func (g *quietGateway) Now() int64                                { return g.now }
func (*quietGateway) SessionOpened(*Session) error                { return nil }
func (*quietGateway) SessionSuspended(*Session)                   {}
func (*quietGateway) SessionResumed(*Session)                     {}
func (*quietGateway) SessionClosed(*Session)                      {}
func (*quietGateway) Describe(*Session, *wire.SessionReady)       {}
func (*quietGateway) Grant(*Session, Channel)                     {}
func (*quietGateway) Revoke(*Session, Channel)                    {}
func (*quietGateway) StrayFrame(*Session, *wire.Frame)            {}
func (*quietGateway) Clogged(*Session) string                     { return "" }
func (*quietGateway) CommandFrame(*Session, Channel, *wire.Frame) {}
func (*quietGateway) Measure(*Session, *wire.Telemetry)           {}
func (*quietGateway) Episode(*Session, int64, wire.Episode) bool  { return false }
func (*quietGateway) Audit(*Session, int64, Direction, []byte)    {}
func (*quietGateway) Check(*Action) (Verdict, bool)               { return Verdict{}, false }
func (*quietGateway) Arms() []status.Arm                          { return nil }
func (*quietGateway) Start(*Action)                               {}
func (*quietGateway) Abort(*Action)                               {}
func (*quietGateway) SafeStop(string)                             {}
func (*quietGateway) EngageEStop(string)                          {}
func (*quietGateway) ReleaseEStop()                               {}
func (*quietGateway) Advance(Moment)                              {}
func (*quietGateway) Reset(Reset)                                 {}
func (*quietGateway) Snapshot() (any, error)                      { return "saved", nil }
