// Package stress helps tests of shared memory: payloads that prove themselves
// whole, and child processes that also start under an emulator.
package stress

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/testenv"
)

// MinBytes is the size of the shortest payload.
const MinBytes = 12

// Fill writes payload number n at the start of buffer. Its length and bytes depend on n.
func Fill(buffer []byte, n uint64) []byte {
	payload := buffer[:MinBytes+int(n*2654435761%uint64(len(buffer)-MinBytes+1))]
	binary.LittleEndian.PutUint64(payload[4:], n)
	for filled := MinBytes; filled < len(payload); {
		filled += copy(payload[filled:], payload[4:filled])
	}
	binary.LittleEndian.PutUint32(payload, crc32.ChecksumIEEE(payload[4:]))
	return payload
}

// Check returns a payload's number, and fails the test if the payload is torn.
func Check(t testing.TB, payload []byte) uint64 {
	if len(payload) < MinBytes || binary.LittleEndian.Uint32(payload) != crc32.ChecksumIEEE(payload[4:]) {
		t.Helper()
		t.Fatalf("torn payload of %d bytes", len(payload))
	}
	return binary.LittleEndian.Uint64(payload[4:])
}

// Scribble overwrites a few words, mostly with values small enough to pass for lengths and cursors.
func Scribble(random *rand.Rand, mem []byte) {
	for range 1 + random.IntN(8) {
		offset := random.IntN(len(mem)/8) * 8
		if random.IntN(2) == 0 {
			offset = offset &^ 127 // where the counters are
		}
		binary.LittleEndian.PutUint64(mem[offset:], random.Uint64()>>(8*random.IntN(8))<<random.IntN(4))
	}
}

// Start runs a role of the test binary, with files as descriptors 3 and up, until kill or the test's end.
func Start(t testing.TB, name string, files ...*os.File) (kill func()) {
	t.Helper()
	child := role.Command(name)
	child.ExtraFiles = files
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err := child.Start()
	if errors.Is(err, syscall.ENOEXEC) && runtime.GOARCH == "arm64" {
		emulated := exec.Command(testenv.Tool(t, "qemu-aarch64"), os.Args[0])
		emulated.Env, emulated.Stderr, emulated.ExtraFiles, emulated.SysProcAttr = child.Env, child.Stderr, files, child.SysProcAttr
		child, err = emulated, emulated.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	kill = func() { _, _ = child.Process.Kill(), child.Wait() }
	t.Cleanup(kill)
	return kill
}

// Until calls done until it reports true, and fails the test after a minute.
func Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for calls := 1; !done(); calls++ {
		if calls%1024 != 0 {
			continue
		}
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
		time.Sleep(time.Microsecond)
	}
}
