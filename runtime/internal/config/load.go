package config

import (
	_ "embed" // for BuiltinTOML
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
)

const (
	maxFileBytes = 1 << 20
	simDriver    = "sim"
)

// BuiltinTOML is the built-in robot's file.
//
//go:embed builtin.toml
var BuiltinTOML string

// Builtin is the robot that runs when no file is given.
func Builtin(drivers hal.Drivers) (*Robot, error) {
	return Parse("builtin.toml", []byte(BuiltinTOML), drivers, false)
}

// Load reads and checks a file. With simulate, every device gets the driver "sim" and
// other drivers' options are left out. What is wrong inside the file comes as Mistakes.
func Load(path string, drivers hal.Drivers, simulate bool) (*Robot, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, drivers, simulate)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, tooLarge(path)
	}
	return data, err
}

func tooLarge(path string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
}

// Parse is Load for the contents of the file at path.
func Parse(path string, data []byte, drivers hal.Drivers, simulate bool) (*Robot, error) {
	if len(data) > maxFileBytes {
		return nil, tooLarge(path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	root, err := readDocument(path, data)
	if err != nil {
		return nil, err
	}
	l := &loader{dir: dir, drivers: drivers, simulate: simulate, ids: map[string]bool{}}
	robot := l.robot(root)
	if err := root.finish(); err != nil {
		return nil, err
	}
	return robot, nil
}

type loader struct {
	dir       string
	drivers   hal.Drivers
	simulate  bool
	ids       map[string]bool // of the embodiments, cameras, sensors and obstacles so far
	obstacles []obstacle
}

func (l *loader) robot(t *table) *Robot {
	robot := &Robot{Name: t.text("name", ""), SchemasByReference: t.flag("schemas_by_reference", false)}
	arms := t.tableArray("arm")
	l.readObstacles(t)
	for i, arm := range arms {
		robot.Arms = append(robot.Arms, l.arm(arm, i))
	}
	if len(t.mistakes) == 0 {
		l.checkObstacles(robot.Arms)
	}
	for i, base := range t.tableArray("base") {
		robot.Arms = append(robot.Arms, l.base(base, i))
	}
	for i, camera := range t.tableArray("camera") {
		robot.Cameras = append(robot.Cameras, l.camera(camera, i))
	}
	for i, sensor := range t.tableArray("sensor") {
		robot.Sensors = append(robot.Sensors, l.sensor(sensor, i))
	}
	if len(robot.Arms) == 0 && len(t.mistakes) == 0 {
		t.fail("arm", "a robot needs at least one [[arm]] table; `awp-edge init` prints one")
	}
	if robot.Name == "" {
		robot.Name = "robot"
	}
	hardware := slices.ContainsFunc(robot.Arms, func(arm Arm) bool { return !arm.Info.Simulated })
	robot.Safety = readSafety(t.table("safety"), hardware)
	robot.Network = l.network(t.table("network"), robot)
	robot.Audit = readAudit(t.table("audit"))
	robot.Realtime = readRealtime(t.table("realtime"), len(robot.Arms))
	return robot
}

// An id ends up in the names of channels and of files.
var idPattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

func (l *loader) id(t *table, fallback string) string {
	id := t.text("id", fallback)
	if !idPattern.MatchString(id) {
		t.fail("id", "%q must be at most 32 of a-z, 0-9 and _, starting with a letter", id)
	}
	l.claim(t, id)
	return id
}

func (l *loader) claim(t *table, name string) {
	if l.ids[name] {
		t.fail("id", "the name %q is already taken", name)
	}
	l.ids[name] = true
}

// path starts a relative path at the file's directory.
func (l *loader) path(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.dir, path)
}
