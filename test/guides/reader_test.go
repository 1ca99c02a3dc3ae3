package guides

import (
	"context"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// tolerant keeps a loaded machine from tripping the short timeouts, and from dropping pictures.
const tolerant = `
[safety]
lease_ms = 5000
servo_hang_ms = 30000
command_watchdog_ms = 5000
[[camera]]
width = 160
height = 120
`

// A reader follows a page on a computer of its own, with each block in a new terminal.
type reader struct {
	t        *testing.T
	home     string // also the working directory, with what pages use of a clone
	stateDir string // as this process reaches it
	mounts   int    // the process that holds the computer's mount namespace
	env      []string

	own       []string // pairs of a page's text and what this reader writes in its place
	keys      string   // the standard input of every command
	otherHome string
	toOther   []string // enters the other machine's network

	terminals []terminal
}

type terminal struct {
	*rig.Process
	command string
}

// newReader must run inside netns.Isolate, since pages use the default port.
func newReader(t *testing.T) *reader {
	r := &reader{t: t, home: testenv.StateDir(t), otherHome: t.TempDir()}
	r.stateDir = filepath.Join(r.home, ".local/state/awp-edge")
	for _, dir := range []string{"examples", "client/c", "packaging"} {
		rig.Check(t, os.CopyFS(filepath.Join(r.home, dir), os.DirFS(filepath.Join(testenv.Root(), dir))))
	}
	bin, python := t.TempDir(), filepath.Dir(testenv.Python(t, "python"))
	rig.Check(t, os.Symlink(rig.Binary(t), filepath.Join(bin, "awp-edge")))
	standIns := rig.Must(filepath.Abs("testdata/bin"))(t)
	r.env = []string{"PATH=" + strings.Join([]string{bin, standIns, python, os.Getenv("PATH"), "/usr/sbin"}, ":"), "OTHER_HOME=" + r.otherHome, "OPENBLAS_NUM_THREADS=1"}

	// Links have their default names, which must meet no other program's.
	holder := exec.Command(testenv.Tool(t, "unshare"), "--mount", "sh", "-ec", "mount -t tmpfs none /dev/shm; echo ready; exec cat")
	input := rig.Must(holder.StdinPipe())(t)
	process := rig.Spawn(t, holder)
	t.Cleanup(func() { _ = input.Close() })
	rig.Eventually(t, "the mount namespace", func() bool { return process.Exited() || process.Output.Has("ready") })
	if process.Exited() {
		testenv.Skip(t, "no mount namespace can be made: %s", &process.Output)
	}
	r.mounts = process.PID
	return r
}

func (r *reader) homeOf(s step) string {
	if s.elsewhere {
		return r.otherHome
	}
	return r.home
}

func (r *reader) open(s step) terminal {
	args := []string{testenv.Tool(r.t, "nsenter"), "--mount", "--target", strconv.Itoa(r.mounts), "bash", "-eo", "pipefail", "-c", "cd\n" + s.text}
	if s.elsewhere {
		args = slices.Concat(r.toOther, args)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin = append(slices.Clip(r.env), "HOME="+r.homeOf(s)), strings.NewReader(r.keys)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	opened := terminal{rig.Spawn(r.t, cmd), s.text}
	r.t.Cleanup(opened.interrupt)
	r.terminals = append(r.terminals, opened)
	return opened
}

func (t terminal) interrupt() {
	if !t.Exited() {
		_ = syscall.Kill(-t.PID, syscall.SIGINT)
	}
}

// await waits for the command to end, or to print a text if one is given. It outlasts rig.Patience, since some commands compile.
func (r *reader) await(t terminal, text string) (ended bool) {
	r.t.Helper()
	for deadline := time.Now().Add(3 * rig.Patience); !t.Exited() && (text == "" || !t.Output.Has(text)); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("timed out waiting for %s", t.command)
		}
	}
	return t.Exited()
}

// sh runs commands that are not on the page, and returns their output.
func (r *reader) sh(script string) string {
	r.t.Helper()
	return r.run(step{text: script}).Output.String()
}

func (r *reader) follow(steps []step) {
	for pair := range slices.Chunk(r.own, 2) {
		if !slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.text, pair[0]) }) {
			r.t.Fatalf("the page has no %q", pair[0])
		}
	}
	var last terminal
	for _, s := range steps {
		r.t.Logf("line %d, at %s", s.line, time.Now().Format("05.0 s"))
		s.text = strings.NewReplacer(r.own...).Replace(s.text)
		switch {
		case s.interrupts != "":
			last = r.interrupt(s.interrupts)
		case s.partOf != "":
			whole := string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), s.partOf)))(r.t))
			if words := func(text string) string { return strings.Join(strings.Fields(text), " ") }; !strings.Contains(words(whole), words(s.text)) {
				r.t.Fatalf("the block is no part of %s", s.partOf)
			}
		case s.language == "text":
			if !regexp.MustCompile("(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(s.text), "…", ".*")).MatchString(last.Output.String()) {
				r.t.Fatalf("%s did not print %s", last.command, s.text)
			}
		case s.language == "sh":
			last = r.run(s)
		default:
			r.save(filepath.Join(r.homeOf(s), s.file), s.text)
		}
	}
}

func (r *reader) save(path, text string) {
	if filepath.Ext(path) == ".toml" {
		text = setKeys(string(rig.Must(os.ReadFile(path))(r.t)), text)
	}
	rig.Check(r.t, os.WriteFile(path, []byte(text), 0o600))
}

func (r *reader) interrupt(command string) terminal {
	i := slices.IndexFunc(r.terminals, func(t terminal) bool { return !t.Exited() && strings.Contains(t.command, command) })
	if i < 0 {
		r.t.Fatalf("no terminal still runs %q", command)
	}
	r.terminals[i].interrupt()
	rig.Check(r.t, r.terminals[i].Wait())
	return r.terminals[i]
}

var serve = regexp.MustCompile(`(?m)^awp-edge run( [\w.]+)?`)

// loosen makes the robot that a block serves tolerant. The built-in one needs a file for that.
func (r *reader) loosen(commands string) string {
	return serve.ReplaceAllStringFunc(commands, func(command string) string {
		if command == "awp-edge run" {
			r.sh("awp-edge init > builtin.toml")
			command += " builtin.toml"
		}
		r.save(filepath.Join(r.home, strings.Fields(command)[2]), tolerant)
		return command
	})
}

func (r *reader) run(s step) terminal {
	if s.moves {
		defer r.expectMotion()()
	}
	s.text = r.loosen(s.text)
	opened := r.open(s)
	if r.await(opened, s.runsOn) {
		if err := opened.Wait(); s.runsOn != "" || (err != nil) != s.fails {
			r.t.Fatalf("%s ended with %v", s.text, err)
		}
	}
	return opened
}

// expectMotion watches the measured joints until its result is called.
func (r *reader) expectMotion() (judge func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	session := rig.Must(client.Connect(ctx, client.Options{StateDir: r.stateDir, Observer: true}))(r.t)
	arm := rig.Must(session.Arm(ctx, "arm_01"))(r.t)
	var first client.JointState
	rig.Check(r.t, arm.Read(ctx, &first))
	furthest := make(chan float64)
	go func() {
		var state client.JointState
		var most float64
		for ; ctx.Err() == nil && arm.Read(ctx, &state) == nil; time.Sleep(20 * time.Millisecond) {
			for i, at := range state.Position {
				most = max(most, math.Abs(at-first.Position[i]))
			}
		}
		furthest <- most
	}()
	return func() {
		cancel()
		if most := <-furthest; most < 0.1 {
			r.t.Errorf("no joint moved further than %.3f rad", most)
		}
		_ = session.Close()
	}
}
