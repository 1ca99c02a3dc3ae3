package cpolicy

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestProgramsBuildAgainstTheInstalledLibrary(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "cmake")
	testenv.Tool(t, "pkg-config")
	dir := t.TempDir()
	shell := func(t *testing.T, script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PKG_CONFIG_PATH="+filepath.Join(dir, "prefix/lib/pkgconfig"))
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	rig.Check(t, os.CopyFS(filepath.Join(dir, "source"), os.DirFS(inCheckout("client/c"))))
	shell(t, `cmake -S source -B build -DCMAKE_INSTALL_LIBDIR=lib; cmake --build build; cmake --install build --prefix prefix; rm -r source build`)
	options := rig.Options{Config: rig.Robot(t) + rig.Tolerant}

	t.Run("the example, with CMake", func(t *testing.T) {
		t.Parallel()
		if lines := strings.Count(string(rig.Must(os.ReadFile(inCheckout("examples/cpp/policy.cpp")))(t)), "\n"); lines >= 40 {
			t.Errorf("it has %d lines", lines)
		}
		rig.Check(t, os.CopyFS(filepath.Join(dir, "cpp"), os.DirFS(inCheckout("examples/cpp"))))
		shell(t, `cmake -S cpp -B cpp/build -DCMAKE_PREFIX_PATH="$PWD/prefix"; cmake --build cpp/build`)
		world := rig.Start(t, options)
		panel := world.Panel("arm_01")
		cursor, p := panel.Written(), startPolicy(t, world, filepath.Join(dir, "cpp/build/policy"))
		rig.AwaitWrite(t, panel, cursor, "the arm to wave", func(w sim.Write) bool { return math.Abs(w.Position[0]) > 0.3 })
		p.finish(t)
	})
	t.Run("the manual's C, with pkg-config", func(t *testing.T) {
		t.Parallel()
		if got := shell(t, "pkg-config --modversion awp_edge"); got != version.Version {
			t.Errorf("client/c/CMakeLists.txt has version %s", got)
		}
		program := regexp.MustCompile("(?s)```c\n(#include.*?)```").FindSubmatch(rig.Must(os.ReadFile(inCheckout("docs/c.md")))(t))
		rig.Check(t, os.WriteFile(filepath.Join(dir, "mine.c"), program[1], 0o600))
		shell(t, `cc -std=c11 -Wall -Werror -o mine mine.c $(pkg-config --cflags --libs awp_edge)`)
		world := rig.Start(t, options)
		startPolicy(t, world, filepath.Join(dir, "mine")).finish(t)
		if at := rig.AwaitRest(t, world.Panel("arm_01")).Position[0]; at < 0.2 {
			t.Errorf("the first joint is at %v", at)
		}
	})
}
