// Package gateway assembles a running world: the control thread with the protocol's
// state machine, a servo for each arm, the sensors, the bindings and the audit log.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// sparePs keeps the control thread from waiting for a P behind senders and the collector.
	sparePs = 4
	// shutdownTimeout bounds each wait of an orderly end. The servos stop their arms regardless.
	shutdownTimeout = 5 * time.Second
	// closeWithin bounds them all together, and whatever else is stuck in a driver, a disk or a log.
	closeWithin = 12 * time.Second
)

// Options say what to serve.
type Options struct {
	Robot   *config.Robot
	Drivers hal.Drivers
	Mode    wire.TimeModel
	Dir     statedir.Dir
	Log     zerolog.Logger
	// Past starts a lockstep world where a replay bundle does.
	Past *Past
}

// Gateway is a running world. Its fields are fixed once Start returns.
type Gateway struct {
	Options
	catalog       *catalog.Catalog
	claim         *statedir.Claim
	tokens        auth.Tokens
	credentials   *auth.Credentials
	server        *auth.Server
	routes        *http.ServeMux
	audit         *audit.Log
	hub           *fanout.Hub
	thread        *control.Thread
	grant         rt.Grant // the control thread's
	post, tryPost post
	pulse         pulse
	journal       journal
	startedNS     int64
	// reportRequests takes a channel on which the next report is wanted.
	reportRequests chan chan<- *report
	failed         chan error

	readState stateReader
	processes []servoProcess // none in lockstep
	sensors   []*sensor.Sensor

	// cleanups run last first.
	cleanups []func() error
}

// Start returns once agents can connect. Ctx bounds the start only.
func Start(ctx context.Context, options Options) (*Gateway, error) {
	switch options.Mode {
	case "":
		options.Mode = wire.Streaming
	case wire.Streaming, wire.Lockstep:
	default:
		return nil, fmt.Errorf("the mode is streaming or lockstep, not %q", options.Mode)
	}
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), runtime.NumCPU()+sparePs))
	g := &Gateway{Options: options, routes: http.NewServeMux(), failed: make(chan error, 1), startedNS: rt.Now()}
	c := &controlState{conns: peers{}, open: map[string]*session{}, robot: g.Robot, log: g.Log, journal: &g.journal, pulse: &g.pulse}
	withState := func(step func(*controlState) error) func() error { return func() error { return step(c) } }
	// Whatever can be refused comes before the first device is touched.
	for _, step := range []func() error{
		g.startJournal, g.describe, g.claimDir, g.listen, g.openAudit, g.openHub,
		func() error { return g.startServos(ctx, c) },
		withState(g.buildMachine),
		func() error { return c.restorePast(g.Past) },
		withState(g.keepEStop), g.watchDir, withState(g.startSources), withState(g.startControl), g.serve,
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, g.Close())
		}
	}
	// The arms brake before anything is waited for.
	g.onClose(g.endSessions)
	g.reportRefusals()
	if age := g.Robot.Safety.MaxBasisAge; age > config.RoboticsBasisAge {
		g.Log.Warn().Msgf("max_basis_age_ms lets an action rest on an observation %s old, which is outside the robotics profile", age)
	}
	g.Log.Info().Str("url", g.URL()).Str("mode", string(g.Mode)).Str("state_dir", string(g.Dir)).Msg("serving " + g.Robot.Name)
	return g, nil
}

// Close ends every session, brings the arms to rest and frees everything.
// It skips no step that is stuck, since the later ones free what that step may still use.
func (g *Gateway) Close() error {
	cleanups, closed := g.cleanups, make(chan error, 1)
	g.cleanups = nil
	go func() {
		var err error
		for _, cleanup := range slices.Backward(cleanups) {
			err = errors.Join(err, cleanup())
		}
		closed <- err
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeWithin):
		return fmt.Errorf("gave up on an orderly end after %v: a driver, the disk or the log is stuck", closeWithin)
	}
}

// ServeStdio serves the agent that started this process, until it hangs up.
func (g *Gateway) ServeStdio(in io.ReadCloser, out io.WriteCloser) error {
	return g.thread.ServeStdio(in, out)
}

func (g *Gateway) onClose(cleanup func()) {
	g.cleanups = append(g.cleanups, func() error { cleanup(); return nil })
}

// background runs work until Close, which ends its context and waits for it.
func (g *Gateway) background(work func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	g.onClose(func() { cancel(); running.Wait() })
}

func (g *Gateway) describe() (err error) {
	g.catalog, err = Catalog(g.Robot, g.Mode, version.Version)
	return err
}

func (g *Gateway) openAudit() (err error) {
	policy := g.Robot.Audit
	g.audit, err = audit.Open(audit.Config{
		Dir: g.Dir.Audit(), Payloads: policy.Payloads, Summary: policy.Summary, BudgetBytes: policy.BudgetBytes,
		NoSnapshots: g.Mode != wire.Lockstep, Retention: policy.Retention, RedactPaths: policy.RedactPaths, Logger: g.Log,
	})
	if err != nil {
		return err
	}
	g.cleanups = append(g.cleanups, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		return g.audit.Close(ctx)
	})
	return nil
}

// reportRefusals says once what the system denied, and how to grant it.
func (g *Gateway) reportRefusals() {
	told := map[string]bool{}
	for _, refusal := range g.refusals() {
		if !told[refusal.Remedy] {
			told[refusal.Remedy] = true
			g.Log.Warn().Str("reason", refusal.Reason).Str("remedy", refusal.Remedy).Msg("running without " + refusal.Setting)
		}
	}
}

func (g *Gateway) refusals() []rt.Refusal {
	refused := slices.Clone(g.grant.Refused)
	for _, process := range g.processes {
		refused = append(refused, process.Stats().Refused...)
	}
	return refused
}
