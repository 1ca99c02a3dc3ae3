// Package edge serves a robot as an AWP world. The awp-edge command is built on it,
// and so is any program that brings a driver of its own:
//
//	func main() {
//		drivers := edge.Drivers()
//		drivers.Arms["mine"] = myDriver{}
//		edge.Init(drivers)
//		err := edge.Run(ctx, edge.Options{ConfigFile: "robot.toml"})
//		...
//	}
package edge

import (
	"context"
	"errors"
	"io"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/gateway"
	"github.com/awp-edge/awp-edge/wire"
)

// Options say what to serve. The zero value serves the built-in robot in real time.
type Options struct {
	// ConfigFile is the robot's TOML file.
	ConfigFile string
	// Simulate puts the simulated drivers in place of the file's.
	Simulate bool
	// Mode is streaming if empty. Lockstep needs simulated drivers.
	Mode wire.TimeModel
	// Listen overrides the file's address. Port 0 takes any free port.
	Listen string
	// StateDir names the instance. The default is $AWP_EDGE_STATE_DIR, or else follows XDG.
	StateDir string
	// Stdin and Stdout, if set, are an agent's control connection. Run ends with it.
	Stdin  io.ReadCloser
	Stdout io.WriteCloser
	// Log discards everything if it is the zero value.
	Log zerolog.Logger
	// Ready is called once agents can connect.
	Ready func(Instance)
}

// Instance says how to reach a running world.
type Instance struct {
	// URL is the control channel's.
	URL      string
	StateDir string
	// ConsoleURL holds the operator's credential. Show it to the operator, and keep it out of logs.
	ConsoleURL string
}

// Run serves a robot until ctx ends, and brings it to rest before it returns.
// It also ends, with an error, if its state directory is taken from it.
func Run(ctx context.Context, options Options) error {
	robot, err := options.robot()
	if err != nil {
		return err
	}
	dir, err := statedir.Resolve(options.StateDir)
	if err != nil {
		return err
	}
	world, err := gateway.Start(ctx, gateway.Options{Robot: robot, Drivers: drivers, Mode: options.Mode, Dir: dir, Log: options.Log})
	if err != nil {
		return err
	}
	if options.Ready != nil {
		options.Ready(Instance{URL: world.URL(), StateDir: string(dir), ConsoleURL: world.ConsoleURL()})
	}
	stopping := notifySystemd(world)
	ended := make(chan error, 1)
	if options.Stdin != nil {
		go func() { ended <- world.ServeStdio(options.Stdin, options.Stdout) }()
	}
	select {
	case <-ctx.Done():
	case err = <-ended:
	case err = <-world.Failed():
	}
	stopping()
	return errors.Join(err, world.Close())
}

func (o *Options) robot() (robot *config.Robot, err error) {
	if drivers.Arms == nil {
		return nil, errors.New("edge.Init must be called first, at the top of main")
	}
	if o.ConfigFile == "" {
		robot, err = config.Builtin(drivers)
	} else {
		robot, err = config.Load(o.ConfigFile, drivers, o.Simulate)
	}
	if err != nil || o.Listen == "" {
		return robot, err
	}
	robot.Network.Listen = o.Listen
	return robot, robot.Network.CheckListen()
}
