// Package conformance holds awp-edge to the protocol's own suite and agent, and keeps the
// evidence for the requirements that the suite leaves to the implementer.
package conformance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var (
	only    = flag.String("only", "", "run only these of the suite's tests, separated by commas")
	reports = flag.String("reports", "", "keep the suite's report and traces in a folder per run under this one")
)

// example reads a file with which anyone can run the suite.
func example(t *testing.T, name string) []byte {
	return rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "conformance", name)))(t)
}

type row struct{ ID, Outcome, Detail string }

type report struct {
	Claim struct {
		Wording string
		Manual  []string `json:"manual_evidence_required"`
		Counts  map[string]int
	}
	Requirements []row
	Tests        []struct{ Test, Outcome string }
	stalls       map[string]time.Duration // the longest of each test
}

func TestSuiteInStreaming(t *testing.T) { runSuite(t, "streaming", excusingStall) }

// In lockstep no motion depends on the wall clock, and the suite's remaining bounds are wide.
func TestSuiteInLockstep(t *testing.T) { runSuite(t, "lockstep", 5*excusingStall, "--profile", "sim") }

func runSuite(t *testing.T, mode string, excuse time.Duration, args ...string) {
	t.Parallel()
	python := testenv.Python(t, "python")
	instance := rig.Start(t, rig.Options{Config: string(example(t, "robot.toml")), Args: []string{"--mode", mode}})

	machine, stallsFile := watchStalls(t), filepath.Join(t.TempDir(), "stalls.json")
	args = append([]string{"testdata/suite.py", stallsFile, "world", instance.URL, "--json", "--fixture", writeFixture(t, instance)}, args...)
	run := func(attempt int, tests []string) (result report) {
		cmd := instance.Command(python, args...)
		for _, name := range tests {
			cmd.Args = append(cmd.Args, "--only", name)
		}
		if *reports != "" {
			cmd.Args = append(cmd.Args, "--out", filepath.Join(*reports, fmt.Sprintf("%s-%d", mode, attempt)))
		}
		cmd.Env = append(cmd.Env, "AWP_TOKEN="+instance.Token())
		var complaints bytes.Buffer
		cmd.Stderr = &complaints
		output, runErr := cmd.Output()
		if err := json.Unmarshal(output, &result); err != nil {
			t.Fatalf("no report: %v\n%s", runErr, &complaints)
		}
		var runs map[string]struct{ FromNS, ToNS, StallNS int64 }
		rig.Check(t, json.Unmarshal(rig.Must(os.ReadFile(stallsFile))(t), &runs))
		result.stalls = map[string]time.Duration{}
		for name, run := range runs {
			result.stalls[name] = max(time.Duration(run.StallNS), machine.longest(run.FromNS, run.ToNS)).Truncate(time.Millisecond)
		}
		return result
	}

	result := run(1, strings.FieldsFunc(*only, func(r rune) bool { return r == ',' }))
	t.Log(result.Claim.Wording, result.Claim.Counts)
	t.Log("longest stalls:", result.stalls)
	open := result.rowsWhere(func(r row) bool { return r.wrong() || r.Outcome == "untested" && *only == "" })
	checkPage(t, &result, len(open) == 0 && *only == "")
	for attempt := 2; attempt <= attempts && len(result.troubledTests()) > 0; attempt++ {
		if calm := result.troubledWithoutStall(excuse); len(calm) > 0 {
			t.Fatalf("no stall of the machine explains the trouble in %v: %.400v", calm, open)
		}
		t.Logf("running %v again, for %.400v", result.troubledTests(), open)
		instance.Run("estop", "--release")
		// Without session-open the suite would leave out the rows about several sessions.
		result = run(attempt, append(result.troubledTests(), "session-open"))
		open = result.rowsWhere(func(r row) bool {
			return r.wrong() || r.Outcome != "pass" && slices.ContainsFunc(open, func(was row) bool { return was.ID == r.ID })
		})
	}
	if len(open) > 0 || len(result.troubledTests()) > 0 {
		t.Errorf("the suite's tests %v leave %.400v", result.troubledTests(), open)
	}
}

func (r row) wrong() bool { return r.Outcome == "fail" || r.Outcome == "warn" }

func (r *report) rowsWhere(match func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(r.Requirements), func(r row) bool { return !match(r) })
}

// troubledTests names the suite's tests that found fault or did not run to their end.
func (r *report) troubledTests() (names []string) {
	for _, test := range r.Tests {
		faulted := r.rowsWhere(func(r row) bool { return r.wrong() && strings.Contains(r.Detail, "["+test.Test+"]") })
		// A game controller's tests do not apply.
		if len(faulted) > 0 || test.Outcome != "ran" && !strings.Contains(test.Outcome, "input_chunk") {
			names = append(names, path.Base(test.Test))
		}
	}
	return names
}

// troubledWithoutStall also excuses trouble that directly follows excused trouble,
// since a test that breaks off may leave the arm held or the e-stop engaged.
func (r *report) troubledWithoutStall(excuse time.Duration) (names []string) {
	troubled, excused := r.troubledTests(), false
	for _, test := range r.Tests {
		name := path.Base(test.Test)
		if !slices.Contains(troubled, name) {
			excused = false
		} else if excused = excused || r.stalls[name] >= excuse; !excused {
			names = append(names, name)
		}
	}
	return names
}

// estopButton is a named pipe, of which each line engages the e-stop. The suite wants that
// done while the arm brakes, which starting a program is too slow for on a busy machine.
func estopButton(t *testing.T, instance *rig.Instance) string {
	name := filepath.Join(t.TempDir(), "button")
	rig.Check(t, syscall.Mkfifo(name, 0o600))
	pipe := rig.Must(os.OpenFile(name, os.O_RDWR, 0))(t)
	t.Cleanup(func() { _ = pipe.Close() })
	go func() {
		for presses := bufio.NewScanner(pipe); presses.Scan(); {
			if request, err := estop.Send(instance.Dir.EStopSocket(0)); err == nil { // the suite reports a missing e-stop
				request.Close()
			}
		}
	}()
	return name
}

// writeFixture adds what differs from run to run.
func writeFixture(t *testing.T, instance *rig.Instance) string {
	var fixture map[string]any
	rig.Check(t, json.Unmarshal(example(t, "fixture.json"), &fixture))
	fixture["audit_dir"] = instance.Dir.Audit()
	fixture["approver_token"] = rig.Must(instance.Dir.ReadToken(instance.Dir.OperatorToken()))(t)
	fixture["operator"] = map[string]string{
		"estop_engage": fmt.Sprintf("echo > %q", estopButton(t, instance)), "estop_release": fmt.Sprintf("%q estop --release", rig.Binary(t)),
	}
	file := filepath.Join(t.TempDir(), "fixture.json")
	rig.Check(t, os.WriteFile(file, rig.Must(json.Marshal(fixture))(t), 0o600))
	return file
}

func checkPage(t *testing.T, result *report, clean bool) {
	page := protocolPage(t)
	for _, id := range result.Claim.Manual {
		if !strings.Contains(page, "| "+id+" |") {
			t.Errorf("docs/protocol.md gives no evidence for %s", id)
		}
	}
	if clean && !strings.Contains(page, result.Claim.Wording) {
		t.Errorf("docs/protocol.md does not make the report's claim: %s", result.Claim.Wording)
	}
}

func protocolPage(t *testing.T) string {
	return string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "protocol.md")))(t))
}

// The suite does not look into $defs, where its example has the schemas.
func TestPlainManifestSatisfiesTheSuite(t *testing.T) {
	t.Parallel()
	var manifest json.RawMessage
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	rig.Check(t, instance.RawAs(instance.Token()).Call("world.manifest", struct{}{}, &manifest))
	judge := instance.Command(testenv.Python(t, "python"), "-c",
		`import json, sys; from awp_conformance import spec; sys.exit(spec.schema_errors("world-manifest", json.load(sys.stdin), sender=True) or 0)`)
	judge.Stdin = bytes.NewReader(manifest)
	if said, err := judge.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}

// The default timeouts apply, and a stall of a tenth of a second rightly ends a move.
func TestOfficialDemoAgent(t *testing.T) {
	demo, machine := testenv.Python(t, "awp-demo"), watchStalls(t)
	for attempt := 1; ; attempt++ {
		instance := rig.Start(t, rig.Options{})
		beganNS := rt.Now()
		agent := rig.Spawn(t, instance.Command(demo, "--url", instance.URL, "--token="+instance.Token()))
		err := agent.Wait()
		said := agent.Output.String()
		if err == nil && strings.Count(said, "): completed\n") == 4 &&
			strings.Contains(said, "cancelled move: cancelled at 0.") &&
			strings.Contains(said, "outside the envelope: AWP_ENVELOPE_EXCEEDED") {
			return
		}
		_ = instance.Stop()
		stall := machine.longest(beganNS, rt.Now())
		t.Logf("the demo ended with %v, and the machine stalled for up to %v:\n%s", err, stall, said)
		if stall < excusingStall || attempt == attempts {
			t.Fatal("want four moves completed, one cancelled and one refused")
		}
	}
}
