package schedtrace

import (
	"fmt"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// The programs read no kernel structure, so they need no BTF and suit any kernel from 5.8 on.
// A tracepoint names a task by its address. At a switch the task that leaves is the current
// one, whose ids a helper gives, and so a watched thread's address is learned when it first leaves a CPU.

// maxCPUs bounds the kernel's table. CPUs beyond it are not traced.
const maxCPUs = 4096

type eventKind uint32

const (
	switched eventKind = iota
	woken
	migrated
)

// event is what the programs send. They build it on their stack.
type event struct {
	TimeNS int64
	// SinceNS is when the task that leaves got the CPU, or 0 if that was before the trace.
	SinceNS int64
	Kind    eventKind
	// CPU is where the switch happened, or where the woken or migrated thread now is.
	CPU uint32
	// In and Out count the watched threads from 1. In is also the woken or migrated one.
	In, Out uint32
	// The task that leaves has these ids in the tracer's namespace, or 0 if it lives in another.
	ThreadID, PID uint32
	// These are its ids in the machine's own namespace.
	RootThreadID, RootPID uint32
	Name                  [16]byte
}

// Offsets from the frame pointer.
const (
	eventBytes = int16(unsafe.Sizeof(event{}))
	atEvent    = -eventBytes
	atTime     = atEvent + int16(unsafe.Offsetof(event{}.TimeNS))
	atSince    = atEvent + int16(unsafe.Offsetof(event{}.SinceNS))
	atKind     = atEvent + int16(unsafe.Offsetof(event{}.Kind))
	atCPU      = atEvent + int16(unsafe.Offsetof(event{}.CPU))
	atIn       = atEvent + int16(unsafe.Offsetof(event{}.In))
	atOut      = atEvent + int16(unsafe.Offsetof(event{}.Out))
	atIDs      = atEvent + int16(unsafe.Offsetof(event{}.ThreadID))
	atRootIDs  = atEvent + int16(unsafe.Offsetof(event{}.RootThreadID))
	atName     = atEvent + int16(unsafe.Offsetof(event{}.Name))
)

// The threads map has one value: a slot for each watched thread.
const (
	slotTask    = 0  // u64, the address
	slotCPU     = 8  // u32
	slotWaiting = 12 // u32, set from its waking until it runs
	slotBytes   = 16
)

// The cpus map has a value for each CPU.
const (
	cpuSwitchedNS = 0 // u64
	cpuWanted     = 8 // u32, set if the running task may be keeping a watched thread waiting
	cpuBytes      = 16
)

// Registers that survive calls.
const (
	arguments = asm.R6
	slots     = asm.R7
	cpuState  = asm.R8
	wanted    = asm.R9
)

// assembler writes the programs for one set of threads.
type assembler struct {
	threadIDs                   []int
	namespace                   unix.Stat_t
	threads, cpus, events, lost *ebpf.Map
}

func (a *assembler) begin(kind eventKind) asm.Instructions {
	code := asm.Instructions{asm.Mov.Reg(arguments, asm.R1), asm.LoadMapValue(slots, a.threads.FD(), 0), asm.Mov.Imm(asm.R1, 0)}
	for at := atEvent; at < 0; at += 8 {
		code = append(code, asm.StoreMem(asm.RFP, at, asm.R1, asm.DWord))
	}
	return append(code, asm.StoreImm(asm.RFP, atKind, int64(kind), asm.Word))
}

func pointAt(register asm.Register, offset int16) asm.Instructions {
	return asm.Instructions{asm.Mov.Reg(register, asm.RFP), asm.Add.Imm(register, int32(offset))}
}

// label is an instruction that only gives a jump its target.
func label(name string) asm.Instruction { return asm.Mov.Imm(asm.R0, 0).WithSymbol(name) }

// stamp notes the time, and finds the state of the event's CPU.
func (a *assembler) stamp() asm.Instructions {
	code := asm.Instructions{asm.FnKtimeGetNs.Call(), asm.StoreMem(asm.RFP, atTime, asm.R0, asm.DWord), asm.LoadMapPtr(asm.R1, a.cpus.FD())}
	code = append(code, pointAt(asm.R2, atCPU)...)
	return append(code, asm.FnMapLookupElem.Call(), asm.JEq.Imm(asm.R0, 0, "end"), asm.Mov.Reg(cpuState, asm.R0))
}

// send wakes no reader, which would itself be a scheduler event.
func (a *assembler) send() asm.Instructions {
	code := append(pointAt(asm.R2, atEvent),
		asm.LoadMapPtr(asm.R1, a.events.FD()), asm.Mov.Imm(asm.R3, int32(eventBytes)), asm.Mov.Imm(asm.R4, unix.BPF_RB_NO_WAKEUP),
		asm.FnRingbufOutput.Call(), asm.JEq.Imm(asm.R0, 0, "end"),
		asm.LoadMapValue(asm.R1, a.lost.FD(), 0), asm.Mov.Imm(asm.R2, 1), asm.StoreXAdd(asm.R1, asm.R2, asm.DWord))
	return append(code, label("end"), asm.Return())
}

// onThread serves sched_waking(task) and sched_migrate_task(task, cpu).
func (a *assembler) onThread(kind eventKind) asm.Instructions {
	code := append(a.begin(kind), asm.LoadMem(asm.R1, arguments, 0, asm.DWord))
	for i := range a.threadIDs {
		code = append(code,
			asm.StoreImm(asm.RFP, atIn, int64(i+1), asm.Word),
			asm.LoadMem(asm.R2, slots, slotTask, asm.DWord), asm.JEq.Reg(asm.R1, asm.R2, "watched"), asm.Add.Imm(slots, slotBytes))
	}
	code = append(code, asm.Ja.Label("end"), label("watched"))
	if kind == woken {
		code = append(code, asm.StoreImm(slots, slotWaiting, 1, asm.Word))
	} else {
		code = append(code, asm.LoadMem(asm.R1, arguments, 8, asm.DWord), asm.StoreMem(slots, slotCPU, asm.R1, asm.Word))
	}
	code = append(code, asm.LoadMem(asm.R1, slots, slotCPU, asm.Word), asm.StoreMem(asm.RFP, atCPU, asm.R1, asm.Word))
	code = append(append(code, a.stamp()...), asm.StoreImm(cpuState, cpuWanted, 1, asm.Word))
	return append(code, a.send()...)
}

// onSwitch serves sched_switch(preempted, leaving, next). It sends the switches of a watched
// thread, those on a CPU where one waits, and the first after one has left, perhaps by force.
func (a *assembler) onSwitch() asm.Instructions {
	code := append(a.begin(switched), asm.FnGetSmpProcessorId.Call(), asm.StoreMem(asm.RFP, atCPU, asm.R0, asm.Word))
	code = append(append(code, a.stamp()...),
		asm.LoadMem(asm.R1, cpuState, cpuSwitchedNS, asm.DWord), asm.StoreMem(asm.RFP, atSince, asm.R1, asm.DWord),
		asm.LoadMem(asm.R1, asm.RFP, atTime, asm.DWord), asm.StoreMem(cpuState, cpuSwitchedNS, asm.R1, asm.DWord),
		asm.LoadMem(wanted, cpuState, cpuWanted, asm.Word), asm.StoreImm(cpuState, cpuWanted, 0, asm.Word),
		asm.LoadImm(asm.R1, int64(a.namespace.Dev), asm.DWord), asm.LoadImm(asm.R2, int64(a.namespace.Ino), asm.DWord))
	code = append(append(code, pointAt(asm.R3, atIDs)...), asm.Mov.Imm(asm.R4, 8), asm.FnGetNsCurrentPidTgid.Call())
	for i := range a.threadIDs {
		code = append(code, a.switchSlot(i)...)
	}
	code = append(code, asm.JEq.Imm(wanted, 0, "end"), asm.FnGetCurrentPidTgid.Call(), asm.StoreMem(asm.RFP, atRootIDs, asm.R0, asm.DWord))
	code = append(append(code, pointAt(asm.R1, atName)...), asm.Mov.Imm(asm.R2, int32(len(event{}.Name))), asm.FnGetCurrentComm.Call())
	return append(code, a.send()...)
}

func (a *assembler) switchSlot(i int) asm.Instructions {
	slot := int16(i * slotBytes)
	notLeaving, notNext, here, done := fmt.Sprint("notLeaving", i), fmt.Sprint("notNext", i), fmt.Sprint("here", i), fmt.Sprint("done", i)
	return asm.Instructions{
		asm.LoadMem(asm.R3, asm.RFP, atCPU, asm.Word),
		asm.LoadMem(asm.R1, asm.RFP, atIDs, asm.Word), asm.JNE.Imm(asm.R1, int32(a.threadIDs[i]), notLeaving),
		asm.LoadMem(asm.R1, arguments, 8, asm.DWord), asm.StoreMem(slots, slot+slotTask, asm.R1, asm.DWord),
		asm.StoreImm(asm.RFP, atOut, int64(i+1), asm.Word), asm.StoreImm(cpuState, cpuWanted, 1, asm.Word), asm.Ja.Label(here),

		label(notLeaving),
		asm.LoadMem(asm.R1, arguments, 16, asm.DWord), asm.LoadMem(asm.R2, slots, slot+slotTask, asm.DWord), asm.JNE.Reg(asm.R1, asm.R2, notNext),
		asm.StoreImm(asm.RFP, atIn, int64(i+1), asm.Word),

		label(here),
		asm.StoreMem(slots, slot+slotCPU, asm.R3, asm.Word), asm.StoreImm(slots, slot+slotWaiting, 0, asm.Word),
		asm.Mov.Imm(wanted, 1), asm.Ja.Label(done),

		label(notNext),
		asm.LoadMem(asm.R1, slots, slot+slotWaiting, asm.Word), asm.JEq.Imm(asm.R1, 0, done),
		asm.LoadMem(asm.R1, slots, slot+slotCPU, asm.Word), asm.JNE.Reg(asm.R1, asm.R3, done),
		asm.StoreImm(cpuState, cpuWanted, 1, asm.Word),

		label(done),
	}
}
