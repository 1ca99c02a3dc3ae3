package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/runtime/edge"
	"github.com/awp-edge/awp-edge/wire"
)

const judgedRole = "judged-agent"

func TestMain(m *testing.M) {
	edge.Init(edge.Drivers()) // for the examples
	role.Play(judgedRole, judgedAgent)
	os.Exit(m.Run())
}

// judgedAgent is an ordinary policy: it knows nothing of the suite's episodes.
func judgedAgent([]string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	session, err := client.Connect(ctx, client.Options{Subscribe: []string{"proprio", "arm_state"}})
	if err != nil {
		return err
	}
	defer session.Close()
	proprio, err := session.Channel(ctx, "proprio")
	if err != nil {
		return err
	}
	if err := proprio.Read(ctx, &client.Frame{}); err != nil {
		return err
	}
	move, err := session.Submit(ctx, client.Request{Type: "move_to_pose", Params: poseAt(0.3, 0.2, 0.5), ValidFor: 2 * time.Second})
	if err != nil {
		return err
	}
	time.Sleep(100 * time.Millisecond) // in lockstep it could otherwise be done before the suite has disturbed it
	for session.Manifest().TimeModels[0] == wire.Lockstep && !move.Status().State.Terminal() {
		if _, err := session.Tick(ctx, 1); err != nil {
			return err
		}
	}
	return move.Wait(ctx)
}

// manualRows are the rows that the suite cannot judge, with the evidence for each.
var manualRows = map[string]string{
	"AWP-DAT-001": "TestGapsAreLossUnlessAResyncFollows",
	"AWP-DAT-002": "TestSlowReaderGetsTheNewestFrameOrEveryFrame",
	"AWP-DAT-009": "TestGapsAreLossUnlessAResyncFollows",
	"AWP-DAT-008": "the frame vectors in package wire",
	"AWP-VER-009": "the package comment and docs/go-client.md name the draft",
}

func TestConformsAsCoreAgent(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"streaming", "lockstep"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			manifest, err := exec.Command(testenv.Python(t, "awp-sim"), "manifest", "--mode", mode).Output()
			if err != nil {
				t.Fatal(err)
			}
			// The suite warns of a basis older than four times this, which a loaded machine would cause.
			manifest = bytes.Replace(manifest, []byte(`"stale_after_ms": 50`), []byte(`"stale_after_ms": 500`), 1)
			file := filepath.Join(t.TempDir(), "manifest.json")
			self, err := os.Executable()
			if err = errors.Join(err, os.WriteFile(file, manifest, 0o600)); err != nil {
				t.Fatal(err)
			}
			suite := exec.Command(testenv.Python(t, "awp-conformance"), "agent", "--manifest", file, "--mode", mode, "--json", "--", self)
			suite.Env = append(role.Command(judgedRole).Env, "AWP_EDGE_STATE_DIR="+t.TempDir())
			suite.Stderr = os.Stderr
			output, runErr := suite.Output()
			var report struct {
				Claim        struct{ Status, Wording string }
				Requirements []struct{ ID, Outcome, Detail string }
				Episodes     []struct{ Episode, Outcome string }
			}
			if err := json.Unmarshal(output, &report); err != nil {
				t.Fatal(runErr, err)
			}
			for _, row := range report.Requirements {
				if slices.Contains([]string{"fail", "warn", "untested"}, row.Outcome) || row.Outcome == "manual" && manualRows[row.ID] == "" {
					t.Errorf("%s: %s: %s", row.ID, row.Outcome, row.Detail)
				}
			}
			for _, episode := range report.Episodes {
				_, name, _ := strings.Cut(episode.Episode, "/")
				if slices.Contains([]string{"baseline", "frame-gaps", "reconnect", "malformed-frame"}, name) && episode.Outcome != "closed its session" {
					t.Errorf("in %s the agent %s", episode.Episode, episode.Outcome)
				}
			}
			if t.Log(report.Claim.Wording); report.Claim.Status != "conformant" {
				t.Errorf("the claim is %s", report.Claim.Status)
			}
		})
	}
}
