package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

func TestCheckAcceptsWhatInitPrintsAndNamesAMistake(t *testing.T) {
	execute := func(args ...string) (string, error) {
		var out strings.Builder
		root := newRootCommand()
		root.SetArgs(args)
		root.SetOut(&out)
		err := root.Execute()
		return out.String(), err
	}
	check := func(text string, flags ...string) (string, error) {
		path := filepath.Join(t.TempDir(), "robot.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return execute(append([]string{"check", path}, flags...)...)
	}
	starter, err := execute("init", "--urdf", "../../internal/urdf/builtin.urdf", "--tip", "hand")
	if err != nil {
		t.Fatal(err)
	}
	if out, err := check(starter); err != nil || !strings.Contains(out, `arm_01: driver sim at 1000 Hz, tool "hand"`) {
		t.Errorf("%s%v", out, err)
	}
	out, err := check("speed = 1\n"+starter, "--json")
	var report edge.ConfigReport
	if err == nil || json.Unmarshal([]byte(out), &report) != nil || len(report.Mistakes) != 1 || report.Mistakes[0].Key != "speed" || report.Mistakes[0].Line != 1 {
		t.Errorf("%s%v", out, err)
	}
}
