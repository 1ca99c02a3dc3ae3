// Package cpolicy tests policies in C and C++ against the real binary.
package cpolicy

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "cpolicy"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func inCheckout(name string) string { return filepath.Join(testenv.Root(), name) }

var compileScenes = sync.OnceValues(func() ([]byte, error) {
	library, _ := filepath.Glob(inCheckout("client/c/*.c"))
	args := []string{"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread", "-Wall", "-Werror", "-I", inCheckout("client/c"),
		"-o", filepath.Join(scratch, "scenes"), "testdata/scenes.cpp"}
	return exec.Command("cc", append(append(args, library...), "-lstdc++", "-lm")...).CombinedOutput()
})

// policy is a running program that finds awp-edge on its PATH. It leads a process group, as under a shell.
type policy struct {
	*rig.Process
	input io.WriteCloser
}

func startPolicy(t *testing.T, world *rig.Instance, program string, args ...string) policy {
	cmd := world.Command(program, args...)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(rig.Binary(t))+":"+os.Getenv("PATH"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, input, err := os.Pipe()
	rig.Check(t, err)
	defer output.Close()
	cmd.Stdin = output
	p := policy{rig.Spawn(t, cmd), input}
	t.Cleanup(func() { _ = input.Close() })
	return p
}

func startScene(t *testing.T, world *rig.Instance, scene string) policy {
	testenv.Tool(t, "c++")
	if output, err := compileScenes(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return startPolicy(t, world, filepath.Join(scratch, "scenes"), scene)
}

func (p policy) awaitPause(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the policy to pause", func() bool { return p.Output.Has("waiting") || p.Exited() })
	if p.Exited() {
		t.Fatalf("the policy ended early: %v", p.Wait())
	}
}

func (p policy) finish(t *testing.T) {
	t.Helper()
	rig.Check(t, p.input.Close())
	rig.Check(t, p.Wait())
}
