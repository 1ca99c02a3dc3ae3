package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/rt"
)

// agentEpochNS is the zero of the agent clock. CLOCK_MONOTONIC itself would pass
// the protocol's limit of 2^53 ns on a machine that has been up for 104 days.
var agentEpochNS = rt.Now()

func agentNow() int64 { return rt.Now() - agentEpochNS }

// clockSample is one ping exchange: session clock = agent clock + offsetNS, give or take rttNS/2.
type clockSample struct{ offsetNS, rttNS int64 }

func newClockSample(origin, receive, transmit, destination int64) clockSample {
	return clockSample{
		offsetNS: ((receive - origin) + (transmit - destination)) / 2,
		rttNS:    max(0, (destination-origin)-(transmit-receive)),
	}
}

// clock estimates the session clock from the quickest of the last eight exchanges (AWP-CLK-008).
type clock struct {
	offsetNS atomic.Int64 // for readers that may not wait
	known    atomic.Bool

	mu        sync.Mutex
	recent    [8]clockSample
	exchanges int
	best      clockSample
	exactNS   *int64 // the offset as a world on this machine stated it
}

func (c *clock) add(sample clockSample) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent[c.exchanges%len(c.recent)] = sample
	c.exchanges++
	c.best = sample
	for _, other := range c.recent[:min(c.exchanges, len(c.recent))] {
		if other.rttNS < c.best.rttNS {
			c.best = other
		}
	}
	offset := c.best.offsetNS
	// A stated offset outside the estimate's error is from another time namespace.
	if c.exactNS != nil && max(*c.exactNS-offset, offset-*c.exactNS) <= c.best.rttNS/2+int64(time.Microsecond) {
		offset = *c.exactNS
	}
	c.offsetNS.Store(offset)
	c.known.Store(true)
}

// setOrigin takes the CLOCK_MONOTONIC time at which the session clock reads zero.
func (c *clock) setOrigin(originNS int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.exactNS = new(agentEpochNS - originNS)
}

func (c *clock) estimate() (best clockSample, exchanges int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.best, c.exchanges
}

func (c *clock) now() int64 { return max(0, agentNow()+c.offsetNS.Load()) }
