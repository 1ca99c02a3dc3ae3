package shared

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHistogramAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var shared LiveHistogram
	var copied Histogram
	shared.Record(math.MaxInt64)
	values := make([]int64, 10_000)
	for i := range values {
		values[i] = random.Int64N(1 << random.IntN(36))
		shared.Record(values[i])
	}
	shared.CopyTo(&copied)
	slices.Sort(values)
	for rank := 0; rank < len(values); rank += 101 {
		got, want := copied.QuantileNS((float64(rank)+0.5)/float64(len(values)+1)), values[rank]
		if got < want || got > want+want/32 {
			t.Fatalf("rank %d is %d, want %d", rank, got, want)
		}
	}
}
