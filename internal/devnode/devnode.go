// Package devnode tells a user why a device file did not open, and what to do about it.
package devnode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The directories in which udev gives USB devices names that last.
const (
	PortsDir   = "/dev/serial/by-id"
	CamerasDir = "/dev/v4l/by-id"
)

// List gives the devices in a directory of stable names.
func List(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	return paths
}

// Explain words the error from opening path. Devices of its kind have names in dir.
func Explain(path, dir string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENODEV), errors.Is(err, unix.ENXIO):
		if present := List(dir); len(present) > 0 {
			return fmt.Errorf("%s is not there: plug it in, or use one of %s", path, strings.Join(present, ", "))
		}
		return fmt.Errorf("%s is not there, and %s is empty: plug it in, and pass it to a container with --device", path, dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to open %s: %s", path, permissionFix(path))
	case errors.Is(err, unix.EBUSY):
		return fmt.Errorf("%s is in use: stop the program that has it, which `fuser -v %s` names", path, path)
	}
	return fmt.Errorf("cannot open %s: %w", path, err)
}

func permissionFix(path string) string {
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil || status.Gid == 0 || status.Mode&0o060 != 0o060 {
		return fmt.Sprintf("run `sudo setfacl -m u:%d:rw %s`, or give it a group with a udev rule", os.Getuid(), path)
	}
	name := strconv.Itoa(int(status.Gid))
	if group, err := user.LookupGroupId(name); err == nil {
		name = group.Name
	}
	return fmt.Sprintf("run `sudo usermod -aG %s $USER`, then log in again", name)
}
