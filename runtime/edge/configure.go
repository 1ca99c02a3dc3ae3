package edge

import (
	"errors"
	"fmt"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/gateway"
	"github.com/awp-edge/awp-edge/wire"
)

// StarterConfig is a commented configuration that simulates the arm in a URDF file,
// or with no file the built-in robot. tip names the tool link, and is guessed if empty.
func StarterConfig(urdfPath, tip string) (string, error) {
	if urdfPath == "" && tip != "" {
		return "", errors.New("a tip needs a URDF file")
	}
	if urdfPath == "" {
		return config.BuiltinTOML, nil
	}
	text, err := config.Starter(urdfPath, tip, Drivers())
	if err != nil {
		return "", err
	}
	if _, err := config.Parse("the new configuration", []byte(text), Drivers(), false); err != nil {
		return "", fmt.Errorf("%s cannot run as it is:\n%w", urdfPath, err)
	}
	return text, nil
}

// ConfigReport is the verdict on a configuration file.
type ConfigReport struct {
	// Mistakes are in the order of their lines. With none, the file is valid.
	Mistakes []ConfigMistake `json:"mistakes"`
	// Summary describes a valid file's devices and limits, and the protocol's profiles that it supports, for people to read.
	Summary string `json:"summary,omitempty"`
}

// ConfigMistake is one thing wrong with a configuration file.
type ConfigMistake struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Key     string `json:"key"`
	Problem string `json:"problem"`
}

// CheckConfig judges a configuration file and touches no device. An error is a problem
// that no one line has caused, as when the file cannot be read.
func CheckConfig(path string, available hal.Drivers) (ConfigReport, error) {
	report := ConfigReport{Mistakes: []ConfigMistake{}}
	robot, err := config.Load(path, available, false)
	if mistakes := (config.Mistakes{}); errors.As(err, &mistakes) {
		for _, mistake := range mistakes {
			report.Mistakes = append(report.Mistakes, ConfigMistake(mistake))
		}
		return report, nil
	}
	if err != nil {
		return report, err
	}
	described, err := gateway.Catalog(robot, wire.Streaming, "")
	if err != nil {
		return report, err
	}
	report.Summary = summarize(robot) + described.Claim(robot)
	return report, nil
}

func summarize(robot *config.Robot) string {
	var text strings.Builder
	for _, arm := range robot.Arms {
		for i := range arm.Groups {
			summarizeGroup(&text, &arm, &arm.Groups[i])
		}
		if spec := arm.Collision; spec != nil {
			fmt.Fprintf(&text, "%s: keeps %d pairs of bodies %g mm apart\n", arm.Device.ID, len(spec.Pairs), 1e3*spec.Margin)
		}
		for _, what := range arm.Unguarded {
			fmt.Fprintf(&text, "%s: not checked for collisions: %s\n", arm.Device.ID, what)
		}
	}
	for _, camera := range robot.Cameras {
		fmt.Fprintf(&text, "%s: driver %s, %d×%d at %g Hz\n", camera.Device.ID, camera.Driver, camera.Device.Width, camera.Device.Height, camera.Device.RateHz)
	}
	for _, sensor := range robot.Sensors {
		fmt.Fprintf(&text, "%s: driver %s, %s %s at %g Hz\n", sensor.Device.ID, sensor.Driver, sensor.Kind, sensor.Type(), sensor.Device.RateHz)
	}
	return text.String()
}

func summarizeGroup(text *strings.Builder, arm *config.Arm, g *config.Group) {
	text.WriteString(g.ID + ":")
	if g.MovesTool {
		fmt.Fprintf(text, " driver %s at %g Hz, tool %q at up to %g m/s", arm.Driver, arm.Info.RateHz, arm.Device.Tip, g.Limits.MaxToolSpeed)
		if box := g.Limits.ToolBox; box != nil {
			fmt.Fprintf(text, " within %g to %g m", box.Min, box.Max)
		} else {
			text.WriteString(", with no box")
		}
	}
	for i, joint := range config.Part(g, arm.Device.Joints) {
		unit, limits := "rad", g.Limits.Joints[i]
		if joint.Prismatic {
			unit = "m"
		}
		fmt.Fprintf(text, "\n  %-24q %7.3f to %6.3f %[4]s, %g %[4]s/s, %[6]g %[4]s/s², %[7]g %[4]s/s³, within %.3[8]g %[4]s",
			joint.Name, joint.Min, joint.Max, unit, limits.MaxVelocity, limits.MaxAcceleration, limits.MaxJerk, limits.Tolerance)
		if limits.MaxSqueeze > 0 {
			fmt.Fprintf(text, ", squeezes by %g %s", limits.MaxSqueeze, unit)
		}
	}
	text.WriteString("\n")
}
