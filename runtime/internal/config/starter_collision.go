package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

const collisionText = "[arm.collision]\n"

const obstacleText = `# What it must not touch, in the frame of the URDF's root link:
# [[obstacle]]
# id = "table"
# plane_point_m = [0, 0, 0]
# plane_normal = [0, 0, 1]
`

// withCollision turns the checks on in a starter's text if they work as it stands, and otherwise says what they lack.
func withCollision(text string, description []byte, isBody bool, drivers hal.Drivers) string {
	solids, err := urdf.Solids(description)
	if err == nil && len(solids) == 0 {
		return text
	}
	text += "\n# Keeps the links off each other and off the obstacles: see docs/collisions.md.\n"
	switch {
	case slices.ContainsFunc(solids, func(s urdf.Solid) bool { return s.Form == "mesh" }):
		return text + "# It is off until the meshes have shapes: run \"" + fitCommand + "\".\n# " + collisionText + "# shapes = \"shapes.toml\"\n" + obstacleText
	case isBody:
		return text + "# It is off, since it would end the stream of a body that is balancing.\n# " + collisionText
	}
	if problem := collisionProblem(text+collisionText, drivers); problem != "" {
		return text + "# It is off, because " + strings.ReplaceAll(problem, "\n", " ") + ".\n# " + collisionText + obstacleText
	}
	return text + collisionText + obstacleText
}

// collisionProblem is the first mistake in a starter's text.
func collisionProblem(text string, drivers hal.Drivers) string {
	var mistakes Mistakes
	if _, err := Parse("robot.toml", []byte(text), drivers, false); errors.As(err, &mistakes) {
		return mistakes[0].Problem
	}
	return ""
}
