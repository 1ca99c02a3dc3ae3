package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

const (
	isolatedWorldRole = "isolation-world"
	readerRole        = "isolation-reader"
	scraperRole       = "isolation-scraper"

	cruiseRadps = 0.05
)

// isolatedRobot cruises and brakes within a few ticks, which makes room for many stops.
// Its timeouts are long: a delay is to be measured, not to end the run.
const isolatedRobot = `
[[arm]]
id = "arm_01"
driver = "sim"
urdf = "builtin"
tip = "tool"

[arm.limits]
max_velocity_radps = 0.05
max_acceleration_radps2 = 100.0
max_jerk_radps3 = 100000.0
max_action_rate_hz = 10000

[arm.gripper]
id = "gripper_01"
joints = ["finger"]

[[camera]]
id = "left"
driver = "sim"
width = 1920
height = 1080

[[camera]]
id = "right"
driver = "sim"
width = 1920
height = 1080

[safety]
lease_ms = 10000
servo_hang_ms = 30000
heartbeat_ms = 60000
session_watchdog_ms = 600000
reconnect_window_ms = 600000
`

// isolatedWorld is `awp-edge run` in a process and a directory of its own.
type isolatedWorld struct {
	dir     statedir.Dir
	process *helperProcess
}

func startIsolatedWorld(robot string) (*isolatedWorld, error) {
	dir, err := os.MkdirTemp("", "awp-bench")
	if err != nil {
		return nil, err
	}
	w := &isolatedWorld{dir: statedir.Dir(dir)}
	if w.process, err = w.start(isolatedWorldRole, robot); err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return w, nil
}

func (w *isolatedWorld) close() {
	w.process.end()
	_ = os.RemoveAll(string(w.dir))
}

// helperProcess prints a line once it is at work. It answers each line of its input with
// a count of what it has done since, and ends with that input.
type helperProcess struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func (w *isolatedWorld) start(name string, args ...string) (p *helperProcess, err error) {
	p = &helperProcess{Cmd: role.Command(name, args...)}
	p.Env = append(p.Env, "AWP_EDGE_STATE_DIR="+string(w.dir), "AWP_URL=", "AWP_TOKEN=")
	// In a group of its own, a frozen one gets SIGHUP from the kernel if this process dies.
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if p.input, err = p.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.Start(); err != nil {
		return nil, err
	}
	p.output = bufio.NewReader(output)
	if _, err := p.output.ReadString('\n'); err != nil {
		p.end()
		return nil, fmt.Errorf("%s did not start", strings.Join(p.Args, " "))
	}
	return p, nil
}

func (p *helperProcess) count() (count int, err error) {
	fmt.Fprintln(p.input)
	if _, err := fmt.Fscanln(p.output, &count); err != nil {
		return 0, fmt.Errorf("%s has failed", strings.Join(p.Args, " "))
	}
	return count, nil
}

func (p *helperProcess) end() {
	_ = p.input.Close()
	_ = p.Process.Signal(syscall.SIGCONT)
	_ = p.Wait()
}

// repeat is a helperProcess that runs each step again and again, side by side.
func repeat(steps []func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	var count atomic.Int64
	ended := make(chan error, len(steps)+1)
	for _, step := range steps {
		go func() {
			var err error
			for ; err == nil; count.Add(1) {
				err = step()
			}
			ended <- err
		}()
	}
	fmt.Println("running")
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(count.Load())
		}
		ended <- nil
	}()
	return <-ended
}

func playIsolatedWorld(args []string) error {
	dir, err := statedir.Resolve("")
	if err != nil {
		return err
	}
	file := filepath.Join(string(dir), "robot.toml")
	if err := os.WriteFile(file, []byte(args[0]), 0o600); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); stop() }()
	return edge.Run(ctx, edge.Options{ConfigFile: file, Listen: "127.0.0.1:0", Ready: func(edge.Instance) { fmt.Println("running") }})
}

// playReader takes a binding and then channels, and copies every frame that it can get.
func playReader(args []string) error {
	ctx := context.Background()
	session, err := client.Connect(ctx, client.Options{Observer: true, Binding: args[0], Log: new(zerolog.Nop())})
	if err != nil {
		return err
	}
	defer session.Close()
	var steps []func() error
	for _, name := range args[1:] {
		channel, err := session.Channel(ctx, name)
		if err != nil {
			return err
		}
		var frame client.Frame
		var copied []byte
		steps = append(steps, func() error {
			err := channel.Read(ctx, &frame)
			copied = append(copied[:0], frame.Payload...)
			return err
		})
	}
	return repeat(steps)
}

// playScraper keeps eight requests under way for each path.
func playScraper(paths []string) error {
	dir, err := statedir.Resolve("")
	if err != nil {
		return err
	}
	const each = 8
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = each * len(paths)
	var steps []func() error
	for _, path := range paths {
		for range each {
			steps = append(steps, func() error { return get(dir, path, io.Discard) })
		}
	}
	return repeat(steps)
}

// get asks an instance's port as an observer.
func get(dir statedir.Dir, path string, into io.Writer) error {
	instance, err := dir.ReadInstance()
	if err != nil {
		return err
	}
	token, err := dir.ReadToken(dir.ObserverToken())
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodGet, "http"+strings.TrimPrefix(instance.URL, "ws")+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(into, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return err
}
