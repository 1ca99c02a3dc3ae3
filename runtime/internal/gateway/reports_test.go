package gateway

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnyNumberOfRequestsShareFewFreshReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		var takenAt sync.Map
		requests := make(chan chan<- *report)
		go shareReports(t.Context(), requests, func() *report {
			r := &report{}
			taken.Add(1)
			takenAt.Store(r, time.Now())
			return r
		})
		var askers sync.WaitGroup
		for range 100 {
			askers.Go(func() {
				for start := time.Now(); time.Since(start) < time.Second; {
					asked, answer := time.Now(), make(chan *report, 1)
					requests <- answer
					if at, _ := takenAt.Load(<-answer); at.(time.Time).Before(asked) || time.Since(asked) > reportPause {
						t.Errorf("asked at %v, and at %v got the report of %v", asked, time.Now(), at)
					}
				}
			})
		}
		askers.Wait()
		if taken.Load() > int64(time.Second/reportPause)+1 {
			t.Errorf("%d reports in a second", taken.Load())
		}
		time.Sleep(reportPause)
	})
}
