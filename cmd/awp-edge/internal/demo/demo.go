// Package demo does the main job with nothing set up: it serves the built-in robot,
// lets a policy process drive it over shared memory, and reports what both measured.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

// The limits of Options.Duration.
const (
	MinDuration = time.Second
	MaxDuration = 24 * time.Hour
)

// Options say how long the policy drives, and who hears of it.
type Options struct {
	Duration time.Duration
	Log      zerolog.Logger
	Ready    func(edge.Instance)
	Progress func(Progress)
}

// Run uses a state directory and ports of its own, and leaves nothing behind.
func Run(ctx context.Context, options Options) (*Report, error) {
	if options.Duration < MinDuration || options.Duration > MaxDuration {
		return nil, fmt.Errorf("the duration must be from %v to %v", MinDuration, MaxDuration)
	}
	dir, err := os.MkdirTemp("", "awp-demo")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ready, served := make(chan edge.Instance, 1), make(chan error, 1)
	go func() {
		served <- edge.Run(ctx, edge.Options{
			StateDir: dir, Listen: "127.0.0.1:0", Log: options.Log,
			Ready: func(instance edge.Instance) { ready <- instance },
		})
	}()
	select {
	case err := <-served:
		return nil, err
	case instance := <-ready:
		options.Ready(instance)
	}
	report, err := drive(ctx, statedir.Dir(dir), options)
	if err == nil {
		err = addServoFigures(ctx, statedir.Dir(dir), report)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	cancel()
	return report, errors.Join(err, <-served)
}

// drive runs the policy process to its end.
func drive(ctx context.Context, dir statedir.Dir, options Options) (report *Report, err error) {
	policy := role.Command(policyRole, options.Duration.String())
	policy.Env = append(policy.Env, "AWP_EDGE_STATE_DIR="+string(dir), "AWP_URL=")
	policy.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	output, err := policy.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := policy.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = policy.Process.Kill() })()
	for lines := json.NewDecoder(output); report == nil; {
		var next line
		if lines.Decode(&next) != nil {
			break
		}
		if report = next.Report; next.Progress != nil {
			options.Progress(*next.Progress)
		}
	}
	if err := policy.Wait(); err != nil || report == nil {
		return nil, errors.Join(errors.New("the policy failed"), err)
	}
	return report, nil
}
