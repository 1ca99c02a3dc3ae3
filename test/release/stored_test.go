package release

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// report is what `audit verify --json` prints.
type report map[string]any

// stored is a state directory as the release left it when it was killed. record.py tells what its logs hold.
type stored struct {
	statedir.Dir
	reports map[string]report
}

func unpack(t *testing.T) *stored {
	s := &stored{Dir: statedir.Dir(testenv.StateDir(t))}
	// With their old times, the logs would be past their retention.
	output(t, testenv.Tool(t, "tar"), "-xzf", frozen(t, "state.tar.gz"), "--touch", "--no-same-owner", "-C", string(s.Dir))
	rig.Check(t, json.Unmarshal([]byte(frozenText(t, "reports.json")), &s.reports))
	return s
}

func (s *stored) log(name string) string {
	return filepath.Join(s.Audit(), fmt.Sprint(s.reports[name]["session_id"], auditlog.Extension))
}

func (s *stored) verifyLogs(t *testing.T) {
	for _, name := range []string{"plain", "streaming", "lockstep"} {
		var now report
		rig.Check(t, json.Unmarshal([]byte(output(t, rig.Binary(t), "audit", "verify", "--json", s.log(name))), &now))
		for key, then := range s.reports[name] {
			if !reflect.DeepEqual(now[key], then) {
				t.Errorf("the %s log's %s was %v, and is now %v", name, key, then, now[key])
			}
		}
	}
}

func TestConfigurationsOpen(t *testing.T) {
	t.Parallel()
	output(t, rig.Binary(t), "check", frozen(t, "source/runtime/internal/config/testdata/everything.toml"))
	for _, args := range [][]string{{frozen(t, "starter.toml")}, {frozen(t, "source/examples/so101/robot.toml"), "--simulate"}} {
		ctx, session := rig.Context(t), rig.Start(t, rig.Options{Args: args}).Connect(client.Options{Observer: true})
		var state client.JointState
		if rig.Check(t, rig.Must(session.Arm(ctx, ""))(t).Read(ctx, &state)); len(state.Position) < 5 {
			t.Errorf("%s has %d joints", args[0], len(state.Position))
		}
	}
}

func TestStateDirectoryStartsAndKeepsItsTokensAndLogs(t *testing.T) {
	t.Parallel()
	s := unpack(t)
	s.verifyLogs(t)
	tokens := func() (all [3]string) {
		for i, file := range []string{"agent/token", "operator/token", "operator/observer-token"} {
			all[i] = rig.Must(s.ReadToken(filepath.Join(string(s.Dir), file)))(t)
		}
		return all
	}
	before := tokens()
	instance := rig.Start(t, rig.Options{Config: frozenText(t, "robot.toml") + rig.Tolerant, Dir: s.Dir})
	ctx, session := rig.Context(t), instance.Connect(client.Options{Token: before[0]})
	move := client.Request{Type: "move_joints", Params: json.RawMessage(`{"q_rad":[0.1,-0.4,0,1.8,0,1.74,0]}`)}
	rig.Check(t, rig.Must(session.Submit(ctx, move))(t).Wait(ctx))
	rig.Check(t, session.Close())
	rig.Check(t, instance.Stop())
	if tokens() != before {
		t.Error("a token has changed")
	}
	s.verifyLogs(t)
}

func TestBundleIsReproduced(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		testenv.Skip(t, "the bundle is from amd64, and other processors round differently")
	}
	s := unpack(t)
	said := output(t, rig.Binary(t), "replay", s.log("lockstep"), frozen(t, "robot.toml"))
	if !strings.HasPrefix(said, "reproduced") || !strings.Contains(said, fmt.Sprintf(" %v frames", s.reports["lockstep"]["frames"])) {
		t.Errorf("replay printed %q for %v", said, s.reports["lockstep"])
	}
}

func TestStreamingBundleIsExported(t *testing.T) {
	t.Parallel()
	said := output(t, python(t), "-m", "awp_edge.export", unpack(t).log("streaming"), filepath.Join(t.TempDir(), "out.mcap"))
	for _, topic := range []string{"/joints", "/servo_arm_packed", "/camera", "/control/agent"} {
		if !strings.Contains(said, " "+topic+"\n") || strings.Contains(said, "skipped") {
			t.Fatalf("want %s whole, got:\n%s", topic, said)
		}
	}
}
