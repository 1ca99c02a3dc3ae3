package rig

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
)

// Tolerant is a table of timeouts that a loaded machine does not trip by accident.
const Tolerant = `
[safety]
lease_ms = 5000
servo_hang_ms = 30000
command_watchdog_ms = 5000
heartbeat_ms = 5000
session_watchdog_ms = 10000
reconnect_window_ms = 10000
`

// Robot is the built-in robot's configuration with a small camera, to which a test
// may append tables. Replacements are pairs of old and new text.
func Robot(t testing.TB, replacements ...string) string {
	t.Helper()
	text := string(Must(os.ReadFile(filepath.Join(testenv.Root(), "runtime/internal/config/builtin.toml")))(t))
	replacements = append(replacements, "width = 640", "width = 160", "height = 480", "height = 120")
	for pair := range slices.Chunk(replacements, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the built-in configuration has no %q", pair[0])
		}
	}
	return strings.NewReplacer(replacements...).Replace(text) + "\n"
}

// Options say how to start an instance. The zero value is plain `awp-edge run` on a free port.
type Options struct {
	Config string       // the text of robot.toml
	Args   []string     // more flags of run
	Env    []string     // more variables
	Dir    statedir.Dir // to start again where an instance ran before
	Under  []string     // a program and its arguments that replaces itself with the runtime, such as nsenter
	// OwnGroup makes it the leader of a process group, as a shell does.
	OwnGroup bool
}

// Instance is a running `awp-edge run`.
type Instance struct {
	*Process
	Dir statedir.Dir
	URL string
}

// Start returns once the instance serves.
func Start(t testing.TB, options Options) *Instance {
	t.Helper()
	args := append([]string{"run", "--listen", "127.0.0.1:0"}, options.Args...)
	if options.Config != "" {
		file := filepath.Join(t.TempDir(), "robot.toml")
		Check(t, os.WriteFile(file, []byte(options.Config), 0o600))
		args = append(args, file)
	}
	args = slices.Concat(options.Under, []string{Binary(t)}, args)
	return StartProgram(t, cmp.Or(options.Dir, statedir.Dir(testenv.StateDir(t))), func(i *Instance) *exec.Cmd {
		cmd := i.Command(args[0], args[1:]...)
		cmd.Env = append(cmd.Env, options.Env...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: options.OwnGroup}
		return cmd
	})
}

// StartProgram is Start for any program that serves a world.
func StartProgram(t testing.TB, dir statedir.Dir, command func(*Instance) *exec.Cmd) *Instance {
	t.Helper()
	i := &Instance{Dir: dir}
	i.Process = Spawn(t, command(i))
	Eventually(t, "the instance to start", func() bool {
		if i.Exited() {
			t.Fatalf("awp-edge run exited: %v", i.err)
		}
		instance, err := i.Dir.ReadInstance()
		i.URL = instance.URL
		return err == nil && instance.PID == i.PID
	})
	return i
}

// Command prepares a program that finds this instance, and no other, through its environment.
func (i *Instance) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = i.environment(os.Environ())
	return cmd
}

func (i *Instance) environment(base []string) []string {
	return append(base, "AWP_EDGE_STATE_DIR="+string(i.Dir), "AWP_URL=", "AWP_TOKEN=")
}

// Run runs a subcommand of awp-edge, which must succeed, and returns its standard output.
func (i *Instance) Run(args ...string) string {
	i.t.Helper()
	var output Log
	cmd := i.Command(Binary(i.t), args...)
	cmd.Stdout = &output
	Check(i.t, Spawn(i.t, cmd).Wait())
	return output.String()
}

// Token is the agents' bearer token.
func (i *Instance) Token() string { return Must(i.Dir.ReadToken(i.Dir.AgentToken()))(i.t) }

// Connect opens a session that ends with the test. Unless options name a log, it writes to Output.
func (i *Instance) Connect(options client.Options) *client.Session {
	i.t.Helper()
	options.StateDir = cmp.Or(options.StateDir, string(i.Dir))
	options.URL, options.Token = cmp.Or(options.URL, i.URL), cmp.Or(options.Token, i.Token())
	options.Patience = cmp.Or(options.Patience, Patience)
	options.Log = cmp.Or(options.Log, new(zerolog.New(&i.Output)))
	session := Must(client.Connect(Context(i.t), options))(i.t)
	i.t.Cleanup(func() { _ = session.Close() })
	return session
}

// Panel opens the panel of a simulated arm or camera, such as "arm_01" or "camera".
func (i *Instance) Panel(id string) *sim.Panel {
	i.t.Helper()
	panel := Must(sim.OpenPanel(i.Dir.Operator(), id))(i.t)
	i.t.Cleanup(func() { _ = panel.Close() })
	return panel
}
