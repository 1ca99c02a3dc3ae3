package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var bindArm = wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01"}

// turn is a move_joints that turns the base from the rest pose.
func turn(rad, speedScale float64) json.RawMessage {
	return fmt.Appendf(nil, `{"q_rad":[%g,-0.4,0,1.8,0,1.74,0],"speed_scale":%g}`, rad, speedScale)
}

// awaitNotification reads on until a notification's params satisfy a condition.
func awaitNotification[T any](t *testing.T, raw *rig.Raw, method string, holds func(T) bool) T {
	t.Helper()
	for ctx := rig.Context(t); ; {
		_, text, err := raw.Read(ctx)
		rig.Check(t, err)
		var message wire.Message
		rig.Check(t, json.Unmarshal(text, &message))
		if message.Method == method {
			var params T
			if rig.Check(t, json.Unmarshal(message.Params, &params)); holds(params) {
				return params
			}
		}
	}
}

// AWP-ROB-002, 005 to 008 and AWP-AV-001, as far as they are about what the world declares.
func TestManifestMeetsTheProfiles(t *testing.T) {
	raw := rig.Start(t, rig.Options{}).Raw(bindArm)
	var manifest wire.Manifest
	rig.Check(t, raw.Call(wire.MethodManifest, struct{}{}, &manifest))
	policy := manifest.SafetyPolicy
	if policy.MaxBasisAgeMS < 1 || policy.MaxBasisAgeMS > 500 || policy.SafeState.WatchdogMS > 5000 || !manifest.Capabilities.CommandChannels {
		t.Errorf("safety policy %+v, capabilities %+v", policy, manifest.Capabilities)
	}
	for _, envelope := range policy.Envelopes {
		if envelope.Enforcement != "both" || envelope.MaxForceN != 0 {
			t.Errorf("%s: enforcement %q, max_force_n %g", envelope.Embodiment, envelope.Enforcement, envelope.MaxForceN)
		}
	}
	for _, action := range manifest.ActionSchemas {
		if action.Duration == wire.DurationExtended && action.MaxDurationMS == 0 {
			t.Errorf("%s has no max_duration_ms", action.Type)
		}
	}
	if shm := raw.Endpoint("shm"); shm.Channels != nil {
		t.Errorf("shm carries only the channels %v", shm.Channels)
	}
	cameras := slices.DeleteFunc(slices.Clone(manifest.ObservationChannels), func(c wire.Channel) bool { return !strings.HasPrefix(c.Modality, "image/") })
	if len(cameras) == 0 || slices.ContainsFunc(cameras, func(c wire.Channel) bool {
		return c.RateHz < 15 || c.StaleAfterMS == 0 || c.LossClass != wire.LatestWins
	}) {
		t.Errorf("cameras %+v", cameras)
	}
}

// AWP-UNI-001: a number in an action's params has an SI unit in its name, or has no dimension.
func TestParamsNameTheirUnits(t *testing.T) {
	var manifest wire.Manifest
	rig.Check(t, rig.Start(t, rig.Options{}).Raw(bindArm).Call(wire.MethodManifest, struct{}{}, &manifest))
	type schema struct {
		Type       string
		Items      *schema
		Properties map[string]*schema
	}
	named := regexp.MustCompile(`_(m|rad|s|mps|radps)$|^(q|opening|speed_scale|first_seq)$`)
	numbers := 0
	var walk func(name string, s *schema)
	walk = func(name string, s *schema) {
		if s.Type == "number" || s.Type == "integer" {
			if numbers++; !named.MatchString(name) {
				t.Errorf("%s names no unit", name)
			}
		}
		if s.Items != nil {
			walk(name, s.Items)
		}
		for name, property := range s.Properties {
			walk(name, property)
		}
	}
	for _, action := range manifest.ActionSchemas {
		var params schema
		rig.Check(t, json.Unmarshal(action.ParamsSchema, &params))
		walk(action.Type, &params)
	}
	if numbers == 0 {
		t.Error("found no numbers")
	}
}

// AWP-ROB-001. The suite covers setpoints and the rate of submissions.
func TestEveryEnvelopeIsCheckedOnSubmission(t *testing.T) {
	raw := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant}).Raw(bindArm)
	const pose = `{"pose":{"frame":"base","p_m":[%g,0,0.4],"q":[0,0,0,1]},"max_velocity_mps":%g}`
	for name, submit := range map[string]wire.Submit{
		"box":         {Type: "move_to_pose", Params: fmt.Appendf(nil, pose, 0.76, 0.1)},
		"tool speed":  {Type: "move_to_pose", Params: fmt.Appendf(nil, pose, 0.3, 1.6)},
		"joint range": {Type: "move_joints", Params: turn(9, 1)},
		"chunk":       {Type: "follow_trajectory", Params: []byte(`{"points":[{"t_s":1,"positions_rad":[9,0,0,0,0,0,0]}]}`)},
	} {
		submit.ActionID = name
		if err := raw.Call(wire.MethodSubmit, submit, nil); wire.CodeOf(err) != wire.CodeEnvelopeExceeded {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// AWP-ROB-005, and a stop that no stale basis can refuse.
func TestFrozenCameraRefusesMotionButNotAStop(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant + "require_basis = true\n"})
	raw := instance.Raw(bindArm)
	if err := raw.Call(wire.MethodSubmit, wire.Submit{ActionID: "blind", Type: "move_joints", Params: turn(2, 1)}, nil); wire.CodeOf(err) != wire.CodeStaleIntent {
		t.Fatalf("a submission without a basis: %v", err)
	}
	rig.Check(t, raw.Call(wire.MethodSessionClose, struct{}{}, nil))

	ctx, arm, session := rig.Context(t), instance.Panel("arm_01"), instance.Connect(client.Options{})
	camera := rig.Must(session.Channel(ctx, "camera"))(t)
	var frame client.Frame
	move := client.Request{Type: "move_joints", Params: turn(2, 1)}
	rig.Eventually(t, "a move on a fresh picture", func() bool {
		rig.Check(t, camera.Read(ctx, &frame))
		move.BasisNS = frame.MonoTimeNS
		_, err := session.Submit(ctx, move)
		return err == nil
	})
	rig.AwaitCruise(t, arm)
	instance.Panel("camera").Freeze(true)
	rig.Eventually(t, "the picture to age", func() bool { return session.Now()-move.BasisNS > int64(600*time.Millisecond) })
	if _, err := session.Submit(ctx, client.Request{Type: "stop", BasisNS: move.BasisNS}); wire.CodeOf(err) != wire.CodeStaleIntent {
		t.Fatalf("a submission on the old picture: %v", err)
	}
	rig.AwaitCruise(t, arm)
	rig.Check(t, session.Stop(ctx))
	rig.StaysAt(t, arm, arm.Written(), rig.AwaitRest(t, arm).Position)
}

// AWP-ENV-003, AWP-ROB-002 and AWP-ROB-004: the arm is pushed while it moves within its limits.
// Each case leaves one measured limit that the push can break.
func TestPushedArmFailsItsAction(t *testing.T) {
	const loose = "[arm.options]\nlag_ms = 200\n\n[arm.limits]\nmax_following_error_rad = 3.0"
	for _, c := range []struct {
		limit, says  string
		joint        int
		pushRad      float64
		replacements []string
	}{
		{"spatial", "tool position in y", 0, 0.6, []string{"[arm.limits]", loose, "[0.75, 0.75, 1.25]", "[0.75, 0.1, 1.25]"}},
		{"max_velocity_mps", "tool speed", 0, 0.6, []string{"[arm.limits]", loose, "max_tool_speed_mps = 1.5", "max_tool_speed_mps = 0.1"}},
		{"joint position", "joint position", 5, 1.5, []string{"[arm.limits]", strings.Replace(loose, "200", "1000", 1), "max_tool_speed_mps = 1.5", "max_tool_speed_mps = 50.0"}},
	} {
		t.Run(c.limit, func(t *testing.T) {
			instance := rig.Start(t, rig.Options{Config: rig.Robot(t, c.replacements...) + rig.Tolerant})
			raw, arm := instance.Raw(bindArm), instance.Panel("arm_01")
			rig.Check(t, raw.Call(wire.MethodSubmit, wire.Submit{ActionID: "move", Type: "move_joints", Params: turn(-1, 0.01)}, nil))
			awaitNotification(t, raw, wire.MethodActionStatus, func(s wire.ActionStatus) bool { return s.State == wire.Executing })
			pushed := time.Now()
			arm.Push(c.joint, c.pushRad)
			event := awaitNotification(t, raw, wire.MethodEvent, func(wire.Event) bool { return true })
			noticed := time.Since(pushed)
			status := awaitNotification(t, raw, wire.MethodActionStatus, func(s wire.ActionStatus) bool { return s.State.Terminal() })
			t.Logf("from the push: the event after %v, the status after %v: %s", noticed, time.Since(pushed), status.Detail)
			if event.Event != wire.EventEnvelopeViolation || status.State != wire.Failed || status.Reason != wire.ReasonEnvelope || !strings.Contains(status.Detail, c.says) {
				t.Errorf("got %+v, then %+v", event, status)
			}
		})
	}
}

// AWP-SAF-012. A loaded machine may stall any one trial, so most must be within the bound.
func TestWatchdogBrakesWithinItsBound(t *testing.T) {
	const watchdog, allowedTicks = time.Second, 100 // 100 ms
	instance := rig.Start(t, rig.Options{Config: rig.SlowRobot(t) + "[safety]\nlease_ms = 5000\nsession_watchdog_ms = 1000\nreconnect_window_ms = 1000\n"})
	arm := instance.Panel("arm_01")
	overdue := make([]int, 5)
	for trial := range overdue {
		rig.Check(t, instance.Connect(client.Options{}).Close()) // it waits for the arm to be free
		raw := instance.Raw(bindArm)
		cursor, sentNS := arm.Written(), rt.Now()
		rig.Check(t, raw.Call(wire.MethodSubmit, wire.Submit{ActionID: "move", Type: "move_joints", Params: turn(2, 1)}, nil))
		dueNS := rt.Now() + int64(watchdog)
		rig.Check(t, raw.CloseNow())
		cruised := false
		braking := rig.AwaitWrite(t, arm, cursor, "braking", func(w sim.Write) bool {
			cruised = cruised || rig.Speed(w) > 0.999*rig.CruiseRadps
			return cruised && rig.Speed(w) < 0.999*rig.CruiseRadps
		})
		took := time.Duration(braking.ArrivedNS - sentNS)
		t.Logf("braking reached the driver %v after the last message was sent", took)
		if took < watchdog {
			t.Fatal("that is before the watchdog")
		}
		overdue[trial] = rig.TicksBetween(arm, cursor, dueNS, braking)
	}
	if t.Logf("ticks from the watchdog's end to braking: %v", overdue); rig.Median(overdue) > allowedTicks {
		t.Errorf("most trials took over %d ticks", allowedTicks)
	}
}

// AWP-AV-002, for frames that go inline and for those that an agent reads from shared memory.
func TestTelemetryCoversEveryMediaChannel(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	raw := instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Subscribe: []wire.Subscription{{Channel: "camera"}, {Channel: "camera_jpeg"}}})
	covered := func(report wire.Telemetry) bool {
		return report.Channels[raw.ChannelID("camera")].Count > 0 && report.Channels[raw.ChannelID("camera_jpeg")].Count > 0
	}
	awaitNotification(t, raw, wire.MethodTelemetry, covered)

	stream := rig.Must(shm.Dial(rig.Context(t), raw.Endpoint("shm"), bindings.DialOptions{SessionToken: raw.Ready.SessionToken}))(t)
	defer stream.Close()
	rig.Check(t, raw.Call(wire.MethodPing, wire.Ping{}, nil))
	windows := 0
	awaitNotification(t, raw, wire.MethodTelemetry, func(report wire.Telemetry) bool {
		windows++
		return windows > 1 && covered(report) // the first may hold inline frames
	})
}

// AWP-VER-009, AWP-ROB-003 and AWP-CNF-006, and the page's evidence exists.
func TestClaimIsWordedAsRequired(t *testing.T) {
	page := protocolPage(t)
	for _, phrase := range []string{"robotics (experimental; no force monitoring)", "self-assessed against 0.1-draft.12"} {
		if !strings.Contains(page, phrase) {
			t.Errorf("docs/protocol.md does not say %q", phrase)
		}
	}
	evidence := regexp.MustCompile("`([a-z/]+)\\.(Test\\w+)`").FindAllStringSubmatch(page, -1)
	for _, named := range evidence {
		files, _ := filepath.Glob(filepath.Join(testenv.Root(), named[1], "*_test.go"))
		if !slices.ContainsFunc(files, func(file string) bool {
			return strings.Contains(string(rig.Must(os.ReadFile(file))(t)), "func "+named[2]+"(")
		}) {
			t.Errorf("%s has no %s", named[1], named[2])
		}
	}
	if len(evidence) == 0 {
		t.Error("the page names no tests")
	}
}

func TestEveryRowOfTheProfilesNamesATest(t *testing.T) {
	matrix := rig.Must(exec.Command(testenv.Python(t, "python"), "-c",
		`from importlib.resources import files; print((files("awp_conformance") / "_spec/requirements.json").read_text())`).Output())(t)
	rows := regexp.MustCompile(`"id": "(AWP-(?:ROB-\d+|AV-\d+|SAF-012))"`).FindAllSubmatch(matrix, -1)
	page := protocolPage(t)
	for _, row := range rows {
		if !regexp.MustCompile(`(?m)^\|[^|]*` + string(row[1]) + `.*\.Test`).MatchString(page) {
			t.Errorf("docs/protocol.md names no test for %s", row[1])
		}
	}
	if len(rows) < 11 {
		t.Errorf("the matrix has only %d such rows", len(rows))
	}
}
