package conformance

import (
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// The outside judges have wall-clock bounds. What fails under one of them runs again
// only if the machine stalled for at least excusingStall meanwhile.
const (
	attempts      = 4
	excusingStall = 50 * time.Millisecond
)

// stalls watches every CPU, since one that stalls may hold the runtime while its judge runs on.
type stalls struct {
	mu   sync.Mutex
	seen []stall
}

type stall struct{ fromNS, toNS int64 }

func watchStalls(t *testing.T) *stalls {
	var allowed unix.CPUSet
	rig.Check(t, unix.SchedGetaffinity(0, &allowed))
	s := new(stalls)
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if allowed.IsSet(cpu) {
			left--
			rt.Go(rt.Thread{Name: "stall-watch", CPUs: []int{cpu}}, func() { s.watch(t) })
		}
	}
	return s
}

const watchPeriod = 10 * time.Millisecond

func (s *stalls) watch(t *testing.T) {
	for lastNS := rt.Now(); t.Context().Err() == nil; {
		time.Sleep(watchPeriod)
		dueNS := lastNS + int64(watchPeriod)
		if lastNS = rt.Now(); lastNS-dueNS > int64(watchPeriod) {
			s.mu.Lock()
			s.seen = append(s.seen, stall{dueNS, lastNS})
			s.mu.Unlock()
		}
	}
}

// longest is the longest stall that overlaps a span of monotonic time.
func (s *stalls) longest(fromNS, toNS int64) (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seen := range s.seen {
		if seen.fromNS <= toNS && seen.toNS >= fromNS {
			longest = max(longest, time.Duration(seen.toNS-seen.fromNS))
		}
	}
	return longest
}
