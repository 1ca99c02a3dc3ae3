// Package release holds today's binary to the last release: its examples run, and what it stored opens.
// scripts/freeze-release writes testdata, which nobody edits.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// frozen is the absolute path of a file in testdata. Go's test cache learns of it here.
func frozen(t *testing.T, name string) string {
	t.Helper()
	path := rig.Must(filepath.Abs(filepath.Join("testdata", name)))(t)
	rig.Must(os.Stat(path))(t)
	return path
}

func frozenText(t *testing.T, name string) string {
	t.Helper()
	return string(rig.Must(os.ReadFile(frozen(t, name)))(t))
}

// python has today's package, of whose files Go's test cache learns here.
func python(t *testing.T) string {
	rig.Must(filepath.Glob(filepath.Join(testenv.Root(), "client/python/*/*")))(t)
	return testenv.Python(t, "python")
}

// output runs a program, which must succeed.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", filepath.Base(program), args, err, text)
	}
	return string(text)
}
