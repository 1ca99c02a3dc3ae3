// Package testenv finds the tools that tests need. A test that lacks one skips
// with the reason, except in CI, where it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Skip skips the test for want of a tool or privilege.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may not skip: "+format, args...)
	}
	t.Skipf(format, args...)
}

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Tool is the path of a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, "%s is not installed", name)
	}
	return path
}

// Python is the path of a program, such as python or awp-conformance, in the
// virtual environment that scripts/test makes.
func Python(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), ".cache", "venv", "bin", name)
	if _, err := os.Stat(path); err != nil {
		Skip(t, "%s is missing: scripts/test installs it", path)
	}
	return path
}

// StateDir makes a directory whose path is short enough to hold Unix sockets.
func StateDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "awp")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
