// Package install tests the ways in which users get awp-edge.
package install

import (
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// run has no time limit of its own, since a first build is slow.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// release returns the directory of what it built. Untrimmed paths let it share the other tests' build cache.
func release(t *testing.T, targets ...string) string {
	rig.Binary(t) // ties the test's cached result to the sources
	dir, script := t.TempDir(), filepath.Join(testenv.Root(), "scripts/release")
	rig.Must(os.ReadFile(script))(t)
	run(t, dir, []string{"GOFLAGS=-trimpath=false -buildvcs=false"}, script, append([]string{"-o", "."}, targets...)...)
	run(t, dir, nil, "sha256sum", "--check", "SHA256SUMS")
	return dir
}

func checkDemo(t *testing.T, binary string) {
	user := rig.NewUser(t)
	binary = user.Copy(t, binary)
	output := func(args ...string) string {
		var stdout rig.Log
		cmd := user.Command(binary, args...)
		cmd.Stdout = &stdout
		rig.Check(t, rig.Spawn(t, cmd).Wait())
		return stdout.String()
	}
	var report struct {
		Binding          string
		SetpointsApplied uint64 `json:"setpoints_applied"`
	}
	rig.Check(t, json.Unmarshal([]byte(output("demo", "--duration", "2s", "--json")), &report))
	if report.SetpointsApplied == 0 || report.Binding != "shm" {
		t.Errorf("the demo reports %+v", report)
	}
	if got := output("--version"); !strings.HasPrefix(got, "awp-edge version "+version.Version+" (") {
		t.Errorf("the version is %q", got)
	}
}

func TestTheArchives(t *testing.T) {
	t.Parallel()
	dir := release(t, "amd64", "arm64")
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "awp-edge-" + version.Version + "-linux-" + architecture
		run(t, dir, nil, "tar", "xzf", name+".tar.gz")
		for _, file := range []string{"packaging/awp-edge.service", "docs/operating.md", "client/c/awp_edge.h"} {
			rig.Must(os.Stat(filepath.Join(dir, name, file)))(t)
		}
		binary := filepath.Join(dir, name, "awp-edge")
		program := rig.Must(elf.Open(binary))(t)
		if program.Machine != machine || slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s is not a static program for its machine", name)
		}
		rig.Check(t, program.Close())
		if architecture == runtime.GOARCH {
			checkDemo(t, binary)
		}
	}
}

func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	rig.Binary(t) // fetches the modules
	dir := t.TempDir()
	run(t, dir, nil, testenv.Tool(t, "git"), "clone", "--quiet", "--depth=1", "file://"+testenv.Root(), "clone")
	// The clone's packages compile afresh, as they have new paths. That is much quicker without optimizing or debug data.
	run(t, filepath.Join(dir, "clone"), []string{"GOBIN=" + dir, "GOPROXY=off"},
		"go", "install", "-gcflags=./...=-N -l -dwarf=false", "-ldflags=-s", "./cmd/awp-edge")
	rig.Check(t, os.RemoveAll(filepath.Join(dir, "clone")))
	checkDemo(t, filepath.Join(dir, "awp-edge"))
}

func TestTheWheelReadsAnArm(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t, "python")
	dir := release(t, "python")
	wheels := rig.Must(filepath.Glob(filepath.Join(dir, "awp_edge-"+version.Version+"-cp310-abi3-manylinux_2_34_*.whl")))(t)
	if len(wheels) != 1 {
		t.Fatalf("the manylinux wheels are %q", wheels)
	}
	run(t, dir, nil, python, append([]string{"-m", "pip", "install", "--no-index", "--no-deps", "--target", "site"}, wheels...)...)
	i := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	cmd := i.Command(python, "-c", `
import awp_edge, awp_edge._native
with awp_edge.connect(binding="shm") as session:
    print(awp_edge._native.__file__, len(session.arm().read(60).q_rad), "joints")`)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "PYTHONPATH="+filepath.Join(dir, "site"))
	policy := rig.Spawn(t, cmd)
	if policy.Wait() != nil || !policy.Output.Has(dir) || !policy.Output.Has(" 7 joints") {
		t.Error("the installed package did not read the arm")
	}
}

func TestShellCompletion(t *testing.T) {
	t.Parallel()
	const completion = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(completion); err != nil {
		testenv.Skip(t, "bash-completion is not installed")
	}
	const script = `source "$0"; source <(awp-edge completion bash)
COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
__start_awp-edge 2>/dev/null; echo "${COMPREPLY[@]}"`
	path := []string{"PATH=" + filepath.Dir(rig.Binary(t)) + ":" + os.Getenv("PATH")}
	for line, want := range map[string]string{"awp-edge doc": "doctor", "awp-edge run --mode lo": "lockstep"} {
		if got := run(t, t.TempDir(), path, "bash", "-c", script, completion, line); strings.TrimSpace(got) != want {
			t.Errorf("%q completes to %q", line, got)
		}
	}
}
