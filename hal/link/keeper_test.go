package link

import (
	"fmt"
	"os"
	"testing"

	"github.com/awp-edge/awp-edge/shm"
)

func TestLookingAtALinkAllocatesNothing(t *testing.T) {
	name := fmt.Sprintf("/awp-edge-keeper-test.%d", os.Getpid())
	link, err := openEnd(place{name, os.Geteuid()}, armKind)
	if err != nil {
		t.Fatal(err)
	}
	defer link.segment.Close()
	for _, want := range []bool{false, true} {
		var gone, attached bool
		allocations := testing.AllocsPerRun(100, func() { gone, attached = removed(link.segment), link.deviceAttached() })
		_ = shm.Unlink(name)
		if allocations != 0 || gone != want || attached {
			t.Errorf("%v allocations, removed %v, attached %v", allocations, gone, attached)
		}
	}
}
