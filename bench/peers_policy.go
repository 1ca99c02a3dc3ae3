package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// openPolicy runs peers/policy.py against a real world.
func openPolicy(peersDir string) (*plan, error) {
	c := newContest(peersDir)
	if !installed(peersDir, "policy") {
		return &c.plan, nil
	}
	world, err := startIsolatedWorld()
	if err != nil {
		return nil, err
	}
	policy := &crew{system: "policy"}
	c.close = func() { policy.close(); world.close() }
	c.plot = nil
	if err := policy.start(exec.Command(filepath.Join(peersDir, "policy"), string(world.dir))); err != nil {
		c.close()
		return nil, err
	}
	for _, condition := range []string{"spin/idle", "wake/idle", "wake/load"} {
		c.addTurn(1, strings.HasSuffix(condition, "load"), func(duration time.Duration, into *round) error {
			return timePolicy(policy, condition, duration, into)
		})
	}
	return &c.plan, nil
}

func timePolicy(policy *crew, condition string, duration time.Duration, into *round) error {
	waiting, _, _ := strings.Cut(condition, "/")
	ticks := int64(duration/loopPeriod) + 1
	fmt.Fprintln(policy.ends[0].input, waiting, ticks)
	for _, name := range []string{"policy/read-to-setpoint/", "policy/read-to-write/"} {
		replies, err := policy.replies()
		if err != nil {
			return err
		}
		into.recordAll(name+condition, replies[0].samples)
		into.addCPU(name+condition, cpuUse{replies[0].cpuNS, ticks * int64(loopPeriod)})
	}
	return nil
}
