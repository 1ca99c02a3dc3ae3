package console_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// unseen has one of each sort: controls, a line break, bidi marks, a space of no width, a filler, a selector and a tag.
const (
	unseen = "\u009b\u202e\n\x7f\u2066\u200b\u2028\u3164\ufe0f\U000e0041"
	spelt  = `\u009b\u202e\n\u007f\u2066\u200b\u2028\u3164\ufe0f\udb40\udc41`
)

// spellsOut waits until each place has the spelling of unseen, and the page nowhere has the characters.
func (c console) spellsOut(places ...string) {
	c.t.Helper()
	for _, place := range places {
		c.says(place, spelt)
	}
	var page string
	c.Eval(`document.documentElement.outerHTML`, &page)
	hasNoneUnseen(c.t, "the page", page)
}

func hasNoneUnseen(t *testing.T, what, text string) {
	t.Helper()
	if at := strings.IndexAny(text, strings.ReplaceAll(unseen, "\n", "")); at >= 0 {
		t.Errorf("%s has %+q", what, text[max(0, at-40):min(len(text), at+40)])
	}
}

// forbids waits until a prompt says why its buttons are disabled, and sees that they stay so once it has settled.
func (c console) forbids(prompt string, buttons ...string) {
	c.t.Helper()
	c.says(prompt, "operator's link")
	c.Eval(`new Promise((resolve) => setTimeout(resolve, 800))`, nil)
	for _, button := range buttons {
		c.Await(fmt.Sprintf(`document.querySelector(%q).disabled`, button))
	}
}

// spellsAsTheTerminalDoes compares the two on every character.
func (c console) spellsAsTheTerminalDoes() {
	t := c.t
	var all []rune
	for r := range rune(0xe1000) {
		// Those that the browser's Unicode has, and Go's does not yet, may differ.
		if unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Z, unicode.Cc, unicode.Cf, unicode.Co) {
			all = append(all, r)
		}
	}
	var got string
	c.Eval(fmt.Sprintf(`import("/console/dom.js").then(({el}) => el("p", %s).textContent)`, rig.Must(json.Marshal(string(all)))(t)), &got)
	for _, r := range all {
		var same bool
		if got, same = strings.CutPrefix(got, printable.Text(string(r))); !same {
			t.Fatalf("the page writes %U as %+.12q", r, got)
		}
	}
}

func TestNothingThatTheProgramPrintsHidesACharacter(t *testing.T) {
	for name, under := range map[string]string{"pipe": "sh", "terminal": "script"} {
		t.Run(name, func(t *testing.T) {
			config := filepath.Join(t.TempDir(), "robot.toml")
			robot := rig.Robot(t, `"awp-edge-arm"`, string(rig.Must(json.Marshal(strings.ReplaceAll(unseen, "\x7f", "")))(t)))
			rig.Check(t, os.WriteFile(config, []byte(robot+patient+noWebRTC), 0o600))
			instance := &rig.Instance{Dir: statedir.Dir(testenv.StateDir(t))}
			start := func(args ...string) *rig.Process {
				line := "exec '" + strings.Join(append([]string{rig.Binary(t)}, args...), "' '") + "'"
				cmd := instance.Command(testenv.Tool(t, under), map[string][]string{"sh": {"-c", line}, "script": {"-qec", line, os.DevNull}}[under]...)
				cmd.Env = append(cmd.Env, "SHELL=/bin/sh")
				return rig.Spawn(t, cmd)
			}
			run := start("run", "--listen", "127.0.0.1:0", config)
			rig.Eventually(t, "the runtime", func() bool { _, err := instance.Dir.ReadInstance(); return err == nil })
			policy := rig.Must(client.Connect(rig.Context(t), client.Options{
				StateDir: string(instance.Dir), URL: rig.Must(instance.Dir.ReadInstance())(t).URL, Name: "name" + unseen, Task: unseen,
				Token: rig.Must(instance.Dir.ReadToken(instance.Dir.AgentToken()))(t), Patience: rig.Patience,
			}))(t)
			defer policy.Close()
			rig.Check(t, policy.Call(rig.Context(t), wire.MethodEStop, wire.EStop{Reason: "reason" + unseen}, nil))
			rig.Eventually(t, "the log", func() bool { return run.Output.Has("e-stop engaged") && run.Output.Has("session opened") })
			hasNoneUnseen(t, "the log", run.Output.String())
			if !run.Output.Has(`name\u009b\u202e\n`) || !run.Output.Has(`reason\u009b\u202e\n`) {
				t.Errorf("the log lacks the name or the reason")
			}

			file := filepath.Join(t.TempDir(), unseen)
			for _, args := range [][]string{
				{"status"}, {"status", "--json"}, {"top", "--count=1"}, {"top", "--count=1", "--json"},
				{"record", "--duration=1ms", "--channels=proprio", file + ".mcap"}, {"audit", "verify", file}, {"replay", file}, {"trace", "--state-dir", file},
			} {
				command := start(args...)
				_ = command.Wait() // a refusal names what it refuses
				if hasNoneUnseen(t, fmt.Sprintf("%.6q", args), command.Output.String()); !command.Output.Has(`\u009b\u202e`) {
					t.Errorf("%q printed %q", args, command.Output.String())
				}
			}
		})
	}
}
