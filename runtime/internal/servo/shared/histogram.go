package shared

import (
	"math"
	"math/bits"
	"sync/atomic"
)

// Each doubling of time has 32 buckets, so a bucket is at most 3 % wide. The last ends at 69 s.
const (
	bucketBits = 5
	buckets    = 1024
)

func bucketOf(ns int64) int {
	value := uint64(max(ns, 0))
	shift := max(bits.Len64(value)-bucketBits-1, 0)
	return min(shift<<bucketBits+int(value>>shift), buckets-1)
}

// bucketTop is the greatest value that falls in a bucket.
func bucketTop(bucket int) int64 {
	shift := max(bucket>>bucketBits-1, 0)
	return int64(bucket-shift<<bucketBits+1)<<shift - 1
}

// LiveHistogram lies in shared memory and has one writer.
type LiveHistogram struct {
	counts [buckets]atomic.Uint64
	sumNS  atomic.Int64
}

// Record adds a sample.
func (h *LiveHistogram) Record(ns int64) {
	h.counts[bucketOf(ns)].Add(1)
	h.sumNS.Add(ns)
}

// CopyTo may run beside the writer, so the sum may be a few samples ahead of the counts.
func (h *LiveHistogram) CopyTo(into *Histogram) {
	for i := range h.counts {
		into.counts[i] = h.counts[i].Load()
	}
	into.SumNS = h.sumNS.Load()
}

// Histogram is a distribution of durations. What it reports is at most 3 % too high.
type Histogram struct {
	counts [buckets]uint64
	SumNS  int64
}

// Count is the number of samples.
func (h *Histogram) Count() uint64 { return h.CountUpTo(math.MaxInt64) }

// CountUpTo is the number of samples in the buckets up to that of ns.
func (h *Histogram) CountUpTo(ns int64) (count uint64) {
	for _, n := range h.counts[:bucketOf(ns)+1] {
		count += n
	}
	return count
}

// QuantileNS takes a fraction: 0.5 gives the median and 1 the maximum. It is 0 without samples.
func (h *Histogram) QuantileNS(fraction float64) int64 {
	rank := max(uint64(math.Ceil(fraction*float64(h.Count()))), 1)
	var seen uint64
	for bucket, n := range h.counts {
		if seen += n; seen >= rank {
			return bucketTop(bucket)
		}
	}
	return 0
}
