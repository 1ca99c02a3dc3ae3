package schedtrace_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

// This finds how long a loop waits for a CPU after each waking. That figure, or the privilege that is missing, goes to standard error.
func ExampleStart() {
	done := make(chan struct{})
	defer close(done)
	loop := rt.Go(rt.Thread{Name: "loop"}, func() {
		for timer := rt.NewTimer(time.Millisecond, 0); ; timer.Wait() {
			select {
			case <-done:
				return
			default:
			}
		}
	})

	wakings, longest := 0, time.Duration(0)
	tracer, err := schedtrace.Start([]int{loop.ThreadID}, schedtrace.Handler{
		Span:  func(schedtrace.Span) {},
		Delay: func(_ int, delayNS int64) { wakings, longest = wakings+1, max(longest, time.Duration(delayNS)) },
	})
	if unavailable, ok := errors.AsType[*schedtrace.Unavailable](err); ok {
		fmt.Fprintln(os.Stderr, unavailable)
		return
	} else if err != nil {
		log.Fatal(err)
	}
	defer tracer.Close()
	for start := time.Now(); wakings == 0; time.Sleep(100 * time.Millisecond) {
		if err := tracer.Poll(); err != nil || time.Since(start) > time.Minute {
			log.Fatal("no waking was seen: ", err)
		}
	}
	fmt.Fprintln(os.Stderr, "the longest wait for a CPU was", longest)
	// Output:
}
