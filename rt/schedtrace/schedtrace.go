// Package schedtrace finds out, with eBPF, what keeps chosen threads from a CPU.
// Times are on CLOCK_MONOTONIC, like rt.Now.
package schedtrace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"
)

// ringBytes holds several seconds of a 1 kHz thread.
const ringBytes = 2 << 20

// rootNamespaceInode is fixed by the kernel, as PROC_PID_INIT_INO.
const rootNamespaceInode = 0xEFFFFFFC

// Task is a thread that had a CPU. Its ids are 0 if it is the CPU's idle task.
type Task struct {
	Name     string `json:"name"`
	PID      int    `json:"pid"`
	ThreadID int    `json:"thread_id"`
	// Foreign is set if the tracer is in a container, and the ids are the host's.
	Foreign bool `json:"foreign,omitempty"`
}

// State is what a watched thread was doing.
type State string

// The states.
const (
	Asleep  State = "asleep"
	Waiting State = "waiting" // for a CPU
	Running State = "running"
)

// Span is a time that a watched thread spent in one state.
type Span struct {
	// Thread is an index into Start's list.
	Thread       int
	State        State
	FromNS, ToNS int64
	// CPU and Holder say where it waited, and behind whom.
	CPU    int
	Holder Task
}

// Handler hears what Poll finds.
type Handler struct {
	// Span is not called in order of time, and leaves gaps where the holder is unknown.
	Span func(Span)
	// Delay is from a thread's waking until it ran.
	Delay func(thread int, delayNS int64)
}

// Tracer is for one goroutine at a time.
type Tracer struct {
	timeline *timeline
	reader   *ringbuf.Reader
	lost     *ebpf.Map
	open     []io.Closer
}

// Start watches threads of this PID namespace, each from the first time that it leaves a CPU.
// It needs Linux 5.8, and root or CAP_BPF with CAP_PERFMON. An error says what is missing.
func Start(threadIDs []int, handler Handler) (*Tracer, error) {
	if len(threadIDs) == 0 || slices.Min(threadIDs) <= 0 {
		return nil, fmt.Errorf("%v are no thread ids", threadIDs)
	}
	_ = rlimit.RemoveMemlock() // matters before Linux 5.11, where loading then fails
	t := &Tracer{timeline: newTimeline(len(threadIDs), handler)}
	if err := t.attach(threadIDs); err != nil {
		return nil, errors.Join(explain(err), t.Close())
	}
	return t, nil
}

func (t *Tracer) attach(threadIDs []int) (err error) {
	a := &assembler{threadIDs: threadIDs}
	if err := unix.Stat("/proc/self/ns/pid", &a.namespace); err != nil {
		return fmt.Errorf("finding the PID namespace: %w", err)
	}
	t.timeline.contained = a.namespace.Ino != rootNamespaceInode
	for into, spec := range map[**ebpf.Map]*ebpf.MapSpec{
		&a.threads: {Type: ebpf.Array, KeySize: 4, ValueSize: uint32(len(threadIDs) * slotBytes), MaxEntries: 1},
		&a.cpus:    {Type: ebpf.Array, KeySize: 4, ValueSize: cpuBytes, MaxEntries: maxCPUs},
		&a.lost:    {Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1},
		&a.events:  {Type: ebpf.RingBuf, MaxEntries: ringBytes},
	} {
		if *into, err = ebpf.NewMap(spec); err != nil {
			return err
		}
		t.open = append(t.open, *into)
	}
	if t.reader, err = ringbuf.NewReader(a.events); err != nil {
		return err
	}
	t.lost, t.open = a.lost, append(t.open, t.reader)
	// Switches come last: until then no thread is known, so no waking is missed.
	for _, hook := range []struct {
		tracepoint string
		code       asm.Instructions
	}{{"sched_waking", a.onThread(woken)}, {"sched_migrate_task", a.onThread(migrated)}, {"sched_switch", a.onSwitch()}} {
		program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "awp_trace", Type: ebpf.RawTracepoint, Instructions: hook.code})
		if err != nil {
			return fmt.Errorf("%s: %w", hook.tracepoint, err)
		}
		t.open = append(t.open, program)
		attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: hook.tracepoint, Program: program})
		if err != nil {
			return fmt.Errorf("%s: %w", hook.tracepoint, err)
		}
		t.open = append(t.open, attached)
	}
	return nil
}

// Poll hands over what has happened since the last call, and does not wait. Call it about ten times a second.
func (t *Tracer) Poll() error {
	t.reader.SetDeadline(time.Now())
	var record ringbuf.Record
	for {
		if err := t.reader.ReadInto(&record); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		var e event
		if _, err := binary.Decode(record.RawSample, binary.NativeEndian, &e); err != nil {
			return err
		}
		t.timeline.add(&e)
	}
}

// Lost counts the events for which Poll came too late.
func (t *Tracer) Lost() (count uint64, err error) {
	err = t.lost.Lookup(uint32(0), &count)
	return count, err
}

// Close takes the programs out of the kernel, as the end of the process does too.
func (t *Tracer) Close() (err error) {
	for _, resource := range slices.Backward(t.open) {
		err = errors.Join(err, resource.Close())
	}
	t.open = nil
	return err
}
