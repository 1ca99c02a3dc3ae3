// Package safety proves, against the real binary, what docs/safety.md promises.
// With -v the tests print the times that they measured.
package safety

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestMain(m *testing.M) {
	rig.Play()
	role.Play(hostileRole, playHostile)
	os.Exit(m.Run())
}

// brakingTicks is how long the slow robot takes from cruise to rest within its jerk limit, rounded up.
const brakingTicks = 26

func cruises(w sim.Write) bool { return rig.Speed(w) > 0.999*rig.CruiseRadps }
func stands(w sim.Write) bool  { return rig.Speed(w) == 0 }

// release has the operator release the e-stop. It returns what a refusal says, or nothing.
func release(t testing.TB, instance *rig.Instance) (refusal string) {
	output, err := instance.Command(rig.Binary(t), "estop", "--release").CombinedOutput()
	if err == nil {
		return ""
	}
	return err.Error() + ": " + string(output)
}

func awaitRelease(t testing.TB, instance *rig.Instance) {
	t.Helper()
	rig.Eventually(t, "the release of the e-stop", func() bool { return release(t, instance) == "" })
}

func logTimes(t testing.TB, what string, times []time.Duration) {
	t.Helper()
	if slices.Sort(times); len(times) > 0 {
		at := func(percent int) time.Duration { return times[(len(times)*percent-1)/100].Round(time.Microsecond) }
		t.Logf("%s: median %v, p99 %v, longest %v, of %d", what, at(50), at(99), at(100), len(times))
	}
}
