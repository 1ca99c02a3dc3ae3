package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// CreateNamed opens the POSIX shared-memory object that C's shm_open finds under name,
// making it with mode 0600 if need be. An object that exists keeps its contents and grows to
// size. A named object cannot be sealed, so share it with trusted processes only.
func CreateNamed(name string, size int) (*Segment, error) {
	return CreateNamedWith(name, size, os.Geteuid())
}

// CreateNamedWith is CreateNamed for an object that one other user may open, or may have made.
func CreateNamedWith(name string, size, peerUID int) (*Segment, error) {
	file, err := openNamed(name, os.O_CREATE, peerUID)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return reserve(file, size)
}

// OpenNamed maps an existing object for reading and writing.
func OpenNamed(name string) (*Segment, error) {
	file, err := openNamed(name, 0, os.Geteuid())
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

func openNamed(name string, flags, peer int) (*os.File, error) {
	path, err := namedPath(name)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|flags, 0o600)
	if errors.Is(err, fs.ErrPermission) { // fs.protected_regular forbids O_CREAT on another user's
		file, err = os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return nil, err
	}
	if err := restrict(file, peer); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

const aclAttribute = "system.posix_acl_access"

// aclFor lets the owner and one user read and write, and nobody else. It is in the kernel's form:
// a version, then a tag, rights and an id for the owner, the user, the group, the mask and others.
func aclFor(uid int) []byte {
	const noID, readWrite = 1<<32 - 1, 6 << 16
	words := []uint32{2, 0x01 | readWrite, noID, 0x02 | readWrite, uint32(uid), 0x04, noID, 0x10 | readWrite, noID, 0x20, noID}
	acl, _ := binary.Append(nil, binary.LittleEndian, words) // fails only for other types
	return acl
}

func sharedWith(file *os.File, uid int) bool {
	want := aclFor(uid)
	got := make([]byte, len(want))
	n, err := unix.Fgetxattr(int(file.Fd()), aclAttribute, got)
	return err == nil && bytes.Equal(got[:n], want)
}

// restrict lets in the peer, and refuses an object that a third user planted or can reach: anyone can create in /dev/shm.
func restrict(file *os.File, peer int) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	self, owner := os.Geteuid(), int(info.Sys().(*syscall.Stat_t).Uid)
	private := owner == self && info.Mode()&^0o700 == 0
	switch {
	case private && peer == self, owner == self && sharedWith(file, peer), owner == peer && sharedWith(file, self):
		return nil
	case private:
		return os.NewSyscallError("giving "+file.Name()+" an access control list", unix.Fsetxattr(int(file.Fd()), aclAttribute, aclFor(peer), 0))
	case peer == self:
		return fmt.Errorf("%s has owner %d and mode %v: it must belong to user %d with mode 0600: %w", file.Name(), owner, info.Mode(), self, fs.ErrPermission)
	}
	return fmt.Errorf("%s has owner %d and mode %v: it must be open to users %d and %d alone: %w", file.Name(), owner, info.Mode(), self, peer, fs.ErrPermission)
}
