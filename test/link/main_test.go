// Package link tests hal/link against the real C and Python ends, and their examples.
package link

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const (
	controllerSource = "examples/controller/controller.c"
	cameraSource     = "examples/controller/camera.c"
)

var (
	programDir string
	programs   sync.Map // source to func() ([]byte, error)
	links      atomic.Int64
)

func TestMain(m *testing.M) {
	var err error
	if programDir, err = os.MkdirTemp("", "awp-link"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programDir)
	_ = os.Chmod(programDir, 0o755) // for another user
	// The leak checker stops the process as it exits, and hangs if a SIGCONT comes just then.
	_ = os.Setenv("ASAN_OPTIONS", "detect_leaks=0")
	m.Run()
}

func inCheckout(path string) string { return filepath.Join(testenv.Root(), path) }

func readFile(t *testing.T, path string) string { return string(rig.Must(os.ReadFile(path))(t)) }

// compile builds a C program under the sanitizers, once.
func compile(t *testing.T, source string) string {
	t.Helper()
	library := rig.Must(filepath.Glob(inCheckout("client/c/*.c")))(t)
	readFile(t, inCheckout(source)) // for go test's cache, as the Glob is
	program := filepath.Join(programDir, strings.TrimSuffix(filepath.Base(source), ".c"))
	args := append(strings.Fields("-std=c11 -g -Wall -Wextra -Wpedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"),
		"-I", inCheckout("client/c"), "-o", program, inCheckout(source))
	cmd := exec.Command(testenv.Tool(t, "cc"), append(append(args, library...), "-lm")...)
	build, _ := programs.LoadOrStore(source, sync.OnceValues(cmd.CombinedOutput))
	if output, err := build.(func() ([]byte, error))(); err != nil {
		t.Fatalf("compiling %s: %v\n%s", source, err, output)
	}
	return program
}

// newName is a link's name that nothing else uses.
func newName(t *testing.T) string {
	name := fmt.Sprintf("/awp-edge-test.%d.%d", os.Getpid(), links.Add(1))
	t.Cleanup(func() { _, _ = shm.Unlink(name), shm.Unlink(name+".pool") })
	return name
}

// example is an example's robot.toml, with pairs of old and new text replaced, for a loaded machine.
func example(t *testing.T, folder string, replacements ...string) string {
	text := readFile(t, inCheckout("examples/"+folder+"/robot.toml"))
	for i := 0; i < len(replacements); i += 2 {
		if !strings.Contains(text, replacements[i]) {
			t.Fatalf("the example has no %q", replacements[i])
		}
	}
	return strings.NewReplacer(replacements...).Replace(text) + rig.Tolerant
}

func awaitOutput(t *testing.T, process *rig.Process, text string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("the output %q", text), func() bool {
		exited := process.Exited()
		if process.Output.Has(text) {
			return true
		} else if exited {
			t.Fatalf("the process ended without saying %q", text)
		}
		return false
	})
}

func statusOf(t *testing.T, instance *rig.Instance) (document status.Document) {
	rig.Check(t, json.Unmarshal([]byte(instance.Run("status", "--json")), &document))
	return document
}

func tryRelease(t *testing.T, instance *rig.Instance) ([]byte, error) {
	return instance.Command(rig.Binary(t), "estop", "--release").CombinedOutput()
}

// release waits until the controller is there.
func release(t *testing.T, instance *rig.Instance) {
	t.Helper()
	rig.Eventually(t, "the e-stop's release", func() bool {
		_, err := tryRelease(t, instance)
		return err == nil
	})
}
