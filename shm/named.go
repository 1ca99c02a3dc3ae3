package shm

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// CreateNamed opens the POSIX shared-memory object that C's shm_open finds under name,
// making it with mode 0600 if need be. An object that exists keeps its contents and grows to
// size. A named object cannot be sealed, so share it with trusted processes only.
func CreateNamed(name string, size int) (*Segment, error) {
	file, err := openNamed(name, os.O_CREATE)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return reserve(file, size)
}

// OpenNamed maps an existing object for reading and writing.
func OpenNamed(name string) (*Segment, error) {
	file, err := openNamed(name, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Map(file, ReadWrite)
}

// Unlink removes an object's name. Its mappings live on.
func Unlink(name string) error {
	path, err := namedPath(name)
	if err != nil {
		return err
	}
	return os.Remove(path)
}

func namedPath(name string) (string, error) {
	base := strings.TrimPrefix(name, "/")
	if base == "" || base == "." || base == ".." || strings.Contains(base, "/") {
		return "", fmt.Errorf("%q is not a shared-memory name: use one word, such as /awp-arm", name)
	}
	return "/dev/shm/" + base, nil
}

func openNamed(name string, flags int) (*os.File, error) {
	path, err := namedPath(name)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := checkPrivate(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// checkPrivate refuses an object that another user planted or can reach: anyone can create in /dev/shm.
func checkPrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() || info.Mode()&^0o700 != 0 {
		return fmt.Errorf("%s has owner %d and mode %v: it must belong to user %d with mode 0600", file.Name(), owner, info.Mode(), os.Geteuid())
	}
	return nil
}
