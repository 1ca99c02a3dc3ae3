package rt_test

import (
	"fmt"
	"time"

	"github.com/awp-edge/awp-edge/rt"
)

// A 1 kHz loop runs on a thread of its own. Its deadlines stay a period apart, however late it wakes.
func Example() {
	done := make(chan time.Duration)
	grant := rt.Go(rt.Thread{Name: "loop"}, func() { // a real loop also asks for a Priority
		timer := rt.NewTimer(time.Millisecond, 0)
		first := timer.Wait()
		second := timer.Wait()
		done <- time.Duration((second.DueNS - first.DueNS) / (1 + first.Missed))
	})
	for _, refusal := range grant.Refused {
		fmt.Println(refusal) // says how to grant it
	}
	fmt.Println(<-done)
	// Output: 1ms
}
