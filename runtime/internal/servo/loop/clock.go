package loop

import (
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/yield"
	"github.com/awp-edge/awp-edge/rt"
)

// maxIdleNS is how long the motion stands still for a device that is silent but has no fault.
// A stop must end some time, so the servo then goes on without it.
const maxIdleNS = int64(100 * time.Millisecond)

// deviceClock starts a tick with each cycle of a device, and one in each period while cycles are overdue.
type deviceClock struct {
	device   hal.Clocked
	periodNS int64
	// cycleNS is when the last cycle's tick began, and overdueNS when the next tick begins without one.
	cycleNS, overdueNS int64
	// idle is set in a tick without a cycle, in which the device would miss a command.
	idle  bool
	yield yield.Early
}

func (c *deviceClock) wait() rt.Tick {
	nowNS := rt.Now()
	if c.overdueNS == 0 {
		c.overdueNS = nowNS + c.periodNS
	}
	c.yield.BeforeSleep(nowNS, nowNS+c.periodNS)
	beganNS, began := c.device.AwaitCycle(c.overdueNS)
	nowNS = rt.Now()
	if began {
		c.cycleNS, c.overdueNS, c.idle = nowNS, nowNS+2*c.periodNS, false
		return rt.Tick{DueNS: min(beganNS, nowNS), WokeNS: nowNS}
	}
	tick := rt.Tick{DueNS: min(c.overdueNS, nowNS), WokeNS: nowNS}
	tick.Missed = (nowNS - tick.DueNS) / c.periodNS
	c.overdueNS, c.idle = tick.DueNS+(tick.Missed+1)*c.periodNS, nowNS-c.cycleNS < maxIdleNS
	return tick
}
