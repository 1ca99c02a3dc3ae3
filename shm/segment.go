// Package shm makes and maps shared memory, passes its descriptors between
// processes, and wakes a process that waits for it to change.
package shm

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Access is what a mapping allows.
type Access int

// The kinds of access.
const (
	ReadOnly  Access = unix.PROT_READ
	ReadWrite Access = unix.PROT_READ | unix.PROT_WRITE
)

// Segment is a mapped file of shared memory.
type Segment struct {
	file *os.File
	mem  []byte
}

// Create makes a zeroed, nameless segment that no holder can resize. Its memory is reserved
// and touched now, so a shortage is an error here and never a fault later. The label shows in /proc.
func Create(label string, size int) (*Segment, error) {
	const maxLabelBytes = 200
	label = "awp-edge:" + label[:min(len(label), maxLabelBytes)]
	fd, err := unix.MemfdCreate(label, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create shared memory %s: %w", label, err)
	}
	file := os.NewFile(uintptr(fd), label)
	defer file.Close()
	// A memfd starts open to all, which would let any holder reopen it for writing.
	if err := file.Chmod(0o600); err != nil {
		return nil, err
	}
	segment, err := reserve(file, size)
	if err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW); err != nil {
		_ = segment.Close()
		return nil, fmt.Errorf("seal shared memory %s: %w", label, err)
	}
	return segment, nil
}

func reserve(file *os.File, size int) (*Segment, error) {
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(file.Fd()), 0, 0, int64(size))
	}
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of shared memory for %s: %w", size, file.Name(), err)
	}
	segment, err := Map(file, ReadWrite)
	if err == nil {
		segment.Touch()
	}
	return segment, err
}

// Map maps the whole of a file, which stays the caller's to close. Whoever can shrink
// the file can crash this process, so map only what Create made or a trusted peer holds.
func Map(file *os.File, access Access) (*Segment, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	fd, err := duplicate(file)
	if err != nil {
		return nil, err
	}
	mem, err := unix.Mmap(fd, 0, int(info.Size()), int(access), unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("map %d bytes of %s: %w", info.Size(), file.Name(), err)
	}
	return &Segment{file: os.NewFile(uintptr(fd), file.Name()), mem: mem}, nil
}

func duplicate(file *os.File) (int, error) {
	defer runtime.KeepAlive(file)
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return fd, os.NewSyscallError("dup", err)
}

// Bytes is the memory, valid until Close.
func (s *Segment) Bytes() []byte { return s.mem }

// File is the segment's descriptor, valid until Close.
func (s *Segment) File() *os.File { return s.file }

// OpenReadOnly returns a new descriptor through which another user cannot write.
func (s *Segment) OpenReadOnly() (*os.File, error) {
	return os.Open("/proc/self/fd/" + strconv.Itoa(int(s.file.Fd())))
}

// Unmap is Close, except that it hands the descriptor to the caller.
func (s *Segment) Unmap() *os.File {
	_ = unix.Munmap(s.mem)
	s.mem = nil
	return s.file
}

// Touch enters every page in this process's page tables, so that first use is as fast as any other.
func (s *Segment) Touch() {
	var sum byte
	for offset := 0; offset < len(s.mem); offset += os.Getpagesize() {
		sum += s.mem[offset]
	}
	runtime.KeepAlive(sum)
}

// Close unmaps the memory. Every user of Bytes must have finished.
func (s *Segment) Close() error { return s.Unmap().Close() }
