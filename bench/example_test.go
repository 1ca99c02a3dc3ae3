package bench_test

import (
	"fmt"

	"github.com/awp-edge/awp-edge/bench"
)

// Two reports show what a change did. Real ones come from Run, or through ReadReport from `awp-edge bench --json`.
func ExampleReport_Compare() {
	before := &bench.Report{Results: []bench.Result{{Name: "shm/spin/64B", P50NS: 400}, {Name: "shm/spin/6MB", P50NS: 600}}}
	after := &bench.Report{Results: []bench.Result{{Name: "shm/spin/64B", P50NS: 300}}}

	after.Compare(before)
	for _, change := range after.Changes {
		fmt.Printf("%s: from %d to %d ns\n", change.Name, change.EarlierP50NS, change.P50NS)
	}
	// Output: shm/spin/64B: from 400 to 300 ns
}
