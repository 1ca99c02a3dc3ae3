// Package rig runs the real awp-edge binary for end-to-end tests.
package rig

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

// Patience bounds every wait. It is long, because the machine may be heavily loaded.
const Patience = time.Minute

var builds sync.Map // package path to func() (string, error)

// Binary is the path of awp-edge, built from this checkout.
func Binary(t testing.TB) string {
	if built := os.Getenv(BinaryVariable); built != "" {
		return built
	}
	return Build(t, "./cmd/awp-edge")
}

// BinaryVariable hands the built binary to a test that runs again in another process.
const BinaryVariable = "AWP_EDGE_TEST_BINARY"

// Build builds one of the module's programs, once for each test process, and returns its path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	build, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	binary, err := build.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, binary)
	}
	return binary
}

// build returns the compiler's output in place of the path if it fails.
func build(pkg string) (string, error) {
	dir := filepath.Join(testenv.Root(), ".cache", "test")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side, and all but the first find the binary up to date.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	binary := filepath.Join(dir, path.Base(pkg))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary, pkg)
	cmd.Dir, cmd.Env = testenv.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return string(output), err
	}
	return binary, noteSources(pkg)
}

// noteSources shows go test's cache the sources of a program that this test does not import.
func noteSources(pkg string) error {
	cmd := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", pkg)
	cmd.Dir = testenv.Root()
	output, err := cmd.Output()
	for dir := range strings.Lines(string(output)) {
		_, _ = os.ReadDir(strings.TrimSpace(dir))
	}
	return err
}

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is Check for a call with a result: rig.Must(os.ReadFile(name))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Median judges trials on a loaded machine: it is within an upper bound only if most of them are.
func Median[T cmp.Ordered](trials []T) T { return slices.Sorted(slices.Values(trials))[len(trials)/2] }
