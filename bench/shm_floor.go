package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// floorLines is a side's part of the floors' segment. Each word has a pair of cache lines to itself.
type floorLines struct {
	spun   atomic.Uint64
	_      [120]byte
	number atomic.Uint64
	rings  atomic.Uint32 // the futex
	_      [116]byte
}

const floorBytes = 2 * int(unsafe.Sizeof(floorLines{}))

// pollsPerCheck is how long a bare spin runs between looks at its context.
const pollsPerCheck = 1 << 16

// addFloors adds the least that the machine can do: one cache line each way, and one futex each way.
func (s *side) addFloors(ctx context.Context, mem []byte) {
	const futexWait, futexWake = 0, 1
	both := (*[2]floorLines)(unsafe.Pointer(&mem[0]))
	out, in := &both[s.index], &both[1-s.index]
	ring := func(lines *floorLines) {
		lines.rings.Add(1)
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&lines.rings)), futexWake, 1, 0, 0, 0)
	}
	woken := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() { ring(in); close(woken) })
	s.onClose(func() {
		if !unwatch() {
			<-woken
		}
	})
	var spun uint64
	var rings uint32
	s.paths = append(s.paths, path{
		name: "floor/spin",
		send: func(number uint64) error { out.spun.Store(number); return nil },
		receive: func() (uint64, error) {
			for last := spun; ctx.Err() == nil; {
				for range pollsPerCheck {
					if number := in.spun.Load(); number != last {
						spun = number
						return number, nil
					}
				}
			}
			return 0, context.Cause(ctx)
		},
	}, path{
		name: "floor/wake", blocking: true,
		send: func(number uint64) error { out.number.Store(number); ring(out); return nil },
		receive: func() (uint64, error) {
			for in.rings.Load() == rings {
				_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&in.rings)), futexWait, uintptr(rings), 0, 0, 0)
			}
			rings++
			if ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
			return in.number.Load(), nil
		},
	})
}

// twoCores finds two CPUs that this process may use and that are not threads of one core.
func twoCores() ([2]int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return [2]int{}, err
	}
	first, firstSiblings := -1, ""
	for cpu := range 8 * int(unsafe.Sizeof(allowed)) {
		if !allowed.IsSet(cpu) {
			continue
		}
		siblings, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		if first < 0 {
			first, firstSiblings = cpu, string(siblings)
		} else if err != nil || string(siblings) != firstSiblings {
			return [2]int{first, cpu}, nil
		}
	}
	return [2]int{}, errors.New("it measures between two cores, and this process may use only one")
}
