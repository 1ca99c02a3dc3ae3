package sim

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// boardVersion is in the file's name, and changes with the layout of board.
	boardVersion = 2
	// The ring keeps eight seconds at the default rate, or what fits if the arm has over 20 joints.
	recentWrites, ringJoints = 8192, 20 * 8192
)

// board is the file that a simulated device shares with its panels. Every access is
// atomic, which orders it on any processor.
type board struct {
	// Set by panels.
	frozen, faulted, hung, recording atomic.Bool
	readsToDrop                      atomic.Int64
	pushed                           [maxJoints]atomic.Bool
	pushedTo                         [maxJoints]number

	// Set by the process that holds the file's lock.
	identity atomic.Uint64 // of the arm that position belongs to
	joints   atomic.Uint64
	madeSafe atomic.Uint64
	position [maxJoints]number
	// written counts the complete entries of the ring.
	written atomic.Uint64
	ring    [recentWrites]entry
	// entryJoints has each entry's joints, one after the other.
	entryJoints [ringJoints]entryJoint
}

type entry struct {
	timeNS, arrivedNS, pid atomic.Int64
	eStopped, inCommand    atomic.Bool
}

type entryJoint struct {
	kind                                           atomic.Uint64 // zero in a command without kinds
	position, velocity, stiffness, damping, effort number
}

func keptWrites(joints uint64) uint64 { return min(recentWrites, ringJoints/max(joints, 1)) }

// entry is the place of write n.
func (b *board) entry(n, joints uint64) (*entry, []entryJoint) {
	n %= keptWrites(joints)
	return &b.ring[n], b.entryJoints[n*joints:][:joints]
}

type number struct{ bits atomic.Uint64 }

func (n *number) load() float64 { return math.Float64frombits(n.bits.Load()) }

// store leaves an unchanged value alone, so that an idle arm dirties no page.
func (n *number) store(value float64) {
	if bits := math.Float64bits(value); n.bits.Load() != bits {
		n.bits.Store(bits)
	}
}

// mapping is an open board.
type mapping struct {
	*board
	file   *os.File
	memory []byte
}

func boardPath(stateDir, id string, version int) string {
	return filepath.Join(stateDir, fmt.Sprintf("sim-%s.v%d.panel", id, version))
}

// openBoard makes the file if there is none, so that a panel may come before its device.
func openBoard(stateDir, id string) (*mapping, error) {
	if stateDir == "" {
		return nil, errors.New("a simulated device needs a state directory")
	}
	file, err := os.OpenFile(boardPath(stateDir, id, boardVersion), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	const size = int(unsafe.Sizeof(board{}))
	m := &mapping{file: file}
	if err = unix.Fallocate(int(file.Fd()), 0, 0, int64(size)); err == nil {
		m.memory, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("mapping %s: %w", file.Name(), err), file.Close())
	}
	m.board = (*board)(unsafe.Pointer(&m.memory[0]))
	return m, nil
}

// lockBoard opens a board as its one writer. The lock ends with close, or with the process.
func lockBoard(stateDir, id string) (*mapping, error) {
	m, err := openBoard(stateDir, id)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(m.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("simulated arm %s is in use by another writer: %w", id, err), m.close())
	}
	return m, nil
}

// hang blocks while a panel says so, whatever becomes of the caller's context.
func (b *board) hang() {
	for b.hung.Load() {
		time.Sleep(time.Millisecond)
	}
}

func (m *mapping) close() error {
	return errors.Join(unix.Munmap(m.memory), m.file.Close())
}
