package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/internal/devnode"
	"github.com/awp-edge/awp-edge/internal/sts"
)

func init() { register(newScanCommand) }

type scanOptions struct {
	ids      []uint
	baud     int
	patience time.Duration
	relax    bool
}

func newScanCommand() *cobra.Command {
	var options scanOptions
	cmd := &cobra.Command{
		Use:   "scan [PORT]",
		Short: "List serial ports and cameras, or check the Feetech servos on a port",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	flags := cmd.Flags()
	flags.UintSliceVar(&options.ids, "ids", []uint{1, 2, 3, 4, 5, 6}, "the IDs to expect")
	flags.IntVar(&options.baud, "baud", sts.DefaultBaud, "the rate to expect")
	flags.DurationVar(&options.patience, "timeout", 50*time.Millisecond, "how long a reply may take")
	flags.BoolVar(&options.relax, "relax", false, "first turn the servos' torque off; support the arm, or it falls")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && options.relax {
			return errors.New("--relax needs a port")
		} else if len(args) == 0 {
			return listDevices(cmd, *asJSON)
		}
		survey, err := scanPort(args[0], options)
		if survey.Servos == nil {
			return err
		}
		if *asJSON {
			err = errors.Join(err, printJSON(cmd, survey))
		} else {
			printSurvey(cmd.OutOrStdout(), survey)
		}
		if err == nil && len(survey.Problems) > 0 {
			return fmt.Errorf("the bus on %s is not in order", args[0])
		}
		return err
	}
	return cmd
}

// listDevices sends nothing, since a port may belong to anything.
func listDevices(cmd *cobra.Command, asJSON bool) error {
	ports := append([]string{}, devnode.List(devnode.PortsDir)...)
	cameras := append([]string{}, devnode.List(devnode.CamerasDir)...)
	// A USB camera's further nodes carry metadata.
	cameras = slices.DeleteFunc(cameras, func(path string) bool { return strings.HasSuffix(path, "-index1") })
	if asJSON {
		return printJSON(cmd, map[string][]string{"ports": ports, "cameras": cameras})
	}
	lines := func(paths []string) string {
		if len(paths) == 0 {
			return "none"
		}
		return strings.Join(paths, "\n  ")
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Serial ports (check one with `awp-edge scan PORT`):\n  %s\nCameras:\n  %s\n", lines(ports), lines(cameras))
	return err
}

func scanPort(path string, options scanOptions) (sts.Survey, error) {
	if !slices.Contains(sts.Bauds, options.baud) {
		return sts.Survey{}, fmt.Errorf("--baud must be one of %v", sts.Bauds)
	}
	if options.patience <= 0 {
		return sts.Survey{}, errors.New("--timeout must be positive, such as 50ms")
	}
	var ids []byte
	for _, id := range options.ids {
		if id > sts.MaxID {
			return sts.Survey{}, fmt.Errorf("--ids go up to %d", sts.MaxID)
		}
		if slices.Contains(ids, byte(id)) {
			return sts.Survey{}, fmt.Errorf("--ids names %d twice", id)
		}
		ids = append(ids, byte(id))
	}
	bus, err := sts.Open(path, options.baud)
	if err != nil {
		return sts.Survey{}, err
	}
	defer bus.Close()
	var unrelaxed error
	if options.relax {
		unrelaxed = bus.Relax(ids, options.patience)
	}
	survey, err := bus.Scan(ids, options.baud, options.patience)
	return survey, errors.Join(unrelaxed, err)
}

func printSurvey(out io.Writer, survey sts.Survey) {
	if len(survey.Servos) > 0 {
		fmt.Fprintln(out, " ID  model  position  volts   °C  torque  at most  acceleration")
	}
	for _, s := range survey.Servos {
		torque := "off"
		if s.Torque {
			torque = "on"
		}
		acceleration := "no limit"
		if s.MaxAcceleration > 0 {
			acceleration = fmt.Sprintf("%.1f rad/s², by register %d", s.MaxAcceleration, s.AccelerationRegister)
		}
		fmt.Fprintf(out, "%3d  %5d  %8d  %5.1f  %3d  %-6s  %5d %%  %s\n",
			s.ID, s.Model, s.Position, s.VoltageV, s.TemperatureC, torque, s.TorqueLimitPercent, acceleration)
	}
	for _, problem := range survey.Problems {
		fmt.Fprintln(out, problem.Message)
	}
}
